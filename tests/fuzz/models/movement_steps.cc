// Steps that only move data, which the compiler tries to make free.

#include <algorithm>
#include <numeric>

#include "tests/fuzz/models/network.h"

namespace carina::fuzz {
namespace {

int Matrix(Network& n, const Shape& values) {
  return n.Constant({.type = ElementType::kInt32, .shape = {std::ssize(values) / 2, 2}}, values);
}

std::optional<int> Reshape(Network& n, int x) {
  Shape shape = n.ShapeOf(x);
  const int axis = n.Axis(x);
  const int64_t factor = std::gcd(shape[axis], n.Pick<int64_t>({2, 3, 4, 16, shape[axis]}));
  shape[axis] /= factor;
  if (shape.size() < 5 && n.OneIn(3)) {
    shape.insert(shape.begin() + axis + n.Between(0, 1), factor);
  } else {
    shape[n.Axis(x)] *= factor;
  }
  if (shape.size() > 1 && shape[axis] == 1 && n.OneIn(2)) shape.erase(shape.begin() + axis);
  return n.Reshape(x, shape);
}

std::optional<int> Transpose(Network& n, int x) {
  Shape order(n[x].rank());
  std::iota(order.begin(), order.end(), 0);
  const int64_t first = n[x].shape[0] == 1 && n[x].rank() > 2 ? 1 : 0;
  for (int64_t axis = n[x].rank() - 1; axis > first; --axis) std::swap(order[axis], order[n.Between(first, axis)]);
  return n.Transpose(x, order);
}

// As converters of NCHW models leave it.
std::optional<int> InNchw(Network& n, int x) {
  const int nchw = n.Transpose(n.AsMap(x), {0, 3, 1, 2});
  const int inner =
      n.OneIn(2) ? n.Unary("RELU", nchw) : n.Binary("ADD", nchw, n.Partner(nchw, {n[nchw].shape[1], 1, 1}));
  return n.Transpose(inner, {0, 2, 3, 1});
}

std::optional<int> Slice(Network& n, int x) {
  Shape size = n.ShapeOf(x), begin(size.size());
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (n.OneIn(2)) continue;
    begin[axis] = size[axis] > 16 && n.OneIn(2) ? 16 : n.Between(0, size[axis] / 2);
    size[axis] = n.Between((size[axis] - begin[axis] + 1) / 2, size[axis] - begin[axis]);
  }
  return n.Slice(x, begin, size);
}

std::optional<int> StridedSlice(Network& n, int x) {
  Shape shape = n.ShapeOf(x), begin, steps;
  for (int64_t& size : shape) {
    const int64_t step = steps.emplace_back(n.Pick({1, 1, 1, 2, 2, 3, -1, -2})), skipped = n.Between(0, size / 3);
    begin.push_back(step > 0 ? skipped : size - 1 - skipped);
    size = (size - skipped + std::abs(step) - 1) / std::abs(step);
  }
  return n.Add("STRIDED_SLICE", {x, n.Ints(begin), n.Ints(Shape(shape.size())), n.Ints(steps)}, n.SameAs(x, shape),
               {"StridedSliceOptions", {{"end_mask", (1 << shape.size()) - 1}}});
}

std::optional<int> Pad(Network& n, int x) {
  Shape shape = n.ShapeOf(x), amounts;
  const std::string type = n.Pick({"PAD", "PAD", "PAD", "PADV2", "MIRROR_PAD"});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool spatial = shape.size() == 4 && (axis == 1 || axis == 2);
    const int64_t most = spatial || n.OneIn(4) ? std::min<int64_t>(type == "MIRROR_PAD" ? shape[axis] - 1 : 3, 3) : 0;
    for (int side = 0; side < 2; ++side) shape[axis] += amounts.emplace_back(n.Between(0, most));
  }
  if (!n.Fits(Product(shape))) return {};
  std::vector<int> inputs = {x, Matrix(n, amounts)};
  if (type == "PADV2") inputs.push_back(n.Constant(n.SameAs(x, {1}), {n.Between(0, 127)}));
  tflite::Options options;
  if (type == "MIRROR_PAD") options = {"MirrorPadOptions", {{"mode", n.Between(0, 1)}}};
  return n.Add(type, inputs, n.SameAs(x, shape), options);
}

std::optional<int> Concatenate(Network& n, int x) {
  const int axis = n.OneIn(2) ? n[x].rank() - 1 : n.Axis(x);
  if (!n.Fits(2 * n[x].elements())) return {};
  std::vector<int> inputs = {x};
  for (int64_t left = n.Between(1, 2); left > 0; --left) {
    Shape shape = n.ShapeOf(x);
    if (n.OneIn(2)) shape[axis] = n.Between(1, shape[axis]);
    // A branch whose result can be written straight into its place.
    const bool branches = axis == 3 && shape.size() == 4 && shape[3] < 100 && n.OneIn(2);
    inputs.push_back(branches ? n.Conv(x, shape[3], {n.Pick({1, 3}), n.Pick({1, 3})}) : n.Partner(x, shape));
    if (branches) n[inputs.back()].quantization = n[x].quantization;
  }
  if (n.OneIn(3)) std::ranges::reverse(inputs);
  return n.Concatenate(inputs, axis);
}

