#include "core/hardware/operation/layer.h"

#include <algorithm>

#include "core/base/math.h"

namespace carina::npu {
namespace {

// Never empty: a resize repeats the edge for positions beyond it.
Range CutTo(Range reach, int64_t size) {
  const int64_t begin = std::clamp<int64_t>(reach.begin, 0, size - 1);
  return {begin, std::clamp(reach.end, begin + 1, size)};
}

}  // namespace

std::string_view NameOf(Function function) {
  // clang-format off
  constexpr std::string_view kNames[] = {
      "conv", "depthwise", "matmul", "reduce_sum", "max_pool", "min_pool", "sum_pool", "average_pool", "arg_max",
      "resize_bilinear", "resize_nearest",
      "add", "sub", "mul", "min", "max", "div", "shift_left", "shift_right", "shift_right_logical", "and", "or", "xor",
      "equal", "not_equal", "greater", "greater_equal", "abs", "clz",
      "transfer", "gather", "scatter"};
  // clang-format on
  return kNames[static_cast<int>(function)];
}

Range InputReach(const Layer& layer, int axis, Range outputs) {
  if (IsResize(layer.function())) {
    const ResizeAxis& resize = axis == 0 ? layer.resize_y : layer.resize_x;
    const auto position = [&](int64_t output) { return output * resize.denominator + resize.offset; };
    return {FloorDiv(position(outputs.begin), resize.numerator),
            CeilDiv(position(outputs.end - 1), resize.numerator) + 1};
  }
  const Range reach = (axis == 0 ? layer.window.y : layer.window.x).Reach(outputs);
  return layer.upscales ? Range{FloorDiv(reach.begin, 2), CeilDiv(reach.end, 2)} : reach;
}

Box InputBox(const Layer& layer, const Stage& stage, const Input& input, const Box& result) {
  const Hwc& shape = input.map.shape;
  const Box whole = WholeOf(shape);
  const bool is_first = &input == stage.inputs.data();
  if (IsElementwise(stage.function)) {
    return {shape.height == 1 ? whole[0] : result[0], shape.width == 1 ? whole[1] : result[1],
            shape.depth == 1 ? whole[2] : result[2]};
  }
  if (stage.function == Function::kConv && !is_first) return whole;  // Written weights.
  if (stage.function == Function::kMatMul && !is_first) return {whole[0], result[2], whole[2]};
  if (IsDma(stage.function)) return {stage.function == Function::kTransfer ? result[0] : whole[0], whole[1], whole[2]};
  return {CutTo(InputReach(layer, 0, result[0]), shape.height), CutTo(InputReach(layer, 1, result[1]), shape.width),
          ReducesDepth(stage.function) ? whole[2] : result[2]};
}

Box OutputBox(const Layer& layer, const Box& result) {
  Box box = {result[layer.order[0]], result[layer.order[1]], result[layer.order[2]]};
  if (layer.reversed_axis) {
    Range& range = box[*layer.reversed_axis];
    const int64_t size = WholeOf(layer.shape)[*layer.reversed_axis].end;
    range = {size - range.end, size - range.begin};
  }
  return box;
}

}  // namespace carina::npu
