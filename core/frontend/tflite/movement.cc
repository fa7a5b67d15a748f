// The operators that reshape, join, split, pad and reorder.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/math.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/common/quantization.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

void ImportReshape(Node& node) {
  const ValueId input = node.Value(0);
  node.Expect(node.In(0).elements() == node.Out().elements(), "it turns the {} elements of shape {} into the {} of {}",
              node.In(0).elements(), ShapeText(node.In(0).shape), node.Out().elements(), ShapeText(node.Out().shape));
  node.Set(node.builder().Reshaped(input, node.Out().shape));
}

void ImportShape(Node& node) {
  const Shape& shape = node.In(0).shape;
  const std::vector<int64_t> values = node.op().type == "RANK" ? Shape{std::ssize(shape)} : shape;
  node.Set(node.builder().Constant({node.OutType().element, {std::ssize(values)}}, values));
}

void ImportRange(Node& node) {
  const int64_t start = node.Ints(0, "start", 1)[0], limit = node.Ints(1, "limit", 1)[0],
                step = node.Ints(2, "step", 1)[0];
  const int64_t count = node.Out().elements();
  node.Expect(step != 0 && count == CeilDiv(step > 0 ? limit - start : start - limit, std::abs(step)),
              "it does not give the {} values of its result", count);
  if (std::max({std::abs(start), std::abs(limit), std::abs(step)}) >= INT32_MAX)
    throw Unsupported("its values need more than 32 bits");
  LimitListed(count);
  std::vector<int64_t> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = start + i * step;
  node.Set(node.builder().Constant({node.OutType().element, {count}}, values));
}

void ImportBroadcastArgs(Node& node) {
  const Shape a = node.Ints(0, "first shape"), b = node.Ints(1, "second shape");
  const auto agree = [](int64_t m, int64_t n) { return m == n || m == 1 || n == 1; };
  node.Expect(std::ranges::equal(WithRank(a, b.size()), WithRank(b, a.size()), agree),
              "the shapes {} and {} do not broadcast", ShapeText(a), ShapeText(b));
  const Shape joint = BroadcastShape(a, b);
  node.Expect(!joint.empty(), "it gives nothing, but its result is not empty");
  node.Set(node.builder().Constant({node.OutType().element, {std::ssize(joint)}}, joint));
}

// TFLite rescales the uint8 inputs of a concatenation, in single precision, and copies int16. It refuses int8 ones, so
// those get the QUANTIZE that its converter would have put before them.
ValueId InUnitsOfResult(const Node& node, int input) {
  const ValueId value = node.Value(input, {node.Out().type});
  const tflite::Tensor &from = node.In(input), &to = node.Out();
  if (!from.is_quantized() || !to.is_quantized() ||
      (from.scale() == to.scale() && from.zero_point() == to.zero_point()))
    return value;
  if (from.type == tflite::ElementType::kInt8) {
    const Quantized x = node.QuantizedIn(input), y = node.QuantizedOut();
    return Copy(x.centred()).Scaled(ScaleOf(double{x.scale} / y.scale)).Offset(y.zero_point).Emit(node.builder());
  }
  if (from.type != tflite::ElementType::kUint8) return value;
  const float ratio = from.scale() * (1 / to.scale()), offset = static_cast<float>(-from.zero_point()) * ratio;
  const Table table = TableOf(DataType::kUint8, DataType::kUint8, [&](int64_t v) {
    return RoundToInt(std::fma(static_cast<float>(v), ratio, offset)) + to.zero_point();
  });
  return Copy(value).Through(table).Emit(node.builder());
}

// Checks the shapes too.
int ConcatenationAxis(const Node& node) {
  Shape rest = node.Out().shape;
  const int axis = node.Axis(node.options().Int("axis"), node.Out().rank());
  for (int k = 0; k < node.input_count(); ++k) {
    Shape shape = node.In(k).shape;
    if (shape.size() == rest.size()) rest[axis] -= std::exchange(shape[axis], node.Out().shape[axis]);
    node.Expect(shape == node.Out().shape, "input {} has the shape {}, which does not suit the result's {}", k,
                ShapeText(node.In(k).shape), ShapeText(node.Out().shape));
  }
  node.Expect(rest[axis] == 0, "its inputs do not add up to the shape {}", ShapeText(node.Out().shape));
  return axis;
}

