// ELEMENTWISE and RESIZE, which bypass the MAC array.

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/base/math.h"
#include "core/check/sim/arithmetic.h"
#include "core/check/sim/fault.h"

namespace carina::sim {
namespace {

// The operand at the result's shape.
Values Expand(const Input& input, const Elements& elements, const Hwc& shape) {
  const Hwc own = input.scalar ? Hwc{1, 1, 1} : input.map.shape;
  if (own == shape) return {elements.begin(), elements.end()};
  Values values;
  values.reserve(shape.volume());
  for (int64_t y = 0; y < shape.height; ++y) {
    for (int64_t x = 0; x < shape.width; ++x) {
      const int32_t* pixel = &elements[((own.height > 1 ? y : 0) * own.width + (own.width > 1 ? x : 0)) * own.depth];
      for (int64_t c = 0; c < shape.depth; ++c) values.push_back(pixel[own.depth > 1 ? c : 0]);
    }
  }
  return values;
}

Values ScaledOperand(const Input& input, const Elements& elements, const Hwc& shape) {
  Values values = Expand(input, elements, shape);
  if (input.scaling.is_unit()) return values;
  const Scaler scaler(input.scaling);
  for (int64_t& value : values) {
    value = scaler(value);
    Require(value == static_cast<int32_t>(value), Rule::kUnknown, "a scaled operand exceeds 32 bits");
  }
  return values;
}

int ShiftAmount(int64_t amount, int64_t limit) {
  Require(amount >= 0 && amount < limit, Rule::kUnknown, "it shifts by {} bits", amount);
  return static_cast<int>(amount);
}

int64_t Combine(const Operation& op, int64_t a, int64_t b) {
  using enum isa::ElementwiseMode;
  const int64_t bits = 8 * op.ifm.map.element_bytes;
  // clang-format off
  switch (static_cast<isa::ElementwiseMode>(op.mode)) {
    case kMul: return a * b;
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMin: return std::min(a, b);
    case kMax: return std::max(a, b);
    case kAbs: return std::abs(a);
    case kClz: return std::countl_zero(static_cast<uint32_t>(a));
    // An 8-bit softmax over a long row shifts by more than 31.
    case kShr: return Scaler({1, ShiftAmount(b, bits == 32 ? 64 : bits), op.output.scaling.rounding})(a);
    case kShl: return static_cast<int32_t>(a << ShiftAmount(b, bits));
    case kLsr: return (a & (Pow2(static_cast<int>(bits)) - 1)) >> ShiftAmount(b, bits);
    case kDiv: Require(b != 0, Rule::kUnknown, "it divides by zero"); return a / b;
    case kCmpEq: return a == b ? -1 : 0;
    case kCmpNe: return a != b ? -1 : 0;
    case kCmpGe: return a >= b ? -1 : 0;
    case kCmpGt: return a > b ? -1 : 0;
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    case kNot: return ~a;
    case kAndNot: return a & ~b;
    case kLrelu: break;
  }
  // clang-format on
  return a;
}

// The two inputs beside an output, and how far it is from the first towards the second.
struct Neighbours {
  int64_t first, second, fraction;
};

Neighbours NeighboursOf(const ResizeAxis& axis, int64_t output, int64_t size) {
  const int64_t position = output * axis.denominator + axis.offset, index = FloorDiv(position, axis.numerator);
  return {std::clamp<int64_t>(index, 0, size - 1), std::clamp<int64_t>(index + 1, 0, size - 1),
          position - index * axis.numerator};
}

}  // namespace

Values Elementwise(const Operation& op, const Elements& ifm, const Elements& ifm2) {
  if (static_cast<isa::ElementwiseMode>(op.mode) == isa::ElementwiseMode::kLrelu) {
    Values values = Expand(op.ifm, ifm, op.shape);
    const Scaler positive(op.ifm.scaling), negative(op.ifm2.scaling);
    for (int64_t& value : values) value = value >= 0 ? positive(value) : negative(value);
    return values;
  }
  Values a = ScaledOperand(op.ifm, ifm, op.shape);
  Values b = ifm2.empty() ? Values(a.size()) : ScaledOperand(op.ifm2, ifm2, op.shape);
  if (op.swap_operands) a.swap(b);
  for (size_t i = 0; i < a.size(); ++i) a[i] = Combine(op, a[i], b[i]);
  return a;
}

Values Resize(const Operation& op, const Elements& ifm) {
  const Hwc& shape = op.ifm.map.shape;
  const int64_t ny = op.resize_y.numerator, nx = op.resize_x.numerator;
  const bool nearest = static_cast<isa::u85::ResizeMode>(op.mode) == isa::u85::ResizeMode::kNearest;
  Values values;
  values.reserve(op.shape.volume());
  for (int64_t row = 0; row < op.shape.height; ++row) {
    const auto [y0, y1, fy] = NeighboursOf(op.resize_y, row, shape.height);
    for (int64_t column = 0; column < op.shape.width; ++column) {
      const auto [x0, x1, fx] = NeighboursOf(op.resize_x, column, shape.width);
      for (int64_t c = 0; c < shape.depth; ++c) {
        const auto at = [&](int64_t y, int64_t x) { return int64_t{ifm[(y * shape.width + x) * shape.depth + c]}; };
        const int64_t value = nearest ? at(2 * fy >= ny ? y1 : y0, 2 * fx >= nx ? x1 : x0)
                                      : (at(y0, x0) * (nx - fx) + at(y0, x1) * fx) * (ny - fy) +
                                            (at(y1, x0) * (nx - fx) + at(y1, x1) * fx) * fy;
        values.push_back(value << 16);
      }
    }
  }
  return values;
}

}  // namespace carina::sim
