// Forms that the NPU runs only by a detour: indices that are computed, functions of int16 data, and sums beyond 32
// bits.

#include "tests/fuzz/models/network.h"

namespace carina::fuzz {
namespace {

using enum ElementType;

// The position of the greatest element in each of `count` rows, which is below `limit`.
int ComputedIndices(Network& n, int64_t count, int64_t limit) {
  return n.PositionOfExtreme(n.Input({count, limit}), 1);
}

std::optional<int> MovingWindow(Network& n, int x) {
  const Shape shape = n.ShapeOf(x);
  if (n[x].elements() > 4000) return {};
  Shape size = shape;
  for (int64_t& each : size) each = n.Pick({each, each, int64_t{1}, n.Between(1, each)});
  const int starts = ComputedIndices(n, std::ssize(shape), 9);
  if (n.OneIn(2)) return n.Add("SLICE", {x, starts, n.Ints(size)}, n.SameAs(x, size));
  return n.Add("DYNAMIC_UPDATE_SLICE", {x, n.Partner(x, size), starts}, n.SameAs(x, shape));
}

std::optional<int> Classes(Network& n, int x) {
  Shape shape = n.ShapeOf(x);
  const int64_t depth = shape.back();
  if (n[x].elements() > 4000) return {};
  const int64_t kind = n.Between(0, 2);
  if (kind == 0) {
    shape.back() = n.Between(1, std::min<int64_t>(depth, 4));
    const int best = n.Add("TOPK_V2", {x, n.Ints({shape.back()})}, n.SameAs(x, shape));
    const int positions = n.AddTensor({.type = kInt32, .shape = shape});
    n.subgraph().operators.back().outputs.push_back(positions);
    return best;
  }
  if (kind == 1) {
    const int table = n.Reshape(x, {n[x].elements() / depth, depth});
    const int64_t count = n.Between(1, 4);
    return n.Add("EMBEDDING_LOOKUP", {ComputedIndices(n, count, n[table].shape[0]), table},
                 n.SameAs(x, {count, depth}));
  }
  const int best = n.PositionOfExtreme(x, -1);
  const int on = n.RandomConstant({}, n.TypeOf(x));
  return n.Add("ONE_HOT", {best, n.Ints({depth}), on, n.RandomConstant({}, n.TypeOf(x))}, n.SameAs(x, shape),
               {"OneHotOptions", {{"axis", -1}}});
}

std::optional<int> ComparedFloats(Network& n, int x) {
  const tflite::Tensor real{.type = kFloat32, .shape = n.ShapeOf(x)};
  const int other = n.Partner(x, real.shape), left = n.Add("DEQUANTIZE", {x}, real);
  const int right = n.OneIn(2) ? n.Add("DEQUANTIZE", {other}, real) : n.Add("COS", {left}, real);
  const int holds =
      n.Add(n.Pick({"GREATER", "LESS_EQUAL", "EQUAL"}), {left, right}, {.type = kBool, .shape = real.shape});
  return n.Add("SELECT_V2", {holds, x, other}, n.SameAs(x, real.shape));
}

std::optional<int> Int16Function(Network& n, int x) {
  if (n.TypeOf(x) != kInt16) return {};
  if (n.OneIn(3)) return n.Skew(n.Binary("SQUARED_DIFFERENCE", x, n.Partner(x, n.ShapeOf(x))));
  return n.Skew(n.Unary(n.Pick({"GELU", "HARD_SWISH"}), x));
}

std::optional<int> UnequalConcatenation(Network& n, int x) {
  Shape shape = n.ShapeOf(x);
  if (n.TypeOf(x) != kInt8 || !n.Fits(2 * Product(shape))) return {};
  const int other = n.Partner(x, shape), axis = n.Axis(x);
  shape[axis] *= 2;
  return n.Add("CONCATENATION", {x, other}, n.Like(kInt8, shape), {"ConcatenationOptions", {{"axis", axis}}});
}

// Its operands are inputs of their own, since few results are large enough.
std::optional<int> LongSum(Network& n, int /*x*/) {
  const int64_t kind = n.Between(0, 2);
  if (kind == 0) {
    const int64_t height = n.Between(65, 200);
    const int map = n.Input({1, height + n.Between(0, 6), 2, n.Between(8, 20)}, kInt16);
    return n.Conv(map, n.Between(1, 9), {.height = height, .width = n.Between(1, 2), .padding = tflite::kValid});
  }
  if (kind == 1) {
    const int64_t side = n.Between(128, 135);
    return n.Pool("AVERAGE_POOL_2D", n.Input({1, side, side, 1}, kInt16),
                  {side, side, n.Pick({side, side / 2}), side, n.Pick({tflite::kSame, tflite::kValid})});
  }
  const int64_t length = n.Between(256, 600), rows = n.Between(1, 4), columns = n.Between(1, 9);
  const int left = n.Input({2, rows, length}, kInt16), right = n.Partner(left, {2, length, columns});
  const int y = n.Add("BATCH_MATMUL", {left, right}, n.Like(kInt16, {2, rows, columns}));
  n[y].quantization.scales[0] = n[left].scale() * n[right].scale() * n.Pick({1e3F, 3e5F, 1e6F, 1e7F});
  return y;
}

}  // namespace

std::span<const Step> DetourSteps() {
  static constexpr Step kSteps[] = {{2, MovingWindow},         {2, Classes}, {1, ComparedFloats}, {3, Int16Function},
                                    {1, UnequalConcatenation}, {1, LongSum}};
  return kSteps;
}

}  // namespace carina::fuzz
