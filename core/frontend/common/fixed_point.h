#pragma once

// The fixed-point functions of TFLite's kernels, to the bit: on numbers, to fill tables, and as formulas for the graph.
// Unless stated, values are int32 with 31 fraction bits.

#include <cstdint>

#include "core/frontend/common/expr.h"
#include "core/frontend/common/quantization.h"

namespace carina {

// A real constant with `bits` fraction bits.
int64_t FixedConstant(double value, int bits = 31);

// a * b / 2^bits; halves go up.
int64_t HighMul(int64_t a, int64_t b, int bits = 31);
Expr HighMul(Expr a, Expr b, int bits = 31);

// value / 2^bits; halves go away from zero.
int64_t RoundingShift(int64_t value, int bits);

// exp(value) for a value that is not positive and has 26 fraction bits.
int64_t ExpOfNegative(int64_t value);

// 1 / (2 * value) by Newton's method, for a value from 1/2 to 1. It has 30 fraction bits.
int64_t HalfReciprocal(int64_t value);
Expr HalfReciprocal(const Expr& value);

// 1 / sqrt(value) for a positive integer. In the formula the value is below 2^29, and the exponent may be positive.
Multiplier InverseSqrt(int64_t value);
struct MultiplierExpr {
  Expr mantissa, exponent;
};
MultiplierExpr InverseSqrt(const Expr& value);

// The natural logarithm, with 26 fraction bits, of a value of at least 1 with 19.
Expr NaturalLog(const Expr& value);

}  // namespace carina
