// The operators that reshape, join, split, pad and reorder.

#include <algorithm>
#include <numeric>

#include "core/base/math.h"
#include "core/frontend/onnx/call.h"
#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/moves.h"
#include "core/graph/ir/builder.h"

namespace carina::onnx {
namespace {

void TranslateIdentity(Call& call) { call.Give(call.In(0)); }

void TranslateDropout(Call& call) {
  if (call.Has(2) && call.Known(2, "mode").Largest() != 0)
    throw Unsupported("it is in training mode").Remedy("call model.eval() before the export");
  call.Give(call.In(0));
}

void TranslateReshape(Call& call) {
  const Value& x = call.In(0);
  const Shape given = call.Ints(1, "shape");
  Shape shape = given;
  for (size_t axis = 0; axis < std::min(shape.size(), x.shape.size()) && call.Int("allowzero") == 0; ++axis) {
    if (shape[axis] == 0) shape[axis] = x.shape[axis];
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    CheckShape(shape, x.type);
    *open = x.elements() / std::max<int64_t>(ElementCount(shape), 1);
  }
  CheckShape(shape, x.type);
  Expect(ElementCount(shape) == x.elements(), "it cannot turn the shape {} into {}", ShapeText(x.shape),
         ShapeText(given));
  call.Give(Reshaped(call.b, x, shape));
}

void TranslateFlatten(Call& call) {
  const Value& x = call.In(0);
  const int64_t given = call.Int("axis", 1);
  const int axis = given == x.rank() ? x.rank() : AxisOf(given, x.rank());
  const std::span<const int64_t> shape = x.shape;
  call.Give(Reshaped(call.b, x, {ElementCount(shape.first(axis)), ElementCount(shape.subspan(axis))}));
}

void TranslateSqueeze(Call& call) {
  const Value& x = call.In(0);
  const std::vector<int> axes = AxesOf(call.IntsOrAttribute(1, "axes"), x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.shape[axis] != 1 : std::ranges::count(axes, axis) == 0) shape.push_back(x.shape[axis]);
  }
  call.Give(Reshaped(call.b, x, shape));
}

void TranslateUnsqueeze(Call& call) {
  const std::vector<int64_t> given = call.IntsOrAttribute(1, "axes");
  Shape shape = call.In(0).shape;
  CheckShape(Shape(shape.size() + given.size(), 1), Type::kInt8);
  std::vector<int> axes = AxesOf(given, static_cast<int>(shape.size() + given.size()));
  std::ranges::sort(axes);
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  call.Give(Reshaped(call.b, call.In(0), shape));
}

void TranslateTranspose(Call& call) {
  const Value& x = call.In(0);
  const Order plain = PlainOrder(x.rank()),
              order = AxesOf(call.IntList("perm", {plain.rbegin(), plain.rend()}), x.rank());
  Expect(order.size() == plain.size(), "its permutation has {} axes, and its input {}", order.size(), plain.size());
  call.Give(Transposed(call.b, x, order));
}

void TranslateConcat(Call& call) {
  call.Give(Concatenated(call.b, call.AllInputs(), AxisOf(call.Int("axis"), call.In(0).rank()), call.goal));
}

void TranslateSplit(Call& call) {
  const Value& x = call.In(0);
  const int axis = AxisOf(call.Int("axis"), x.rank());
  const int64_t total = x.shape[axis], parts = std::ssize(call.node.outputs);
  std::vector<int64_t> sizes = call.IntsOrAttribute(1, "split");
  if (sizes.empty()) {
    sizes.assign(parts, CeilDiv(total, parts));
    sizes.back() = total - (parts - 1) * sizes.front();
  }
  Expect(std::ssize(sizes) == parts && std::ranges::min(sizes) >= 0 && std::reduce(sizes.begin(), sizes.end()) == total,
         "it cannot split {} elements into {} parts of the sizes {}", total, parts, ShapeText(sizes));
  int64_t begin = 0;
  for (const int64_t size : sizes) {
    call.Give(SlicedAlong(call.b, x, axis, begin, size));
    begin += size;
  }
}

void TranslateSlice(Call& call) {
  const Value& x = call.In(0);
  const std::vector<int64_t> starts = call.Ints(1, "starts"), ends = call.Ints(2, "ends");
  Expect(std::ssize(starts) <= x.rank(), "it has {} starts for {} axes", starts.size(), x.rank());
  const std::vector<int> axes =
      call.Has(3) ? AxesOf(call.Ints(3, "axes"), x.rank()) : PlainOrder(static_cast<int>(starts.size()));
  const std::vector<int64_t> steps = call.Has(4) ? call.Ints(4, "steps") : Shape(starts.size(), 1);
  Expect(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
         "its starts, ends, axes and steps differ in number");
  Lattice at = UnitLattice(x.shape.size());
  Shape shape = x.shape;
  for (size_t k = 0; k < axes.size(); ++k) {
    const int64_t size = x.shape[axes[k]], step = steps[k];
    Expect(step != 0, "it has a step of 0");
    if (size == 0) continue;
    const auto within = [&](int64_t index, int64_t least) {
      return std::clamp(index < 0 ? index + size : index, least, step > 0 ? size : size - 1);
    };
    const int64_t begin = within(starts[k], 0), end = within(ends[k], step > 0 ? 0 : -1);
    at.begin[axes[k]] = begin;
    at.step[axes[k]] = step;
    shape[axes[k]] = std::max<int64_t>(CeilDiv(step > 0 ? end - begin : begin - end, std::abs(step)), 0);
  }
  call.Give(Sliced(call.b, x, at, shape));
}

// From 0, for an index that may count from the end.
int64_t IndexWithin(int64_t index, int64_t size) {
  Expect(index >= -size && index < size, "its index {} is outside an axis of {} elements", index, size);
  return index < 0 ? index + size : index;
}

void TranslateGather(Call& call) {
  Builder& b = call.b;
  const Value &x = call.In(0), &indices = call.In(1);
  Expect(indices.type == Type::kInt32 || indices.type == Type::kInt64, "its indices are {}", NameOf(indices.type));
  const int axis = AxisOf(call.Int("axis"), x.rank());
  const int64_t size = x.shape[axis];
  Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  if (indices.constant) {
    std::vector<int64_t> known = indices.constant->Ints();
    for (int64_t& index : known) index = IndexWithin(index, size);
    return call.Give(Reshaped(b, Taken(b, x, axis, known), shape));
  }
  const Encoding encoding = EncodingToPick(b, {&x, 1}, call.goal);
  const int data = TensorOf(b, x, PlainOrder(x.rank()), encoding);
  // An index below 0 counts from the end, which TFLite's does not.
  const Encoding whole{ElementType::kInt32};
  const auto with = [&](const char* type, int tensor, int other) {
    return b.Add(type, {tensor, other}, whole, indices.shape);
  };
  const int given = TensorOf(b, indices, PlainOrder(indices.rank()), whole);
  const int sign = with("MAXIMUM", with("MINIMUM", given, b.Ints({0})), b.Ints({-1}));
  const int rows = with("ADD", given, with("MUL", sign, b.Ints({-size})));
  const int taken = b.Add("GATHER", {data, rows}, encoding, shape, {"GatherOptions", {{"axis", axis}}});
  call.Give(Held(taken, shape, PlainOrder(static_cast<int>(shape.size())), {x.type}));
}

// Each tuple of indices addresses the first axes, which are taken as one.
void TranslateGatherNd(Call& call) {
  const Value& x = call.In(0);
  const std::vector<int64_t> tuples = call.Ints(1, "indices");
  if (call.Int("batch_dims") != 0) throw Unsupported("it has batch axes").Remedy("index each item of the batch alike");
  Shape shape = call.In(1).shape;
  const int64_t length = shape.empty() ? 0 : shape.back();
  Expect(length >= 1 && length <= x.rank(), "its indices {} cannot address the shape {}", ShapeText(shape),
         ShapeText(x.shape));
  std::vector<int64_t> rows(tuples.size() / length);
  for (size_t i = 0; i < tuples.size(); ++i)
    rows[i / length] = rows[i / length] * x.shape[i % length] + IndexWithin(tuples[i], x.shape[i % length]);
  Shape merged(x.shape.begin() + length, x.shape.end());
  shape.pop_back();
  shape.insert(shape.end(), merged.begin(), merged.end());
  merged.insert(merged.begin(), ElementCount(std::span(x.shape).first(length)));
  call.Give(Reshaped(call.b, Taken(call.b, Reshaped(call.b, x, merged), 0, rows), shape));
}

void TranslateExpand(Call& call) {
  call.Give(Broadcast(call.b, call.In(0), JointShape({call.In(0).shape, call.Ints(1, "shape")})));
}

void TranslateTile(Call& call) {
  Value x = call.In(0);
  const std::vector<int64_t> repeats = call.Ints(1, "repeats");
  Expect(repeats.size() == x.shape.size(), "it has {} repeats for {} axes", repeats.size(), x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    Shape once = x.shape, result = x.shape;
    once.insert(once.begin() + axis, 1);
    Shape repeated = once;
    repeated[axis] = repeats[axis];
    result[axis] *= repeats[axis];
    // The new axis must be stored next to the one that it joins.
    Order order = x.constant ? PlainOrder(x.rank()) : OrderFor(call.b, x);
    const int place = PlaceOf(axis, order);
    for (int& other : order) other += other >= axis ? 1 : 0;
    order.insert(order.begin() + place, axis);
    x = Reshaped(call.b, x, once);
    if (!x.constant && repeats[axis] > 1) x = Arranged(call.b, x, order);
    x = Reshaped(call.b, Broadcast(call.b, x, repeated), result);
  }
  call.Give(x);
}

// The element of an axis that a position beyond its ends repeats.
int64_t RepeatedIndex(const std::string& mode, int64_t position, int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1), index = position - RoundDown(position, period);
  return index < size ? index : period - index;
}

