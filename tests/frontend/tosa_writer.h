#pragma once

#include <tosa_generated.h>

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tests/frontend/harness.h"

namespace carina::test {

namespace wire = tosa::wire;
using wire::DType;
using Names = std::vector<std::string>;

// Writes blocks one after the other, the entry first.
class TosaWriter {
 public:
  using AttributeWriter = std::function<flatbuffers::Offset<void>(flatbuffers::FlatBufferBuilder&)>;

  std::string Tensor(DType type, const std::vector<int32_t>& shape, const Values& values = {}) {
    const std::string name = "t" + std::to_string(tensors_.size());
    const DataType stored = type == DType::INT32   ? DataType::kInt32
                            : type == DType::INT16 ? DataType::kInt16
                                                   : DataType::kInt8;
    const auto contents = carina::Tensor::FromValues({stored, {std::ssize(values)}}, values);
    const Bytes data(contents.bytes().begin(), contents.bytes().end());
    tensors_.push_back(wire::CreateTosaTensorDirect(out_, name.c_str(), &shape, type, &data));
    return name;
  }

  // Constant vectors that all point to the same bytes of the file.
  void SharedConstants(int count, DType type, int32_t length, const Bytes& data) {
    const auto contents = out_.CreateVector(data);
    const auto shape = out_.CreateVector(&length, 1);
    for (int k = 0; k < count; ++k) {
      const auto name = out_.CreateString("t" + std::to_string(tensors_.size()));
      tensors_.push_back(wire::CreateTosaTensor(out_, name, shape, type, contents));
    }
  }

  std::string Shape(const Values& values) {
    const std::string name = "s" + std::to_string(shapes_.size());
    const auto contents = carina::Tensor::FromValues({DataType::kInt64, {std::ssize(values)}}, values);
    const Bytes data(contents.bytes().begin(), contents.bytes().end());
    shapes_.push_back(wire::CreateTosaShapeDirect(out_, name.c_str(), static_cast<uint32_t>(values.size()), &data));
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
                                   out_.CreateVectorOfStrings(outputs), out_.CreateVector(std::exchange(shapes_, {}))));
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
  std::vector<flatbuffers::Offset<wire::TosaShape>> shapes_;
  std::vector<flatbuffers::Offset<wire::TosaOperator>> operators_;
  std::vector<flatbuffers::Offset<wire::TosaBasicBlock>> blocks_;
};

}  // namespace carina::test
