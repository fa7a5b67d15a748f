// RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/math.h"
#include "core/frontend/common/quantization.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

// One axis of a resize. An output step is `from / to` input steps.
struct Stretch {
  int64_t input_size, output_size, from, to;
  bool aligns_corners, has_half_pixels;
};

struct ResizeOperands {
  ValueId input;
  TensorType result;
  Stretch y, x;
};

ResizeOperands ResizeOperandsOf(const Node& node) {
  using enum tflite::ElementType;
  node.Value(0, {kInt8, kUint8, kInt16});
  const ValueId input = node.Ranked(0, 4);
  const TensorType type = node.builder().type(input);
  const std::vector<int64_t> size = node.Ints(1, "size", 2);
  const Shape shape = {type.shape[0], size[0], size[1], type.shape[3]};
  node.Expect(shape == node.Out().shape, "it gives the shape {}, but its result has {}", ShapeText(shape),
              ShapeText(node.Out().shape));
  if (std::max({size[0], size[1], type.shape[1], type.shape[2]}) > 65536)
    throw Unsupported("an axis exceeds 65536 elements");
  const bool aligns = node.options().Flag("align_corners"), half_pixels = node.options().Flag("half_pixel_centers");
  const auto along = [&](int axis) {
    const int64_t less = aligns && shape[axis] > 1 ? 1 : 0;
    return Stretch{type.shape[axis], shape[axis], type.shape[axis] - less, shape[axis] - less, aligns, half_pixels};
  };
  return {input, {type.element, shape}, along(1), along(2)};
}

ResizeAxis InLowestTerms(const ResizeAxis& axis) {
  const int64_t divisor = std::gcd(std::gcd(axis.numerator, axis.denominator), axis.offset);
  return {axis.numerator / divisor, axis.denominator / divisor, axis.offset / divisor};
}

// The positions without any rounding.
ResizeAxis ExactAxis(const Stretch& s) {
  return InLowestTerms({2 * s.to, 2 * s.from, s.has_half_pixels ? s.from - s.to : 0});
}

// TFLite's integer kernel rounds the step to 10 fraction bits.
ResizeAxis FixedPointAxis(const Stretch& s) {
  const int64_t step = (1024 * s.from + s.to / 2) / s.to;
  return InLowestTerms({1024, step, s.has_half_pixels ? step / 2 - 512 : 0});
}

void ImportBilinear(Node& node) {
  GraphBuilder& b = node.builder();
  const auto [input, result, y, x] = ResizeOperandsOf(node);
  if (y.input_size == 1 && x.input_size == 1) return node.Set(b.Broadcast(input, result.shape));
  const bool is_float = result.element == DataType::kUint8;
  const auto axis_of = [&](const Stretch& s) {
    if (s.input_size == 1) return ResizeAxis{s.output_size, 1, 0};
    return is_float ? ExactAxis(s) : FixedPointAxis(s);
  };
  Resize resize{Resize::Kind::kBilinear, input, axis_of(y), axis_of(x)};
  // Any weights do for an axis of one element, so it gets ones that divide by shifting.
  if (y.input_size == 1) resize.y.numerator = Pow2(BitLength(y.output_size - 1));
  if (x.input_size == 1) resize.x.numerator = Pow2(BitLength(x.output_size - 1));
  if (resize.y == ResizeAxis{} && resize.x == ResizeAxis{} && b.type(input) == result) return node.Set(input);
  const int64_t gain = resize.y.numerator * resize.x.numerator;
  // TFLite's uint8 kernel computes in single precision, which holds 8 bits of data and 16 of weights.
  if (is_float && (!IsPow2(gain) || std::max(resize.y.numerator, resize.x.numerator) > 256)) {
    node.Approximate("TFLite resizes uint8 data in floating point, and this ratio is no short binary fraction");
  }
  resize.requant = IsPow2(gain)
                       ? Scaling({1, BitLength(gain) - 1}, is_float ? Rounding::kNatural : Rounding::kAwayFromZero)
                       : Scaling(ScaleOf(1.0 / static_cast<double>(gain)), Rounding::kNatural);
  node.Set(b.Add(std::move(resize), result));
}

// TFLite finds the indices in single precision.
std::vector<int64_t> NearestIndices(const Stretch& s) {
  const float step = static_cast<float>(s.from) / static_cast<float>(s.to);
  std::vector<int64_t> indices;
  for (int64_t o = 0; o < s.output_size; ++o) {
    const float at = (static_cast<float>(o) + (s.has_half_pixels ? 0.5F : 0)) * step;
    indices.push_back(std::min(RoundToInt(s.aligns_corners ? at : std::floor(at)), s.input_size - 1));
  }
  return indices;
}

// An axis that gives these indices, if one of the obvious ones does.
std::optional<ResizeAxis> NearestAxis(const Stretch& s, const std::vector<int64_t>& indices) {
  const int64_t divisor = std::gcd(s.from, s.to), from = s.from / divisor, to = s.to / divisor;
  for (const ResizeAxis& axis :
       {ResizeAxis{to, from, 0}, ResizeAxis{2 * to, 2 * from, from - to}, ResizeAxis{2 * to, 2 * from, -to}}) {
    const auto agrees = [&, o = int64_t{0}](int64_t index) mutable {
      const int64_t nearest = FloorDiv(2 * (o++ * axis.denominator + axis.offset) + axis.numerator, 2 * axis.numerator);
      return index == std::clamp<int64_t>(nearest, 0, s.input_size - 1);
    };
    if (std::ranges::all_of(indices, agrees)) return axis;
  }
  return std::nullopt;
}

void ImportNearest(Node& node) {
  GraphBuilder& b = node.builder();
  const auto [input, result, y, x] = ResizeOperandsOf(node);
  if (y.input_size == 1 && x.input_size == 1) return node.Set(b.Broadcast(input, result.shape));
  const std::vector<int64_t> rows = NearestIndices(y), columns = NearestIndices(x);
  const std::optional<ResizeAxis> y_axis = NearestAxis(y, rows), x_axis = NearestAxis(x, columns);
  // Where the input is a multiple of the output, the indices are evenly spaced and make a slice.
  if (y_axis && x_axis && (y.from % y.to != 0 || x.from % x.to != 0)) {
    return node.Set(b.Add(Resize{Resize::Kind::kNearest, input, *y_axis, *x_axis}, result));
  }
  node.Set(b.Taken(b.Taken(input, 1, rows), 2, columns));
}

}  // namespace

std::span<const TfliteImporter> ResizeImporters() {
  static constexpr TfliteImporter kImporters[] = {
      {"RESIZE_BILINEAR", ImportBilinear,
       "8 and 16 bits; any size; uint8 needs `--allow-inexact` unless positions are multiples of 1/256"},
      {"RESIZE_NEAREST_NEIGHBOR", ImportNearest, "8 and 16 bits; any size"},
  };
  return kImporters;
}

}  // namespace carina