void TranslatePad(Call& call) {
  Builder& b = call.b;
  Value x = call.In(0);
  const std::vector<int64_t> pads = call.Ints(1, "pads");
  const std::vector<int> axes = call.Has(3) ? AxesOf(call.Ints(3, "axes"), x.rank()) : PlainOrder(x.rank());
  Expect(pads.size() == 2 * axes.size(), "it has {} amounts for {} axes", pads.size(), axes.size());
  Shape before(x.rank()), after(x.rank());
  for (size_t k = 0; k < axes.size(); ++k) {
    const int axis = axes[k];
    // A negative amount crops.
    const int64_t first = std::max<int64_t>(-pads[k], 0);
    const int64_t count = x.shape[axis] - first + std::min<int64_t>(pads[axes.size() + k], 0);
    Expect(count > 0, "it crops all of axis {}", axis);
    x = SlicedAlong(b, x, axis, first, count);
    before[axis] = std::max<int64_t>(pads[k], 0);
    after[axis] = std::max<int64_t>(pads[axes.size() + k], 0);
  }
  const std::string mode = call.Text("mode", "constant");
  if (mode == "constant") {
    const Value fill = call.Has(2) ? ConstantValue(call.Known(2, "fill value")) : Scalar(0, x.type);
    Expect(fill.elements() == 1 && fill.type == x.type, "its fill value is not one {}", NameOf(x.type));
    return call.Give(Padded(b, x, before, after, fill, call.goal));
  }
  Expect(mode == "reflect" || mode == "edge" || mode == "wrap", "its mode '{}' is unknown", mode);
  for (const int axis : axes) {
    const int64_t size = x.shape[axis];
    if (before[axis] + after[axis] == 0) continue;
    const Array indices = b.Compute(Type::kInt32, {before[axis] + size + after[axis]},
                                    [&](int64_t i) { return RepeatedIndex(mode, i - before[axis], size); });
    x = Taken(b, x, axis, indices.Ints());
  }
  call.Give(x);
}

