// Steps that part neighbouring channels, as exporters spell them. The compiler folds them into weights, or runs them on
// the MAC array.

#include <numeric>

#include "tests/fuzz/models/network.h"

namespace carina::fuzz {
namespace {

// Interleaves groups of channels, in NHWC or by way of NCHW.
int Shuffled(Network& n, int map) {
  const Shape s = n.ShapeOf(map);
  const int64_t groups = std::gcd(s[3], n.Pick<int64_t>({2, 2, 3, 4, 6, 8}));
  if (n.OneIn(2)) {
    return n.Reshape(n.Transpose(n.Reshape(map, {s[0], s[1], s[2], groups, s[3] / groups}), {0, 1, 2, 4, 3}), s);
  }
  const int planes = n.Reshape(n.Transpose(map, {0, 3, 1, 2}), {s[0], groups, s[3] / groups, s[1] * s[2]});
  int shuffled = n.Reshape(n.Transpose(planes, {0, 2, 1, 3}), {s[0], s[3], s[1], s[2]});
  if (n.OneIn(3)) shuffled = n.Binary("ADD", shuffled, n.Transpose(map, {0, 3, 1, 2}));
  return n.Transpose(shuffled, {0, 2, 3, 1});
}

std::optional<int> Shuffle(Network& n, int x) {
  const int shuffled = Shuffled(n, n.AsMap(x));
  switch (n.Between(0, 5)) {
    case 0:
      return n.Depthwise(shuffled, {3, 3});
    case 1:
      return n.Pool("MAX_POOL_2D", shuffled, {2, 2});
    case 2:
      return n.Binary("MUL", shuffled, n.RandomConstant({n[shuffled].shape[3]}, n.TypeOf(shuffled)));
    case 3: {
      if (n[shuffled].shape[3] > 1000) return shuffled;  // The weights grow with the square of the depth.
      const int branch = n.Conv(shuffled, n[shuffled].shape[3]);
      return n.Binary("ADD", shuffled, branch);
    }
    default:
      return shuffled;
  }
}

// ShuffleNet's units: some channels go through a convolution, the others past it, and all are shuffled.
std::optional<int> ShuffleUnits(Network& n, int x) {
  x = n.AsMap(x);
  const Shape s = n.ShapeOf(x);
  if (s[3] < 2 || s[3] > 200) return {};
  const int64_t passed = s[3] / 2;
  for (int64_t left = n.Between(1, 3); left > 0; --left) {
    const int past = n.Slice(x, {0, 0, 0, 0}, {s[0], s[1], s[2], passed});
    const int through = n.Conv(n.Slice(x, {0, 0, 0, passed}, {s[0], s[1], s[2], s[3] - passed}), s[3] - passed,
                               {n.Pick({1, 1, 3}), n.Pick({1, 1, 3})});
    n[through].quantization = n[x].quantization;
    x = Shuffled(n, n.Concatenate({past, through}, 3));
  }
  return x;
}

// Two tensors become the real and imaginary parts of one.
std::optional<int> Interleave(Network& n, int x) {
  Shape shape = n.ShapeOf(x);
  if (shape.size() > 4 || !n.Fits(2 * Product(shape))) return {};
  const int other = n.Partner(x, shape);
  shape.push_back(1);
  const int first = n.Reshape(x, shape);
  const int pairs = n.Concatenate({first, n.Reshape(other, shape)}, n[x].rank());
  shape.pop_back();
  shape.back() *= 2;
  return n.OneIn(2) ? pairs : n.Reshape(pairs, shape);
}

}  // namespace

std::span<const Step> ShuffleSteps() {
  static constexpr Step kSteps[] = {{4, Shuffle}, {3, ShuffleUnits}, {2, Interleave}};
  return kSteps;
}

}  // namespace carina::fuzz
