#include <gmock/gmock.h>
#include <tosa_generated.h>

#include "core/base/error.h"
#include "core/import/quantization.h"
#include "core/tflite/builder.h"
#include "tests/import/harness.h"

namespace carina::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
namespace wire = tosa::wire;
using wire::DType;
using Names = std::vector<std::string>;

// Writes blocks one after the other, the entry first.
class TosaWriter {
 public:
  using AttributeWriter = std::function<flatbuffers::Offset<void>(flatbuffers::FlatBufferBuilder&)>;

  std::string Tensor(DType type, const std::vector<int32_t>& shape, const Values& values = {}) {
    const std::string name = "t" + std::to_string(tensors_.size());
    const DataType stored = type == DType::INT32 ? DataType::kInt32 : DataType::kInt8;
    const auto contents = carina::Tensor::FromValues({stored, {std::ssize(values)}}, values);
    const Bytes data(contents.bytes().begin(), contents.bytes().end());
    tensors_.push_back(wire::CreateTosaTensorDirect(out_, name.c_str(), &shape, type, &data));
    return name;
  }

  void Add(wire::Op op, const Names& inputs, const Names& outputs, const AttributeWriter& attribute = {}) {
    const auto table = attribute ? attribute(out_) : 0;
    const auto tag = attribute ? static_cast<wire::Attribute>(op) : wire::Attribute::NONE;
    operators_.push_back(wire::CreateTosaOperator(out_, op, tag, table, out_.CreateVectorOfStrings(inputs),
                                                  out_.CreateVectorOfStrings(outputs)));
  }

  // An operator whose result is a vector of 4.
  std::string Apply(wire::Op op, const Names& inputs, DType type = DType::INT32,
                    const AttributeWriter& attribute = {}) {
    std::string result = Tensor(type, {4});
    Add(op, inputs, {result}, attribute);
    return result;
  }

  std::string Rescale(const std::string& input, Scale scale, int64_t from_zero, int64_t to_zero, DType type,
                      wire::RoundingMode mode) {
    return Apply(wire::Op::RESCALE,
                 {input, Tensor(DType::INT32, {1}, {scale.multiplier}), Tensor(DType::INT8, {1}, {scale.shift}),
                  Tensor(DType::INT8, {1}, {from_zero}), Tensor(DType::INT8, {1}, {to_zero})},
                 type, [mode](auto& out) { return wire::CreateRescaleAttribute(out, true, mode).Union(); });
  }

  // The operators are listed backwards, since their order must not matter.
  void EndBlock(const std::string& name, const Names& inputs, const Names& outputs) {
    std::ranges::reverse(operators_);
    blocks_.push_back(
        wire::CreateTosaBasicBlock(out_, out_.CreateString(name), out_.CreateVector(std::exchange(operators_, {})),
                                   out_.CreateVector(std::exchange(tensors_, {})), out_.CreateVectorOfStrings(inputs),
                                   out_.CreateVectorOfStrings(outputs)));
  }

  Bytes Finish(int major = 1, int minor = 0) {
    const std::vector regions = {wire::CreateTosaRegionDirect(out_, "main", &blocks_)};
    wire::FinishTosaGraphBuffer(
        out_, wire::CreateTosaGraphDirect(out_, wire::CreateVersion(out_, major, minor, 0, false), &regions));
    return {out_.GetBufferPointer(), out_.GetBufferPointer() + out_.GetSize()};
  }

 private:
  flatbuffers::FlatBufferBuilder out_;
  std::vector<flatbuffers::Offset<wire::TosaTensor>> tensors_;
  std::vector<flatbuffers::Offset<wire::TosaOperator>> operators_;
  std::vector<flatbuffers::Offset<wire::TosaBasicBlock>> blocks_;
};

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
  EXPECT_THAT([] { ImportedFile{DoublingLoop({})}; },
              ThrowsMessage<InputError>(AllOf(HasSubstr("WHILE_LOOP"), HasSubstr("depends on the data"))));
  EXPECT_THAT([] { ImportedFile{DoublingLoop({1 << 30})}; }, ThrowsMessage<InputError>(HasSubstr("the limit is 4096")));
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

}  // namespace
}  // namespace carina::test
