#include "core/frontend/onnx/builder.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/graph/ir/builder.h"

namespace carina::onnx {
namespace {

constexpr std::pair<Type, ElementType> kSameTypes[] = {
    {Type::kFloat32, ElementType::kFloat32}, {Type::kInt8, ElementType::kInt8},   {Type::kUint8, ElementType::kUint8},
    {Type::kInt16, ElementType::kInt16},     {Type::kInt32, ElementType::kInt32}, {Type::kInt64, ElementType::kInt64},
    {Type::kBool, ElementType::kBool}};

ElementType ElementTypeOf(Type type) {
  const auto* found = std::ranges::find(kSameTypes, type, &std::pair<Type, ElementType>::first);
  CARINA_CHECK(found != std::end(kSameTypes), "no tensor holds {}", NameOf(type));
  return found->second;
}

Quantization QuantizationOf(const Encoding& encoding) {
  return encoding.scale == 0 ? Quantization{} : Quantization{{encoding.scale}, {encoding.zero_point}};
}

tflite::Options ReshapeOptionsOf(const Shape& shape) { return {"ReshapeOptions", {{"new_shape", shape}}}; }

}  // namespace

Type ArrayTypeOf(ElementType type) {
  const auto* found = std::ranges::find(kSameTypes, type, &std::pair<Type, ElementType>::second);
  CARINA_CHECK(found != std::end(kSameTypes), "no array holds {}", NameOf(type));
  return found->first;
}

Encoding Builder::EncodingOf(int tensor) const {
  const tflite::Tensor& found = subgraph_.tensors.at(tensor);
  return {found.type, found.scale(), found.zero_point()};
}

void Builder::Enter(const Node& node, bool ends_model) {
  label_ = {node.number, node.type, node.name};
  result_name_ = node.outputs.empty() ? node.name : node.outputs[0];
  ends_model_ = ends_model;
}

std::string Builder::NextName() { return fmt::format("{}:{}", result_name_, name_counts_[result_name_]++); }

int Builder::AddTensor(std::string name, ElementType type, const Shape& shape, Quantization quantization) {
  CheckShape(shape, ArrayTypeOf(type));
  if (ElementCount(shape) == 0) throw Unsupported("it computes with an empty tensor");
  subgraph_.tensors.push_back({.name = std::move(name),
                               .type = type,
                               .shape = shape,
                               .quantization = std::move(quantization),
                               .has_rank = true});
  return static_cast<int>(subgraph_.tensors.size()) - 1;
}

int Builder::Input(const std::string& name, const Encoding& encoding, const Shape& shape) {
  const int tensor = AddTensor(name, encoding.type, shape, QuantizationOf(encoding));
  subgraph_.inputs.push_back(tensor);
  edges_.insert(tensor);
  return tensor;
}

void Builder::Output(const std::string& name, int tensor) {
  if (edges_.contains(tensor) && subgraph_.tensors[tensor].name != name) {
    const Shape shape = ShapeOf(tensor);
    subgraph_.operators.push_back(
        {.type = "RESHAPE", .inputs = {tensor}, .options = ReshapeOptionsOf(shape), .label = label_});
    tensor = AddResult(EncodingOf(tensor), shape);
  }
  subgraph_.tensors[tensor].name = name;
  subgraph_.outputs.push_back(tensor);
  edges_.insert(tensor);
}

int Builder::Constant(const Array& values, Quantization quantization) {
  const Bytes& data = *storage_.insert(values.bytes()).first;
  ConstantKey key{
      &data, values.type(), values.shape(), quantization.scales, quantization.zero_points, quantization.axis};
  if (const auto found = constants_.find(key); found != constants_.end()) return found->second;
  const int tensor = AddTensor(NextName(), ElementTypeOf(values.type()), values.shape(), std::move(quantization));
  subgraph_.tensors[tensor].data = data;
  return constants_[std::move(key)] = tensor;
}

int Builder::Ints(const std::vector<int64_t>& values) {
  return Constant(Array::Of(Type::kInt32, {std::ssize(values)}, [&](int64_t i) { return values[i]; }));
}

int Builder::Add(const std::string& type, const std::vector<int>& inputs, const Encoding& encoding, const Shape& shape,
                 const tflite::Options& options) {
  OperatorKey key{inputs, type, encoding.type, encoding.scale, encoding.zero_point, shape, options.fields};
  if (const auto found = results_.find(key); found != results_.end()) return found->second;
  RequireBoundedGrowth(subgraph_.operators.size());
  subgraph_.operators.push_back({.type = type, .inputs = inputs, .options = options, .label = label_});
  return results_[std::move(key)] = AddResult(encoding, shape);
}

int Builder::AddResult(const Encoding& encoding, const Shape& shape) {
  const int tensor = AddTensor(NextName(), encoding.type, shape, QuantizationOf(encoding));
  subgraph_.operators.back().outputs.push_back(tensor);
  return tensor;
}

int Builder::SecondResult(int first, const Encoding& encoding) {
  // If the operator was there before, so is that result.
  const bool is_new = first + 1 == std::ssize(subgraph_.tensors);
  return is_new ? AddResult(encoding, ShapeOf(first)) : first + 1;
}

int Builder::Reshaped(int tensor, const Shape& shape, std::optional<Encoding> encoding) {
  if (!encoding) encoding = EncodingOf(tensor);
  if (shape == ShapeOf(tensor) && encoding == EncodingOf(tensor)) return tensor;
  return Add("RESHAPE", {tensor}, *encoding, shape, ReshapeOptionsOf(shape));
}

void Builder::Spend(Type type, const Shape& shape) {
  // Weights are copied a few times on their way, and floats among them take four times the bytes that the file has.
  constexpr int64_t kBytesForAnyFile = Pow2(29), kCopiesOfFile = 32, kElementsForAnyFile = Pow2(24);
  CheckShape(shape, type);
  computed_bytes_ += ElementCount(shape) * FactsOf(type).size_bytes;
  Expect(ElementCount(shape) <= kElementsForAnyFile + 2 * file_bytes_ &&
             computed_bytes_ <= kBytesForAnyFile + kCopiesOfFile * file_bytes_,
         "with its constant of shape {}, the model's constants unfold into too much data for a file of {} bytes",
         ShapeText(shape), file_bytes_);
}

}  // namespace carina::onnx
