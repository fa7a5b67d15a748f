#pragma once

#include "core/frontend/common/front_end.h"

namespace carina {

InputFormat TfliteFormat();

// The same front end for a valid model that is in memory already, and that may borrow from `file`.
std::unique_ptr<const FrontEnd> OpenTflite(tflite::Model model, ByteView file, const OpenOptions& options);

}  // namespace carina