void ImportConcatenation(Node& node) {
  if (node.options().Int("fused_activation_function") != tflite::kNoActivation) {
    throw Unsupported("it has a fused activation").Remedy("make the activation an operator of its own");
  }
  const int axis = ConcatenationAxis(node);
  std::vector<ValueId> pieces;
  for (int k = 0; k < node.input_count(); ++k) {
    if (node.In(k).elements() > 0) pieces.push_back(InUnitsOfResult(node, k));
  }
  node.Set(node.builder().Concatenated(pieces, axis));
}

void ImportPack(Node& node) {
  GraphBuilder& b = node.builder();
  Shape shape = node.In(0).shape;
  const int axis = node.Axis(node.options().Int("axis"), node.In(0).rank() + 1);
  shape.insert(shape.begin() + axis, 1);
  std::vector<ValueId> pieces;
  for (int k = 0; k < node.input_count(); ++k) {
    node.Expect(node.In(k).shape == node.In(0).shape, "its inputs have different shapes");
    pieces.push_back(b.Reshaped(node.Value(k, {node.Out().type}), shape));
  }
  node.Set(b.Concatenated(pieces, axis));
}

// One size may be -1, for the rest.
void SetParts(Node& node, int input, int axis, std::vector<int64_t> sizes) {
  const ValueId whole = node.Value(input);
  const int64_t total = node.In(input).shape[axis];
  if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end()) {
    *rest = total - (std::reduce(sizes.begin(), sizes.end()) + 1);
  }
  node.Expect(std::reduce(sizes.begin(), sizes.end()) == total && std::ranges::min(sizes) >= 0,
              "it cannot split {} elements into the parts {}", total, ShapeText(sizes));
  int64_t begin = 0;
  for (int k = 0; k < node.output_count(); ++k) {
    // An empty part needs no value.
    node.Expect(sizes[k] > 0 || node.Out(k).elements() == 0, "its part {} is empty, but that result is not", k);
    if (sizes[k] == 0) continue;
    node.Set(node.builder().SlicedAlong(whole, axis, std::exchange(begin, begin + sizes[k]), sizes[k]), k);
  }
}

void ImportUnpack(Node& node) {
  SetParts(node, 0, node.Axis(node.options().Int("axis"), node.In(0).rank()), Shape(node.output_count(), 1));
}

void ImportSplit(Node& node) {
  const int axis = node.Axis(node.Ints(0, "axis", 1)[0], node.In(1).rank());
  SetParts(node, 1, axis, Shape(node.output_count(), node.In(1).shape[axis] / node.output_count()));
}

void ImportSplitV(Node& node) {
  const int axis = node.Axis(node.Ints(2, "axis", 1)[0], node.In(0).rank());
  SetParts(node, 0, axis, node.Ints(1, "sizes", node.output_count()));
}

// The amounts before and after each of `axes` axes.
std::pair<Shape, Shape> AmountsOf(const Node& node, int input, int axes) {
  const std::vector<int64_t> amounts = node.Ints(input, "amounts", 2 * axes);
  std::pair<Shape, Shape> sides;
  for (size_t i = 0; i < amounts.size(); ++i) {
    node.Expect(amounts[i] >= 0, "it has a negative amount, {}", amounts[i]);
    (i % 2 == 0 ? sides.first : sides.second).push_back(amounts[i]);
  }
  return sides;
}

int64_t StoredZero(const tflite::Tensor& tensor) { return BitsOf(tensor.type) <= 16 ? tensor.zero_point() : 0; }