std::optional<int> Split(Network& n, int x) {
  const int axis = n.OneIn(2) ? n[x].rank() - 1 : n.Axis(x);
  Shape shape = n.ShapeOf(x);
  const int64_t parts = shape[axis] % 3 == 0 ? 3 : 2;
  if (shape[axis] % parts != 0) return {};
  shape[axis] /= parts;
  tflite::Operator op{"SPLIT", {n.Ints({axis}), x}, {}, {"SplitOptions", {{"num_splits", parts}}}};
  if (shape[axis] == 1 && shape.size() > 1) {
    shape.erase(shape.begin() + axis);
    op = {"UNPACK", {x}, {}, {"UnpackOptions", {{"num", parts}, {"axis", axis}}}};
  }
  for (int64_t part = 0; part < parts; ++part) op.outputs.push_back(n.AddTensor(n.SameAs(x, shape)));
  n.subgraph().operators.push_back(op);
  n.results.insert(n.results.end(), op.outputs.begin(), op.outputs.end() - 1);
  return op.outputs.back();
}

std::optional<int> Repeat(Network& n, int x) {
  Shape shape = n.ShapeOf(x), multiples(shape.size(), 1);
  const int axis = n.Axis(x);
  if (!n.Fits(3 * Product(shape))) return {};
  if (shape.size() < 5 && n.OneIn(2)) {
    shape.insert(shape.begin() + axis, 2);
    return n.Add("PACK", {x, x}, n.SameAs(x, shape), {"PackOptions", {{"values_count", 2}, {"axis", axis}}});
  }
  shape[axis] *= multiples[axis] = n.Between(2, 3);
  return n.Add("TILE", {x, n.Ints(multiples)}, n.SameAs(x, shape));
}

std::optional<int> Reverse(Network& n, int x) {
  return n.Add("REVERSE_V2", {x, n.Ints({n.Axis(x)})}, n.SameAs(x, n.ShapeOf(x)));
}

std::optional<int> Gather(Network& n, int x) {
  Shape shape = n.ShapeOf(x);
  const int axis = n.Axis(x);
  Shape indices(n.Between(1, std::min<int64_t>(shape[axis] + 1, 10)));
  for (int64_t& index : indices) index = n.Between(0, shape[axis] - 1);
  shape[axis] = std::ssize(indices);
  const int operand = n.OneIn(3) ? n.Input({shape[axis]}, ElementType::kInt32) : n.Ints(indices);
  return n.Add("GATHER", {x, operand}, n.SameAs(x, shape), {"GatherOptions", {{"axis", axis}}});
}

std::optional<int> Blocks(Network& n, int x) {
  x = n.AsMap(x);
  const Shape s = n.ShapeOf(x);
  if (s[3] % 4 == 0 && n.OneIn(2)) {
    return n.Add("DEPTH_TO_SPACE", {x}, n.SameAs(x, {s[0], 2 * s[1], 2 * s[2], s[3] / 4}),
                 {"DepthToSpaceOptions", {{"block_size", 2}}});
  }
  if (s[1] % 2 == 0 && s[2] % 2 == 0 && n.OneIn(2)) {
    return n.Add("SPACE_TO_DEPTH", {x}, n.SameAs(x, {s[0], s[1] / 2, s[2] / 2, 4 * s[3]}),
                 {"SpaceToDepthOptions", {{"block_size", 2}}});
  }
  // A dilated convolution, as older converters spell it.
  const int block = n.Ints({2, 2}), edges = Matrix(n, {0, s[1] % 2, 0, s[2] % 2});
  const int batches =
      n.Add("SPACE_TO_BATCH_ND", {x, block, edges}, n.SameAs(x, {4 * s[0], (s[1] + 1) / 2, (s[2] + 1) / 2, s[3]}));
  const int inner = n.Depthwise(batches, {3, 3});
  return n.Add("BATCH_TO_SPACE_ND", {inner, block, edges}, n.SameAs(inner, s));
}

}  // namespace

std::span<const Step> MovementSteps() {
  static constexpr Step kSteps[] = {{6, Reshape},      {5, Transpose}, {2, InNchw},      {6, Slice},
                                    {3, StridedSlice}, {8, Pad},       {9, Concatenate}, {4, Split},
                                    {2, Repeat},       {2, Reverse},   {2, Gather},      {2, Blocks}};
  return kSteps;
}

}  // namespace carina::fuzz
