#include "core/frontend/tflite/float_rows.h"

#include <algorithm>
#include <cmath>

#include "core/frontend/tflite/float_kernels.h"
#include "core/graph/ir/positions.h"

namespace carina {
namespace {

std::vector<float> FloatSoftmax(const Tensor& input, float beta, bool takes_log) {
  std::vector<float> values = FloatsOf(input);
  const size_t length = input.type().depth();
  for (size_t first = 0; first < values.size(); first += length) {
    const std::span row = std::span(values).subspan(first, length);
    const float most = std::ranges::max(row);
    float sum = 0;
    for (const float v : row) sum += std::exp((v - most) * beta);
    for (float& v : row) v = takes_log ? v - most - std::log(sum) : std::exp((v - most) * beta) / sum;
  }
  return values;
}

// Empty if an axis is out of range.
std::vector<float> FloatReduction(std::string_view type, const Tensor& input, const std::vector<int64_t>& axes) {
  const Shape& shape = input.type().shape;
  const int64_t rank = std::ssize(shape);
  Shape kept = shape;
  for (const int64_t axis : axes) {
    if (axis < -rank || axis >= rank) return {};
    kept[(axis + rank) % rank] = 1;
  }
  const bool takes_most = type == "REDUCE_MAX", takes_least = type == "REDUCE_MIN";
  const std::vector<float> values = FloatsOf(input);
  std::vector<float> results(ElementCount(kept), takes_most ? -HUGE_VALF : (takes_least ? HUGE_VALF : 0));
  ForEachPosition<2>(shape, {BroadcastTo(shape, rank), BroadcastTo(kept, rank)}, [&](const auto& at) {
    const float v = values[at[0]], so_far = results[at[1]];
    results[at[1]] = takes_most ? std::max(so_far, v) : (takes_least ? std::min(so_far, v) : so_far + v);
  });
  const size_t count = type == "MEAN" ? values.size() / results.size() : 1;
  for (float& result : results) result /= static_cast<float>(count);
  return results;
}

}  // namespace

std::optional<Tensor> RunFloatRowKernel(std::span<const DeclaredTensor> tensors, const tflite::Operator& op,
                                        std::span<const Tensor> inputs) {
  if (op.is_newer() || inputs.empty() || op.outputs.size() != 1 || inputs[0].type().element != DataType::kFloat32 ||
      inputs[0].bytes().empty())
    return std::nullopt;
  const bool reduces = op.type == "MEAN" || op.type == "SUM" || op.type == "REDUCE_MAX" || op.type == "REDUCE_MIN";
  std::vector<float> results;
  if (op.type == "SOFTMAX") results = FloatSoftmax(inputs[0], op.options.Float("beta"), false);
  if (op.type == "LOG_SOFTMAX") results = FloatSoftmax(inputs[0], 1, true);
  if (reduces && inputs.size() == 2 && inputs[1].type().element == DataType::kInt32 && !inputs[1].bytes().empty())
    results = FloatReduction(op.type, inputs[0], inputs[1].Values());
  const TensorType type = GraphTypeOf(tensors[op.outputs[0]]);
  if (results.empty() || type.element != DataType::kFloat32 || type.elements() != std::ssize(results))
    return std::nullopt;
  const ByteView bytes = AsBytes(results);
  return Tensor(type, Bytes(bytes.begin(), bytes.end()));
}

}  // namespace carina
