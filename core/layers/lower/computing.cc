#include <utility>

#include "core/base/error.h"
#include "core/graph/ir/builder.h"
#include "core/layers/lower/operations.h"
#include "core/layers/lower/pointwise.h"

namespace carina {
namespace {

using npu::Function;

// One map of a view [maps, height, width, depth].
View MapAt(const View& view, int64_t index) {
  return {view.buffer,
          {view.type.element, {view.shape().begin() + 1, view.shape().end()}},
          view.offset + index * view.strides[0],
          {view.strides.begin() + 1, view.strides.end()}};
}

View ReadAs(const Lowering& at, ValueId value, const Shape& shape) {
  const auto suits = [&](const View& view) {
    const std::optional<View> reshaped = view.Reshaped(shape);
    return reshaped && reshaped->IsPlain();
  };
  return at.values.Read(value, suits).Reshaped(shape).value();
}

// Emits `layer` once for each map of the inputs and of the result, which is taken as `shape`. All have rank 4.
void EmitMaps(const Lowering& at, npu::Layer layer, const std::vector<View>& inputs, const Shape& shape) {
  layer.shape = {shape[1], shape[2], shape[3]};
  const bool may_reorder = npu::HasWeights(layer.function()) && at.emitter.features().transposes_output &&
                           SizeOf(layer.stages[0].result) <= 4;
  const auto suits = [&](const View& home) {
    const std::optional<View> view = home.Reshaped(shape);
    return view && (view->IsPlain() || may_reorder) && at.emitter.SetOutput(layer, MapAt(*view, 0)) &&
           (may_reorder || layer.order == npu::kSameOrder);
  };
  const View output = at.values.Place(at.result, suits).Reshaped(shape).value();
  for (int64_t index = 0; index < shape[0]; ++index) {
    for (size_t k = 0; k < inputs.size(); ++k) layer.stages[0].inputs[k].map = ToMap(MapAt(inputs[k], index));
    at.emitter.SetOutput(layer, MapAt(output, index));
    at.emitter.Add(layer);
  }
}

npu::Layer LayerOf(const Lowering& at, Function function, int64_t input_zero_point, Requant requant) {
  return {.stages = {{function, {{.zero_point = input_zero_point}}, std::move(requant), at.type(at.result).element}}};
}

void EmitWindow(const Lowering& at, npu::Layer layer, ValueId input) {
  Shape from = at.type(input).shape, to = at.type(at.result).shape;
  // Without a window, pixels can be arranged at will: as one map, in the shape of the buffers.
  const bool is_pointwise = layer.window == Window{} && !layer.upscales && !npu::IsResize(layer.function());
  if (is_pointwise && std::equal(from.begin(), from.end() - 1, to.begin())) {
    const Hwc shape = FeatureMapShape(from);
    if (const Shape merged = WithRank(ToShape(shape), 4); at.values.view(input).Reshaped(merged)) {
      from = merged;
      to = {1, shape.height, shape.width, to.back()};
    }
  }
  EmitMaps(at, std::move(layer), {ReadAs(at, input, from)}, to);
}

npu::Input InputOf(const Lowering& at, const Operand& operand, bool may_be_scalar) {
  npu::Input input{{.type = at.type(operand.value).element}, operand.zero_point, operand.scale, operand.headroom_bits};
  if (operand.scale.is_unit() && operand.scale.shift + operand.headroom_bits <= 31 && operand.headroom_bits == 0)
    input.scale = {};
  const std::optional<Tensor>& constant = at.graph[operand.value].constant;
  if (may_be_scalar && constant && constant->type().elements() == 1 &&
      (SizeOf(input.map.type) < 4 || at.emitter.features().has_int32_scalars)) {
    input.source = npu::Input::Source::kScalar;
    input.scalar = (*constant)[0];
  }
  return input;
}

// The hardware's true is -1, so 1 and 0 come from the opposite comparison with a zero point of 1.
void InvertComparison(npu::Stage& stage, std::vector<View>& inputs) {
  using enum Function;
  if (stage.function < kEqual || stage.function > kGreaterEqual) return;
  if (stage.function == kGreater || stage.function == kGreaterEqual) {
    std::swap(stage.inputs[0], stage.inputs[1]);
    std::ranges::reverse(inputs);
  }
  constexpr Function kOpposites[] = {kNotEqual, kEqual, kGreaterEqual, kGreater};
  stage.function = kOpposites[static_cast<int>(stage.function) - static_cast<int>(kEqual)];
  stage.requant.zero_point += 1;
}

}  // namespace

void LowerOp(const Lowering& at, const Conv& op) {
  npu::Layer layer =
      LayerOf(at, op.groups == 1 ? Function::kConv : Function::kDepthwise, op.input_zero_point, op.requant);
  layer.window = op.window;
  layer.weights = {at.graph[op.weights].constant.value(), op.weight_zero_point};
  layer.wide_accumulators = SizeOf(at.type(op.input).element) == 2 || SizeOf(at.type(at.result).element) == 8;
  const Shape &from = at.type(op.input).shape, &to = at.type(at.result).shape;
  if (!op.folds_width) return EmitWindow(at, std::move(layer), op.input);

  const WindowAxis x = std::exchange(layer.window.x, {});
  const int64_t depth = x.kernel * from[3];
  layer.weights->tensor =
      layer.weights->tensor.As({at.type(op.weights).element, {to[3], op.window.y.kernel, 1, depth}});
  View windows = ReadAs(at, op.input, {from[0], from[1], 1, from[2] * from[3]});
  windows.type.shape = {from[0], from[1], to[2], depth};
  windows.strides[2] = x.stride * from[3] * windows.element_bytes();
  EmitMaps(at, std::move(layer), {windows}, to);
}

void LowerOp(const Lowering& at, const MatMul& op) {
  if (op.writes_weights) return LowerWithWrittenWeights(at, op);
  npu::Layer layer = LayerOf(at, Function::kMatMul, op.left_zero_point, op.requant);
  layer.stages[0].inputs.push_back({.zero_point = op.right_zero_point});
  layer.wide_accumulators = SizeOf(at.type(op.left).element) == 2;
  const auto one_row = [&](ValueId value) {
    const Shape& shape = at.type(value).shape;
    return Shape{shape[0], 1, shape[1], shape[2]};
  };
  EmitMaps(at, std::move(layer), {ReadAs(at, op.left, one_row(op.left)), ReadAs(at, op.right, one_row(op.right))},
           one_row(at.result));
}

void LowerOp(const Lowering& at, const Pool& op) {
  constexpr Function kFunctions[] = {Function::kMaxPool, Function::kSumPool, Function::kAveragePool};
  npu::Layer layer = LayerOf(at, kFunctions[static_cast<int>(op.kind)], op.input_zero_point, op.requant);
  layer.window = op.window;
  EmitWindow(at, std::move(layer), op.input);
}

void LowerOp(const Lowering& at, const Reduce& op) {
  constexpr Function kFunctions[] = {Function::kReduceSum, Function::kMaxPool, Function::kMinPool, Function::kArgMax};
  CARINA_CHECK(op.kind != Reduce::Kind::kArgMin, "no NPU has an arg-min");
  npu::Layer layer = LayerOf(at, kFunctions[static_cast<int>(op.kind)], op.input_zero_point, op.requant);
  const Shape& shape = at.type(op.input).shape;
  if (op.kind == Reduce::Kind::kSum) {
    const Hwc map = FeatureMapShape(shape);
    layer.wide_accumulators = SizeOf(at.type(op.input).element) == 2 && at.emitter.features().sums_depth_wide;
    return EmitMaps(at, std::move(layer), {ReadAs(at, op.input, WithRank(ToShape(map), 4))},
                    {1, map.height, map.width, 1});
  }
  // The reduced axis becomes the width. An arg-max has its index in the upper half.
  if (op.kind == Reduce::Kind::kArgMax) layer.stages[0].requant = Scaling({1, 16}, Rounding::kFloor);
  const int64_t length = shape[op.axis], inner = DenseStrides(shape)[op.axis],
                outer = ElementCount(shape) / length / inner;
  layer.window.x.kernel = length;
  EmitMaps(at, std::move(layer), {ReadAs(at, op.input, {1, outer, length, inner})}, {1, outer, 1, inner});
}

void LowerOp(const Lowering& at, const Resize& op) {
  const bool upscales = !at.emitter.features().resizes;
  const Function native = op.kind == Resize::Kind::kNearest ? Function::kResizeNearest : Function::kResizeBilinear;
  npu::Layer layer = LayerOf(at, upscales ? Function::kSumPool : native, 0, op.requant);
  layer.upscales = upscales;
  layer.resize_y = op.y;
  layer.resize_x = op.x;
  EmitWindow(at, std::move(layer), op.input);
}

void LowerOp(const Lowering& at, const Elementwise& op) {
  const TensorType& type = at.type(at.result);
  const Shape shape = WithRank(type.shape, 1);
  npu::Stage stage{static_cast<Function>(static_cast<int>(Function::kAdd) + static_cast<int>(op.kind)),
                   {},
                   op.requant,
                   type.element};
  static_assert(static_cast<int>(Function::kCountLeadingZeros) - static_cast<int>(Function::kAdd) ==
                static_cast<int>(Elementwise::Kind::kCountLeadingZeros));
  std::vector<View> inputs;
  stage.inputs.reserve(2);
  inputs.reserve(3);  // The output will join them.
  const auto add = [&](const Operand& operand, bool may_be_scalar) {
    stage.inputs.push_back(InputOf(at, operand, may_be_scalar));
    if (stage.inputs.back().source != npu::Input::Source::kMemory) return;
    inputs.push_back(at.values.Read(operand.value, [](const View& view) { return view.IsPlain(); }).BroadcastTo(shape));
  };
  // One operand at least is in memory.
  add(op.a, op.b && !at.graph[op.b->value].constant);
  if (op.b) add(*op.b, true);
  InvertComparison(stage, inputs);
  const View& output = at.values.Place(at.result, [](const View& home) { return home.IsPlain(); });
  EmitPointwise(at.emitter, std::move(stage), std::move(inputs), output.BroadcastTo(shape));
}

void LowerOp(const Lowering& at, const Rescale& op) {
  // Only a plain copy can take any view.
  const auto suits = [&](const View& view) {
    return view.IsPlain() || (!op.requant.per_channel() && view.RunsForwards() && view.element_bytes() <= 2 &&
                              std::ranges::count(view.strides, 0) == 0);
  };
  const View input = at.values.Read(op.input, suits);
  EmitRescale(at.emitter, input, op.input_zero_point, op.requant, at.values.Place(at.result, suits));
}

}  // namespace carina
