#pragma once

#include "core/frontend/common/front_end.h"
#include "core/frontend/onnx/builder.h"

namespace carina::onnx {

struct Translated {
  tflite::Model model;
  std::vector<std::string> nchw_edges;  // As in a Module.
};

// The TFLite model that computes the same, with the outputs and the layouts that the options ask for. Each operator is
// labelled with the node that it comes from. Throws an InputError that names the node which it cannot translate.
Translated Translate(const Model& model, const OpenOptions& options, Builder& builder);

}  // namespace carina::onnx
