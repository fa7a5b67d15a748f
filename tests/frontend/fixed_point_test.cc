// The shortened recipes against TFLite's own steps, over every input where that is possible.

#include "core/frontend/common/fixed_point.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "core/base/math.h"
#include "core/formats/tflite/builder.h"
#include "core/frontend/common/gates.h"
#include "core/graph/ir/interpreter.h"
#include "tests/frontend/harness.h"

namespace carina::test {
namespace {

int64_t Mul15(int64_t a, int64_t b) { return HighMul(a, b, 15); }
int64_t Sat16(int64_t value) { return Saturate(value, DataType::kInt16); }

// exp(a) for a <= 0 with `integer_bits`, in 16 bits.
int64_t ReferenceExp(int64_t a, int integer_bits) {
  const int fraction_bits = 15 - integer_bits;
  if (a == 0) return INT16_MAX;
  if (a < -32 * Pow2(fraction_bits)) return 0;
  const int64_t u = (a & (Pow2(fraction_bits - 2) - 1)) - Pow2(fraction_bits - 2);
  const int64_t t = u * Pow2(integer_bits) + 4096, q = Mul15(t, t), c = FixedConstant(std::exp(-0.125), 15);
  const int64_t terms = Mul15(RoundingShift(Mul15(q, q), 2) + Mul15(q, t), FixedConstant(1.0 / 3, 15)) + q;
  int64_t e = Sat16(c + Mul15(c, t + RoundingShift(terms, 1)));
  for (int k = -2; k <= std::min(integer_bits - 1, 4); ++k) {
    if (((u - a) & Pow2(fraction_bits + k)) != 0) e = Mul15(e, FixedConstant(std::exp(-std::ldexp(1.0, k)), 15));
  }
  return e;
}

int64_t ReferenceNewton(int64_t a) {
  const int64_t h = (a + 32768) >> 1;
  int64_t n = FixedConstant(12.0 / 17, 15) + Mul15(h, FixedConstant(-8.0 / 17, 15));
  for (int step = 0; step < 3; ++step) n += Sat16(4 * Mul15(n, 8192 - Mul15(h, n)));
  return n;
}

int64_t ReferenceSigmoid(int64_t a) {
  const int64_t v = Sat16(2 * ReferenceNewton(ReferenceExp(-std::abs(a), 3)));
  if (a == 0) return 16384;
  return a > 0 ? v : INT16_MAX - v;
}

int64_t ReferenceTanh(int64_t a, int integer_bits) {
  return std::clamp<int64_t>(a, -1, 1) *
         Sat16(4 * (ReferenceNewton(ReferenceExp(-std::abs(a), integer_bits + 1)) - 8192));
}

TEST(LstmGates, AreExactForEveryArgument) {
  for (int integer_bits = 0; integer_bits <= 6; ++integer_bits) {
    const int64_t sigmoid_columns = integer_bits == 3 ? 1 : 0;
    Values arguments;
    for (const int64_t a : Sequence(INT16_MIN, INT16_MAX)) arguments.insert(arguments.end(), sigmoid_columns + 1, a);
    Graph graph;
    GraphBuilder b(graph);
    const Tensor input = Tensor::FromValues({DataType::kInt16, {65536, sigmoid_columns + 1}}, arguments);
    const GateValues gates = NegatedGates(b, b.Input(input.type(), 0), sigmoid_columns, integer_bits);
    graph.outputs = {{gates.tanh}, {gates.sigmoid.value_or(gates.tanh)}};

    const std::vector<Tensor> results = Interpret(graph, {&input, 1}).outputs;

    for (int64_t a = INT16_MIN; a <= INT16_MAX; ++a) {
      ASSERT_EQ(-results[0][a - INT16_MIN], ReferenceTanh(a, integer_bits)) << a << " with " << integer_bits << " bits";
      if (sigmoid_columns == 0) continue;
      ASSERT_EQ(-results[1][a - INT16_MIN], ReferenceSigmoid(a)) << a;
    }
  }
}

Values ReferenceSoftmax(const Values& x, int64_t depth, float scale, DataType result) {
  const Multiplier multiplier = MultiplierOf(std::ldexp(double{scale}, 26));
  std::map<int64_t, int64_t> exp_of;
  for (int64_t d = 0; d >= -255; --d) {
    exp_of[d] = -d > (31 * Pow2(26)) >> multiplier.exponent ? 0 : ExpOfNegative(Multiply(d, multiplier));
  }
  Values y;
  for (auto row = x.begin(); row != x.end(); row += depth) {
    const int64_t maximum = *std::max_element(row, row + depth);
    int64_t sum = 0;
    for (int64_t i = 0; i < depth; ++i) sum += RoundingShift(exp_of[row[i] - maximum], 12);
    const int zeros = std::countl_zero(static_cast<uint32_t>(sum));
    const int64_t reciprocal = Saturate(2 * HalfReciprocal(sum << (zeros - 1)), DataType::kInt32);
    for (int64_t i = 0; i < depth; ++i) {
      const int bits = 43 - zeros - 8 * static_cast<int>(SizeOf(result));
      y.push_back(Saturate(RoundingShift(HighMul(reciprocal, exp_of[row[i] - maximum]), bits) + MinOf(result), result));
    }
  }
  return y;
}

TEST(Softmax, IsExactForEachScaleDepthAndResultType) {
  for (const auto& [scale, depth] : {std::pair{0.004F, 2}, {0.03F, 2}, {0.2F, 2}, {0.01F, 3}, {0.1F, 7}, {0.9F, 7}}) {
    for (const tflite::ElementType result : {tflite::ElementType::kInt8, tflite::ElementType::kInt16}) {
      tflite::ModelBuilder b;
      const int x = b.Input({2044, depth});
      b[x].quantization.scales = {scale};
      const int y = b.Unary("SOFTMAX", x);
      b[y].type = result;
      const ImportedFile model(b.Finish({y}));
      const std::vector<Values> inputs = model.RandomInputs();

      EXPECT_EQ(model.Run(inputs), ReferenceSoftmax(inputs[0], depth, scale, GraphTypeOf(b[y]).element)) << scale;
      EXPECT_LE(model.Names().size(), depth == 2 ? 2 : 28);
    }
  }
}

TEST(InverseSqrt, TheFormulaAgreesWithTheNumbers) {
  Values values = Sequence(2, 3000);
  for (int bits = 12; bits <= 28; ++bits) values.insert(values.end(), {Pow2(bits) - 1, Pow2(bits), Pow2(bits + 1) - 1});
  Graph graph;
  GraphBuilder b(graph);
  const Tensor input = Tensor::FromValues({DataType::kInt32, {std::ssize(values)}}, values);
  const auto [mantissa, exponent] = InverseSqrt(b.Input(input.type(), 0));
  graph.outputs = {{mantissa.Emit(b)}, {exponent.Emit(b)}};

  const std::vector<Tensor> results = Interpret(graph, {&input, 1}).outputs;

  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const Multiplier expected = InverseSqrt(values[i]);
    ASSERT_EQ(results[0][i] << std::max<int64_t>(results[1][i], 0), expected.mantissa) << values[i];
    ASSERT_EQ(std::min<int64_t>(results[1][i], 0), expected.exponent) << values[i];
    ASSERT_NEAR(std::ldexp(expected.mantissa, expected.exponent - 31) * std::sqrt(values[i]), 1, 1e-4) << values[i];
  }
}

}  // namespace
}  // namespace carina::test