void ImportPad(Node& node) {
  const ValueId input = node.Value(0);
  const auto [before, after] = AmountsOf(node, 1, node.In(0).rank());
  int64_t fill = StoredZero(node.Out());
  if (node.Has(2)) {
    const std::optional<Tensor> given = node.builder().constant(node.Value(2, {node.In(0).type}));
    if (!given) throw Unsupported("it computes its fill value at run time").Remedy("make the fill value constant");
    fill = (*given)[0];
  }
  node.Set(node.builder().Padded(input, before, after, fill));
}

void ImportMirrorPad(Node& node) {
  GraphBuilder& b = node.builder();
  ValueId padded = node.Value(0);
  const auto [before, after] = AmountsOf(node, 1, node.In(0).rank());
  if (node.options().Int("mode") > 1) throw Unsupported("its mode is newer than this compiler");
  const int64_t skipped = node.options().Int("mode") == 0 ? 1 : 0;  // REFLECT does not repeat the edge.
  for (int axis = node.In(0).rank(); axis-- > 0;) {
    const int64_t size = node.In(0).shape[axis];
    node.Expect(std::max(before[axis], after[axis]) <= size - skipped, "it mirrors more than axis {} holds", axis);
    std::vector<ValueId> pieces;
    if (before[axis] > 0) pieces.push_back(b.SlicedAlong(padded, axis, before[axis] - 1 + skipped, before[axis], -1));
    pieces.push_back(padded);
    if (after[axis] > 0) pieces.push_back(b.SlicedAlong(padded, axis, size - 1 - skipped, after[axis], -1));
    padded = b.Concatenated(pieces, axis);
  }
  node.Set(padded);
}

void ImportTranspose(Node& node) {
  const int rank = node.In(0).rank();
  std::vector<int> order;
  for (const int64_t axis : node.Ints(1, "permutation", rank)) {
    node.Expect(std::ranges::count(order, node.Axis(axis, rank)) == 0, "its permutation repeats axis {}", axis);
    order.push_back(node.Axis(axis, rank));
  }
  node.Set(node.builder().Transposed(node.Value(0), order));
}

void ImportReverse(Node& node) {
  const Shape& shape = node.In(0).shape;
  Lattice at = UnitLattice(shape.size());
  for (const int64_t given : node.Ints(1, "axes")) {
    const int axis = node.Axis(given, node.In(0).rank());
    at.begin[axis] = shape[axis] - 1;
    at.step[axis] = -1;
  }
  node.Set(node.builder().Sliced(node.Value(0), at, shape));
}

void ImportTile(Node& node) {
  const std::vector<int64_t> multiples = node.Ints(1, "multiples", node.In(0).rank());
  Shape shape = node.In(0).shape;
  std::ranges::transform(shape, multiples, shape.begin(), std::multiplies());
  node.Expect(shape == node.Out().shape, "it gives the shape {}, but its result has {}", ShapeText(shape),
              ShapeText(node.Out().shape));
  node.Set(Tiled(node.builder(), node.Value(0), multiples));
}

void ImportBroadcastTo(Node& node) {
  const Shape& shape = node.Out().shape;
  node.Expect(std::ranges::equal(WithRank(node.In(0).shape, shape.size()), shape,
                                 [](int64_t from, int64_t to) { return from == to || from == 1; }),
              "the shape {} does not broadcast to {}", ShapeText(node.In(0).shape), ShapeText(shape));
  node.Set(node.builder().Broadcast(node.Value(0), shape));
}

void ImportFill(Node& node) {
  GraphBuilder& b = node.builder();
  node.Ints(0, "shape", node.Out().rank());
  node.Expect(node.In(1).elements() == 1, "its value is no scalar");
  node.Set(b.Broadcast(b.Reshaped(node.Value(1), {}), node.Out().shape));
}

// Splits the axes of the input into `split`, reorders those, and merges them into `merged`.
ValueId Shuffled(GraphBuilder& b, ValueId input, Shape split, std::vector<int> order, Shape merged) {
  return b.Reshaped(b.Transposed(b.Reshaped(input, std::move(split)), std::move(order)), std::move(merged));
}

