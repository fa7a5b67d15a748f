#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "core/base/error.h"
#include "core/formats/onnx/model.h"
#include "core/formats/tflite/model.h"

namespace carina::onnx {

// How a tensor of the translated model holds its numbers. With a scale it is a *grid*, of int8 or int16, on which
// real = scale * (stored - zero point).
struct Encoding {
  ElementType type = ElementType::kFloat32;
  float scale = 0;
  int64_t zero_point = 0;

  bool is_float() const { return type == ElementType::kFloat32; }
  bool operator==(const Encoding&) const = default;
};

// Throws InputError with the clause `otherwise`, unless the condition holds.
template <typename... Args>
void Expect(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) {
  if (!holds) throw InputError(otherwise, std::forward<Args>(args)...);
}

// Collects the TFLite subgraph that a model is translated into. Tensors are indices. What is asked for twice is made
// once, so a tensor is converted or transposed once for all its readers.
class Builder {
 public:
  // Owns the data of the constants, which the subgraph borrows.
  using Storage = std::set<Bytes>;

  Builder(Storage& storage, int64_t file_bytes) : storage_(storage), file_bytes_(file_bytes) {}

  tflite::Subgraph& subgraph() { return subgraph_; }
  Shape ShapeOf(int tensor) const { return subgraph_.tensors.at(tensor).shape; }
  Encoding EncodingOf(int tensor) const;

  // What is added from now on belongs to this node. `ends_model` says that its results reach an output without being
  // quantised again.
  void Enter(const Node& node, bool ends_model = false);
  bool ends_model() const { return ends_model_; }

  int Input(const std::string& name, const Encoding& encoding, const Shape& shape);
  // Makes a tensor the next output, under that name.
  void Output(const std::string& name, int tensor);

  int Constant(const Array& values, Quantization quantization = {});
  // An int32 vector.
  int Ints(const std::vector<int64_t>& values);

  // An operator, and its first result.
  int Add(const std::string& type, const std::vector<int>& inputs, const Encoding& encoding, const Shape& shape,
          const tflite::Options& options = {});
  // For what Add() has just returned: a further result of that operator, with the same shape.
  int SecondResult(int first, const Encoding& encoding);
  // The same bytes under another shape, and perhaps another scale and zero point.
  int Reshaped(int tensor, const Shape& shape, std::optional<Encoding> encoding = std::nullopt);

  // As Array::Of(), but throws InputError once a small file has unfolded into too much data.
  template <typename Element>
  Array Compute(Type type, const Shape& shape, Element element) {
    Spend(type, shape);
    return Array::Of(type, shape, element);
  }

 private:
  using Fields = decltype(tflite::Options::fields);
  using OperatorKey = std::tuple<std::vector<int>, std::string, ElementType, float, int64_t, Shape, Fields>;
  using ConstantKey = std::tuple<const Bytes*, Type, Shape, std::vector<float>, std::vector<int64_t>, int>;

  void Spend(Type type, const Shape& shape);
  // A node's tensors are named after its first output, with a number.
  std::string NextName();
  int AddResult(const Encoding& encoding, const Shape& shape);
  int AddTensor(std::string name, ElementType type, const Shape& shape, Quantization quantization);

  Storage& storage_;
  int64_t file_bytes_;
  int64_t computed_bytes_ = 0;
  tflite::Subgraph subgraph_{.name = "main"};
  tflite::Label label_;
  std::string result_name_;
  bool ends_model_ = false;
  std::map<OperatorKey, int> results_;
  std::map<ConstantKey, int> constants_;
  std::map<std::string, int> name_counts_;
  std::set<int> edges_;  // The inputs and the outputs.
};

// The type of the array that holds the elements of such a tensor.
Type ArrayTypeOf(ElementType type);

}  // namespace carina::onnx
