// No ratio of scales keeps an operator off the NPU, and every family gives the same results for it.

#include <gmock/gmock.h>

#include <cmath>

#include "core/formats/tflite/builder.h"
#include "tests/compile/compiling.h"
#include "tests/frontend/harness.h"

namespace carina {
namespace {

using testing::ElementsAre;
using tflite::ElementType;
using tflite::ModelBuilder;

void ExpectExactOnEachNpu(const Bytes& model) {
  for (const char* accelerator : {"ethos-u55-128", "ethos-u85-256"}) {
    SCOPED_TRACE(accelerator);
    EXPECT_THAT(Sound(model, OptionsFor(accelerator)).report.cpu_operators, testing::IsEmpty());
  }
}

TEST(ExtremeScales, AProductWithATinyOutputScaleSaturatesUnlessItIsZero) {
  ModelBuilder b;
  const int x = b.Input({4}, ElementType::kUint8), y = b.Binary("MUL", x, b.Input({4}, ElementType::kUint8));
  for (const int tensor : {0, 1}) b[tensor].quantization = {{0.1F}, {128}};
  b[y].quantization = {{1e-30F}, {7}};
  const Bytes model = b.Finish({y});

  EXPECT_THAT(test::ImportedFile(model).Run({{128, 129, 127, 0}, {255, 129, 129, 0}}), ElementsAre(7, 255, 0, 255));
  ExpectExactOnEachNpu(model);
}

TEST(ExtremeScales, ASoftmaxAfterAMaskSharesItsWeightAmongTheLargest) {
  for (const float scale : {3.0F, 10.0F, 1e9F / 32767, 1e30F}) {
    ModelBuilder b;
    const int x = b.Input({2, 4}, ElementType::kInt16);
    b[x].quantization = {{scale}, {0}};
    const Bytes model = b.Finish({b.Unary("SOFTMAX", x)});

    const test::Values shares = test::ImportedFile(model).Run({{0, -32767, 0, -32767, -16, -32768, -64, 32767}});
    const test::Values expected = {16384, 0, 16384, 0, 0, 0, 0, 32767};
    // The table of exponentials ends at e^-10, and that of reciprocals interpolates.
    for (size_t k = 0; k < shares.size(); ++k) EXPECT_NEAR(shares[k], expected[k], 8) << scale << " at " << k;
    ExpectExactOnEachNpu(model);
  }
}

struct Scaled {
  const char* name;
  int (*add)(ModelBuilder& b, int x);
  bool has_int16 = true;
  bool has_fixed_output = false;  // Then it is the input's scale that varies.
};

int Twin(ModelBuilder& b, int x) { return b.Input(b[x].shape, b[x].type); }

int SoftmaxOfTwo(ModelBuilder& b, int x) {
  const int y = b.Unary("SOFTMAX", b.Reshape(x, {b[x].elements() / 2, 2}));
  b[y].type = ElementType::kInt16;
  b[y].quantization = {{0x1p-16F}, {INT16_MIN}};
  return y;
}

constexpr Scaled kOperators[] = {
    {"ADD", [](ModelBuilder& b, int x) { return b.Binary("ADD", x, Twin(b, x)); }},
    {"MUL", [](ModelBuilder& b, int x) { return b.Binary("MUL", x, Twin(b, x)); }},
    {"SQUARED_DIFFERENCE", [](ModelBuilder& b, int x) { return b.Binary("SQUARED_DIFFERENCE", x, Twin(b, x)); }, false},
    {"DIV", [](ModelBuilder& b, int x) { return b.Binary("DIV", x, Twin(b, x)); }, false},
    {"PRELU", [](ModelBuilder& b, int x) { return b.Binary("PRELU", x, Twin(b, x)); }},
    {"QUANTIZE", [](ModelBuilder& b, int x) { return b.Unary("QUANTIZE", x); }},
    {"RELU", [](ModelBuilder& b, int x) { return b.Unary("RELU", x); }},
    {"ABS", [](ModelBuilder& b, int x) { return b.Unary("ABS", x); }},
    {"LEAKY_RELU", [](ModelBuilder& b, int x) { return b.Unary("LEAKY_RELU", x); }},
    {"HARD_SWISH", [](ModelBuilder& b, int x) { return b.Unary("HARD_SWISH", x); }, false},
    {"MEAN", [](ModelBuilder& b, int x) { return b.Reduce("MEAN", x, {1, 2}); }},
    {"SUM", [](ModelBuilder& b, int x) { return b.Reduce("SUM", x, {3}); }},
    {"CONV_2D", [](ModelBuilder& b, int x) { return b.Conv(x, 4, {2, 2}); }},
    {"FULLY_CONNECTED", [](ModelBuilder& b, int x) { return b.FullyConnected(x, 4); }},
    {"BATCH_MATMUL", [](ModelBuilder& b, int x) { return b.Binary("BATCH_MATMUL", x, Twin(b, x)); }},
    {"TANH", [](ModelBuilder& b, int x) { return b.Unary("TANH", x); }, true, true},
    {"LOGISTIC", [](ModelBuilder& b, int x) { return b.Unary("LOGISTIC", x); }, true, true},
    {"SOFTMAX", [](ModelBuilder& b, int x) { return b.Unary("SOFTMAX", x); }, true, true},
    {"SOFTMAX of two", SoftmaxOfTwo, false, true},
    {"LOG_SOFTMAX", [](ModelBuilder& b, int x) { return b.Unary("LOG_SOFTMAX", x); }, false, true},
    {"LESS",
     [](ModelBuilder& b, int x) {
       return b.Add("LESS", {x, Twin(b, x)}, {.type = ElementType::kBool, .shape = b[x].shape});
     },
     false, true},
};

TEST(ExtremeScales, KeepNoOperatorOffTheNpu) {
  for (const Scaled& op : kOperators) {
    for (const ElementType type : {ElementType::kInt8, ElementType::kInt16}) {
      if (type == ElementType::kInt16 && !op.has_int16) continue;
      for (const int exponent : {-100, -30, -20, -10, 20, 100}) {
        SCOPED_TRACE(testing::Message() << op.name << " of " << NameOf(type) << " at 2^" << exponent);
        ModelBuilder b;
        const int x = b.Input({1, 3, 4, 4}, type);
        if (op.has_fixed_output) b[x].quantization.scales = {std::ldexp(b[x].scale(), -exponent)};
        const int y = op.add(b, x);
        if (!op.has_fixed_output) b[y].quantization.scales = {std::ldexp(b[y].scale(), exponent)};
        ExpectExactOnEachNpu(b.Finish({y}));
      }
    }
  }
}

}  // namespace
}  // namespace carina
