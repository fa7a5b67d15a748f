#include <gmock/gmock.h>

#include "core/base/error.h"
#include "core/formats/tflite/builder.h"
#include "core/frontend/common/quantization.h"
#include "tests/frontend/tosa_writer.h"

namespace carina::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(TosaImport, TheSpellingOfTflitesAddIsTheSameOperation) {
  tflite::ModelBuilder b;
  const int first = b.Input({4}), second = b.Input({4}), sum = b.Binary("ADD", first, second);
  b[first].quantization = {{0.25F}, {3}};
  b[second].quantization = {{0.09F}, {-7}};
  b[sum].quantization = {{0.3F}, {11}};
  using enum wire::RoundingMode;
  TosaWriter w;
  const std::string x = w.Tensor(DType::INT8, {4}), y = w.Tensor(DType::INT8, {4});
  const std::string wide_x = w.Rescale(x, {1 << 30, 11}, 3, 0, DType::INT32, SINGLE_ROUND);
  const std::string wide_y = w.Rescale(w.Rescale(y, {1 << 30, 10}, -7, 0, DType::INT32, SINGLE_ROUND),
                                       ScaleOf(0.09F / 0.5), 0, 0, DType::INT32, DOUBLE_ROUND);
  w.EndBlock(
      "main", {x, y},
      {w.Rescale(w.Apply(wire::Op::ADD, {wide_x, wide_y}), ScaleOf(0x1p-21 / 0.3F), 0, 11, DType::INT8, DOUBLE_ROUND)});

  const ImportedFile from_tosa(w.Finish()), from_tflite(b.Finish({sum}));

  EXPECT_THAT(from_tosa.Names(), ElementsAre("add"));
  EXPECT_TRUE(from_tosa.First<Elementwise>() == from_tflite.First<Elementwise>());
}

TEST(TosaImport, AProductWrapsWithoutOverflowing) {
  TosaWriter w;
  const std::string x = w.Tensor(DType::INT32, {4}), y = w.Tensor(DType::INT32, {4});
  w.EndBlock("main", {x, y}, {w.Apply(wire::Op::MUL, {x, y, w.Tensor(DType::INT8, {1}, {0})})});
  const ImportedFile model(w.Finish());

  const Values edges = {INT32_MIN, INT32_MAX, 0x7FFF8000, -0x8000, 0x8000, -1, 1, 0x12348765};
  for (const int64_t a : edges) {
    for (const int64_t b : edges) {
      EXPECT_THAT(model.Run({Values(4, a), Values(4, b)}), testing::Each(static_cast<int32_t>(a * b)))
          << a << " * " << b;
    }
  }
}

// Doubles a vector while a counter runs down.
Bytes DoublingLoop(const Values& constant_count) {
  TosaWriter w;
  const std::string count = w.Tensor(DType::INT32, {1}, constant_count), x = w.Tensor(DType::INT32, {4});
  const Names results = {w.Tensor(DType::INT32, {1}), w.Tensor(DType::INT32, {4})};
  w.Add(wire::Op::WHILE_LOOP, {count, x}, results,
        [](auto& out) { return wire::CreateWhileLoopAttributeDirect(out, "test", "body").Union(); });
  w.EndBlock("main", constant_count.empty() ? Names{x, count} : Names{x}, {results[1]});
  for (const bool is_body : {false, true}) {
    const Names carried = {w.Tensor(DType::INT32, {1}), w.Tensor(DType::INT32, {4})};
    Names next = {w.Tensor(is_body ? DType::INT32 : DType::BOOL, {1})};
    w.Add(is_body ? wire::Op::SUB : wire::Op::GREATER_EQUAL, {carried[0], w.Tensor(DType::INT32, {1}, {1})}, next);
    if (is_body) next.push_back(w.Apply(wire::Op::ADD, {carried[1], carried[1]}));
    w.EndBlock(is_body ? "body" : "test", carried, next);
  }
  return w.Finish();
}

TEST(TosaImport, ALoopIsUnrolledIfItsTripsAreKnown) {
  const ImportedFile model(DoublingLoop({3}));

  EXPECT_THAT(model.Names(), ElementsAre("add", "add", "add"));
  EXPECT_THAT(model.Run({{1, -2, 3, 0}}), ElementsAre(8, -16, 24, 0));
  EXPECT_THAT([] { ImportedFile{DoublingLoop({1 << 30})}; }, ThrowsMessage<InputError>(HasSubstr("the limit is 4096")));
}

TEST(TosaImport, ALoopCallsSubgraphsIfItsTripsDependOnTheData) {
  const ImportedFile model(DoublingLoop({}));

  const Module::Operator& call = model.source().function(0).operators.at(model.First<Host>().source_operator);
  EXPECT_THAT(call.loop, testing::Optional(testing::FieldsAre(1, 2)));
  EXPECT_EQ(model.source().Describe(2, 0).subgraph, 2);
  EXPECT_EQ(model.First<Host>().inputs.size(), 2);
}