int64_t BlockSizeOf(const Call& call) {
  constexpr int64_t kMaxBlock = 32768;
  const int64_t block = call.Int("blocksize");
  Expect(call.In(0).rank() == 4, "its input {} needs rank 4", ShapeText(call.In(0).shape));
  Expect(block >= 1 && block <= kMaxBlock, "its block size {} is out of range", block);
  return block;
}

// Splits the input's axes into `split`, reorders those, and merges them into `merged`.
void GiveShuffled(Call& call, const Shape& split, const Order& order, const Shape& merged) {
  call.Give(Reshaped(call.b, Transposed(call.b, Reshaped(call.b, call.In(0), split), order), merged));
}

void TranslateDepthToSpace(Call& call) {
  const int64_t block = BlockSizeOf(call);
  const Shape& s = call.In(0).shape;
  const int64_t depth = s[1] / (block * block);
  const Shape result = {s[0], depth, s[2] * block, s[3] * block};
  const std::string mode = call.Text("mode", "DCR");
  if (mode == "DCR") return GiveShuffled(call, {s[0], block, block, depth, s[2], s[3]}, {0, 3, 4, 1, 5, 2}, result);
  Expect(mode == "CRD", "its mode '{}' is unknown", mode);
  GiveShuffled(call, {s[0], depth, block, block, s[2], s[3]}, {0, 1, 4, 2, 5, 3}, result);
}

void TranslateSpaceToDepth(Call& call) {
  const int64_t block = BlockSizeOf(call);
  const Shape& s = call.In(0).shape;
  GiveShuffled(call, {s[0], s[1], s[2] / block, block, s[3] / block, block}, {0, 3, 5, 1, 2, 4},
               {s[0], s[1] * block * block, s[2] / block, s[3] / block});
}

}  // namespace

std::span<const Translator> MovementTranslators() {
  static constexpr Translator kTranslators[] = {
      {"Concat", TranslateConcat, "inputs are rescaled", kAllInputs},
      {"DepthToSpace", TranslateDepthToSpace, "both modes", 1},
      {"Dropout", TranslateDropout, "dropped", 1},
      {"Expand", TranslateExpand, "", 1},
      {"Flatten", TranslateFlatten, "", 1},
      {"Gather", TranslateGather, "constant or run-time indices", 1},
      {"GatherND", TranslateGatherNd, "constant indices", 1},
      {"Identity", TranslateIdentity, "dropped", 1},
      {"Pad", TranslatePad, "all modes; amounts may be negative", 1},
      {"Reshape", TranslateReshape, "", 1},
      {"Slice", TranslateSlice, "constant bounds; any steps", 1},
      {"SpaceToDepth", TranslateSpaceToDepth, "", 1},
      {"Split", TranslateSplit, "", 1},
      {"Squeeze", TranslateSqueeze, "", 1},
      {"Tile", TranslateTile, "", 1},
      {"Transpose", TranslateTranspose, "", 1},
      {"Unsqueeze", TranslateUnsqueeze, "", 1},
  };
  return kTranslators;
}

}  // namespace carina::onnx