void ImportSpaceToDepth(Node& node) {
  const ValueId input = node.Ranked(0, 4);
  const Shape& s = node.In(0).shape;
  const int64_t block = node.options().Int("block_size");
  node.Expect(block >= 1 && s[1] % block == 0 && s[2] % block == 0, "its block size {} does not divide {}", block,
              ShapeText(s));
  node.Set(Shuffled(node.builder(), input, {s[0] * s[1] / block, block, s[2] / block, block * s[3]}, {0, 2, 1, 3},
                    {s[0], s[1] / block, s[2] / block, block * block * s[3]}));
}

void ImportDepthToSpace(Node& node) {
  const ValueId input = node.Ranked(0, 4);
  const Shape& s = node.In(0).shape;
  const int64_t block = node.options().Int("block_size");
  node.Expect(block >= 1 && s[3] % (block * block) == 0, "its block size {} does not suit the depth {}", block, s[3]);
  node.Set(Shuffled(node.builder(), input, {s[0] * s[1], s[2], block, s[3] / block}, {0, 2, 1, 3},
                    {s[0], s[1] * block, s[2] * block, s[3] / (block * block)}));
}

// The operands of SPACE_TO_BATCH_ND or BATCH_TO_SPACE_ND, with a width of 1 at rank 3.
struct Blocking {
  Shape shape;  // NHWC.
  Shape block, before, after;
};

Blocking BlockingOf(const Node& node) {
  const int rank = node.In(0).rank();
  node.Expect(rank == 3 || rank == 4, "its input needs rank 3 or 4");
  Blocking blocking{node.In(0).shape, node.Ints(1, "block", rank - 2)};
  node.Expect(std::ranges::min(blocking.block) >= 1, "its block {} is empty", ShapeText(blocking.block));
  std::tie(blocking.before, blocking.after) = AmountsOf(node, 2, rank - 2);
  if (rank == 3) blocking.shape.insert(blocking.shape.begin() + 2, 1);
  blocking.block.resize(2, 1);
  blocking.before.resize(2, 0);
  blocking.after.resize(2, 0);
  return blocking;
}

void ImportSpaceToBatch(Node& node) {
  GraphBuilder& b = node.builder();
  const auto [s, block, before, after] = BlockingOf(node);
  const int64_t height = s[1] + before[0] + after[0], width = s[2] + before[1] + after[1];
  node.Expect(height % block[0] == 0 && width % block[1] == 0, "its block does not divide its padded input");
  node.Expect(static_cast<double>(height) * static_cast<double>(width) <= static_cast<double>(node.Out().elements()),
              "its padded input is larger than its result");
  const ValueId padded = b.Padded(b.Reshaped(node.Value(0), s), {0, before[0], before[1], 0},
                                  {0, after[0], after[1], 0}, StoredZero(node.Out()));
  node.Set(Shuffled(b, padded, {s[0], height / block[0], block[0], width / block[1], block[1], s[3]},
                    {2, 4, 0, 1, 3, 5}, {block[0] * block[1] * s[0], height / block[0], width / block[1], s[3]}));
}

// A plain convolution between SPACE_TO_BATCH_ND and this BATCH_TO_SPACE_ND is how TensorFlow spells a dilated one.
std::optional<ValueId> DilatedConv(const Node& node, const Blocking& merge, const Shape& result) {
  GraphBuilder& b = node.builder();
  const std::optional<Node> layer = node.Producer(0);
  const std::optional<Node> split = layer ? layer->Producer(0) : std::nullopt;
  const std::optional<OpId> last = b.graph()[node.Value(0)].producer;
  const Conv* plain = last ? std::get_if<Conv>(&b.graph()[*last].op) : nullptr;
  if (plain == nullptr || !split || split->op().type != "SPACE_TO_BATCH_ND" || split->In(0).rank() != 4 ||
      !split->Constant(1) || !split->Constant(2) ||
      (layer->op().type != "CONV_2D" && layer->op().type != "DEPTHWISE_CONV_2D") ||
      layer->options().Int("padding") != tflite::kValid) {
    return std::nullopt;
  }
  const Blocking blocking = BlockingOf(*split);
  Conv conv = *plain;
  for (const int k : {0, 1}) {
    WindowAxis& axis = k == 0 ? conv.window.y : conv.window.x;
    if (axis.stride != 1 || blocking.block[k] != merge.block[k] || blocking.before[k] < merge.before[k])
      return std::nullopt;
    axis.dilation *= merge.block[k];
    axis.pad_before = blocking.before[k] - merge.before[k];
  }
  conv.input = split->Value(0);
  b.set_origin({layer->index(), split->index(), node.index()});
  return b.Add(std::move(conv), {node.OutType().element, result});
}