TEST(TosaImport, WhatCannotBeCompiledIsNamed) {
  const auto file = [](wire::Op op, DType type, int major = 1, int minor = 0) {
    TosaWriter w;
    const std::string x = w.Tensor(type, {4});
    w.EndBlock("main", {x}, {w.Apply(op, {x}, type)});
    return w.Finish(major, minor);
  };
  const Bytes good = file(wire::Op::ABS, DType::INT32);
  const std::pair<Bytes, std::string> faults[] = {
      {file(wire::Op::ABS, DType::INT32, 0, 80), "TOSA version 0.80"},
      {file(wire::Op::ABS, DType::FP32), "floating point (FP32)"},
      {file(wire::Op::ABS, DType::INT8), "operator 0 ABS 't1': input 0 cannot be int8"},
      {file(wire::Op::CUSTOM, DType::INT8), "operator 0 CUSTOM 't1' cannot run on the NPU"},
      {Bytes(good.begin(), good.end() - 24), "truncated"},
  };
  for (const auto& [bad, message] : faults)
    EXPECT_THAT([&] { ImportedFile{bad}; }, ThrowsMessage<InputError>(HasSubstr(message)));
  EXPECT_THAT([&] { ImportedFile(good, {.kept = {{0, {"it is too wide", ""}}}}); },
              ThrowsMessage<InputError>(HasSubstr("it is too wide")));
}

void ExpectRefused(TosaWriter& w, const std::string& input, const std::string& output, const std::string& words) {
  w.EndBlock("main", {input}, {output});
  EXPECT_THAT([&] { const ImportedFile imported(w.Finish()); }, ThrowsMessage<InputError>(HasSubstr(words)));
}

TEST(TosaImport, AZeroPointMustFitItsTensor) {
  for (const wire::Op op : {wire::Op::AVG_POOL2D, wire::Op::NEGATE, wire::Op::RESCALE}) {
    for (const bool is_input : {true, false}) {
      TosaWriter w;
      const std::string x = w.Tensor(DType::INT8, {1, 2, 2, 1}), y = w.Tensor(DType::INT8, {1, 2, 2, 1});
      Names inputs = {x};
      if (op == wire::Op::RESCALE)
        inputs = {x, w.Tensor(DType::INT32, {1}, {1 << 30}), w.Tensor(DType::INT8, {1}, {30})};
      for (const bool is_bad : {is_input, !is_input})
        inputs.push_back(is_bad ? w.Tensor(DType::INT32, {1}, {128}) : w.Tensor(DType::INT8, {1}, {0}));
      const std::vector<int32_t> ones = {1, 1}, pads(4);
      w.Add(op, inputs, {y}, [&](auto& out) {
        if (op == wire::Op::AVG_POOL2D) return wire::CreateAvgPool2dAttributeDirect(out, &ones, &ones, &pads).Union();
        if (op == wire::Op::NEGATE) return wire::CreateNegateAttribute(out).Union();
        return wire::CreateRescaleAttribute(out, true, wire::RoundingMode::SINGLE_ROUND).Union();
      });
      ExpectRefused(w, x, y,
                    op == wire::Op::NEGATE && is_input ? "zero point has the wrong type"
                                                       : "zero point 128 is out of range for int8");
    }
  }
}

TEST(TosaImport, AnInt48TakesNo32BitMultiplier) {
  TosaWriter w;
  const std::string x = w.Tensor(DType::INT16, {1, 1, 2}), zero = w.Tensor(DType::INT16, {1}, {0});
  const std::string sum = w.Tensor(DType::INT48, {1, 1, 4}), y = w.Tensor(DType::INT16, {1, 1, 4});
  w.Add(wire::Op::MATMUL, {x, w.Tensor(DType::INT16, {1, 2, 4}, Values(8, 1)), zero, zero}, {sum});
  w.Add(wire::Op::RESCALE,
        {sum, w.Tensor(DType::INT32, {1}, {INT16_MAX + 1}), w.Tensor(DType::INT8, {1}, {20}), zero, zero}, {y},
        [](auto& out) { return wire::CreateRescaleAttribute(out, true, wire::RoundingMode::SINGLE_ROUND).Union(); });
  ExpectRefused(w, x, y, "cannot have a 32-bit multiplier");
}

TEST(TosaImport, ASmallFileDoesNotUnfoldIntoMuchMemory) {
  TosaWriter w;
  const std::string x = w.Tensor(DType::INT32, {4});
  w.SharedConstants(1000, DType::INT4, 1 << 20, Bytes(1 << 19));
  ExpectRefused(w, x, w.Apply(wire::Op::ABS, {x}), "unfold into 1048576000 bytes");
}

TEST(TosaImport, AResizeKeepsToTheRangesOfTheSpecification) {
  const auto expect = [](int64_t denominator, int64_t offset, int64_t border, const std::string& words) {
    TosaWriter w;
    const std::string x = w.Tensor(DType::INT8, {1, 2, 2, 1}), y = w.Tensor(DType::INT32, {1, 2, 2, 1});
    w.Add(wire::Op::RESIZE, {x, w.Shape({1, denominator, 1, 1}), w.Shape({offset, 0}), w.Shape({border, 0})}, {y},
          [](auto& out) { return wire::CreateResizeAttribute(out, wire::ResizeMode::BILINEAR).Union(); });
    ExpectRefused(w, x, y, words);
  };
  expect(INT32_MAX, 0, INT32_MAX - 1, "a sixteenth or less");
  expect(1, -2, -2, "offset -2 is out of range");
  expect(1, 1, 1, "border 1 is out of range");
}

}  // namespace
}  // namespace carina::test
