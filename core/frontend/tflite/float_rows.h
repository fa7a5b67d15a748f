#pragma once

// TFLite's floating-point kernels that work along axes. They run CPU operators for verification, such as the
// LOG_SOFTMAX that ends many a classifier.

#include <optional>
#include <span>

#include "core/base/tensor.h"
#include "core/formats/tflite/model.h"

namespace carina {

// The result of a float32 SOFTMAX, LOG_SOFTMAX, MEAN, SUM, REDUCE_MAX or REDUCE_MIN whose operands suit it; otherwise
// nothing. The operator's indices are into `tensors`.
std::optional<Tensor> RunFloatRowKernel(std::span<const DeclaredTensor> tensors, const tflite::Operator& op,
                                        std::span<const Tensor> inputs);

}  // namespace carina
