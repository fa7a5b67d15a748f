#pragma once

// TFLite's elementwise floating-point kernels. They fill tables, and run CPU operators for verification.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/base/tensor.h"
#include "core/formats/tflite/model.h"

namespace carina {

// The function of an operator with one operand, such as EXP or GELU. Empty for other operators.
std::function<float(float)> FloatFunctionOf(const tflite::Operator& op);

bool IsComparison(const tflite::Operator& op);

std::vector<float> FloatsOf(const Tensor& tensor);

// The result of such an operator, of elementwise arithmetic or a comparison, of L2_POOL_2D, or of a conversion to or
// from float32; otherwise nothing. The operator's indices are into `tensors`. There are contents for each input, whose
// shape need not be the file's.
std::optional<Tensor> RunFloatKernel(std::span<const DeclaredTensor> tensors, const tflite::Operator& op,
                                     std::span<const Tensor> inputs);

}  // namespace carina