void ImportBatchToSpace(Node& node) {
  GraphBuilder& b = node.builder();
  const Blocking blocking = BlockingOf(node);
  const auto& [s, block, before, after] = blocking;
  node.Expect(s[0] % (block[0] * block[1]) == 0, "its block does not divide its batch of {}", s[0]);
  const Shape whole = {s[0] / (block[0] * block[1]), s[1] * block[0], s[2] * block[1], s[3]};
  const Shape cropped = {whole[0], whole[1] - before[0] - after[0], whole[2] - before[1] - after[1], s[3]};
  node.Expect(std::ranges::min(cropped) >= 1, "it crops more than there is");
  if (const std::optional<ValueId> conv = DilatedConv(node, blocking, cropped)) return node.Set(*conv);
  const ValueId merged =
      Shuffled(b, node.Value(0), {block[0], block[1], whole[0], s[1], s[2], s[3]}, {2, 3, 0, 4, 1, 5}, whole);
  node.Set(b.Sliced(merged, {{0, before[0], before[1], 0}, {1, 1, 1, 1}}, cropped));
}

}  // namespace

std::span<const TfliteImporter> MovementImporters() {
  static constexpr std::string_view kAnyType = "any integer type";
  static constexpr TfliteImporter kImporters[] = {
      {"RESHAPE", ImportReshape, kAnyType, true},
      {"SQUEEZE", ImportReshape, kAnyType, true},
      {"EXPAND_DIMS", ImportReshape, kAnyType, true},
      {"DENSIFY", ImportReshape, "folded; sparse weights are also taken directly", true},
      {"SHAPE", ImportShape, "folded; a dynamic batch is taken as 1"},
      {"RANK", ImportShape, "folded"},
      {"RANGE", ImportRange, "folded; integers that follow from constants and shapes"},
      {"BROADCAST_ARGS", ImportBroadcastArgs, "folded"},
      {"CONCATENATION", ImportConcatenation, "any integer type; 8-bit inputs are rescaled", true},
      {"PACK", ImportPack, kAnyType, true},
      {"UNPACK", ImportUnpack, kAnyType, true},
      {"SPLIT", ImportSplit, kAnyType, true},
      {"SPLIT_V", ImportSplitV, kAnyType, true},
      {"PAD", ImportPad, "any integer type; any axes", true},
      {"PADV2", ImportPad, "any integer type; a constant fill value", true},
      {"MIRROR_PAD", ImportMirrorPad, "any integer type; any axes", true},
      {"TRANSPOSE", ImportTranspose, "any integer type; any permutation", true},
      {"REVERSE_V2", ImportReverse, "any integer type; any axes", true},
      {"TILE", ImportTile, kAnyType, true},
      {"BROADCAST_TO", ImportBroadcastTo, kAnyType, true},
      {"FILL", ImportFill, kAnyType, true},
      {"SPACE_TO_DEPTH", ImportSpaceToDepth, kAnyType, true},
      {"DEPTH_TO_SPACE", ImportDepthToSpace, kAnyType, true},
      {"SPACE_TO_BATCH_ND", ImportSpaceToBatch, kAnyType, true},
      {"BATCH_TO_SPACE_ND", ImportBatchToSpace,
       "any integer type; with SPACE_TO_BATCH_ND around a convolution, it becomes a dilation", true},
  };
  return kImporters;
}

}  // namespace carina
