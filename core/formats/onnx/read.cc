#include <algorithm>
#include <set>
#include <string_view>

#include "core/base/declared_tensor.h"
#include "core/base/error.h"
#include "core/formats/onnx/file.h"
#include "core/formats/onnx/wire.h"
#include "core/formats/tflite/file.h"

namespace carina::onnx {
namespace {

template <typename List>
Array ArrayOfList(Type type, Shape shape, const List& list) {
  if (list.size() != ElementCount(shape))
    throw InputError("it holds {} values, but its shape is {}", list.size(), ShapeText(shape));
  return Array::Of(type, std::move(shape), [&](int64_t i) { return list[static_cast<int>(i)]; });
}

// Two values share a byte, the first in the low half. Outside raw data, each such byte is an entry of the int32 list.
Array ArrayOfNibbles(const wire::TensorProto& tensor, Type type, const Shape& shape) {
  const bool is_raw = tensor.has_raw_data();
  const int64_t bytes = is_raw ? std::ssize(tensor.raw_data()) : tensor.int32_data_size();
  if (bytes != (ElementCount(shape) + 1) / 2)
    throw InputError("it holds {} bytes of 4-bit values, but its shape is {}", bytes, ShapeText(shape));
  return Array::Of(type, shape, [&](int64_t i) {
    const auto pair =
        static_cast<uint8_t>(is_raw ? tensor.raw_data()[i / 2] : tensor.int32_data(static_cast<int>(i / 2)));
    const int nibble = (pair >> (i % 2 * 4)) & 15;
    return type == Type::kInt4 ? (nibble ^ 8) - 8 : nibble;
  });
}

Array ArrayOf(const wire::TensorProto& tensor) {
  if (tensor.data_location() == wire::TensorProto::EXTERNAL) {
    throw InputError(
        "its data is in another file; name the model's file to `carina`, which then sends both as one, or save the "
        "model whole with onnx.save(onnx.load(PATH), NEW_PATH)");
  }
  const Type type = TypeNumbered(tensor.data_type());
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  CheckShape(shape, type);
  if (type == Type::kInt4 || type == Type::kUint4) return ArrayOfNibbles(tensor, type, shape);
  if (tensor.has_raw_data()) {
    const std::string& raw = tensor.raw_data();
    const int64_t needed = ElementCount(shape) * FactsOf(type).size_bytes;
    if (std::ssize(raw) != needed) {
      throw InputError("it holds {} bytes, but shape {} of {} needs {}", raw.size(), ShapeText(shape), NameOf(type),
                       needed);
    }
    return {type, shape, Bytes(raw.begin(), raw.end())};
  }
  if (type == Type::kFloat32) return ArrayOfList(type, shape, tensor.float_data());
  if (type == Type::kFloat64) return ArrayOfList(type, shape, tensor.double_data());
  if (type == Type::kInt64) return ArrayOfList(type, shape, tensor.int64_data());
  return ArrayOfList(type, shape, tensor.int32_data());
}

std::optional<Attribute> AttributeOf(const wire::AttributeProto& attribute) {
  switch (attribute.type()) {
    case wire::AttributeProto::FLOAT:
      return Array::Of(Type::kFloat32, {}, [&](int64_t) { return attribute.f(); });
    case wire::AttributeProto::INT:
      return Array::Of(Type::kInt64, {}, [&](int64_t) { return attribute.i(); });
    case wire::AttributeProto::FLOATS:
      return ArrayOfList(Type::kFloat32, {attribute.floats_size()}, attribute.floats());
    case wire::AttributeProto::INTS:
      return ArrayOfList(Type::kInt64, {attribute.ints_size()}, attribute.ints());
    case wire::AttributeProto::STRING:
      return attribute.s();
    case wire::AttributeProto::TENSOR:
      return ArrayOf(attribute.t());
    case wire::AttributeProto::UNDEFINED:
      throw InputError("it has no type");
    default:
      return std::nullopt;
  }
}

// Puts `subject` before the message of an InputError.
template <typename Work>
auto About(std::string_view subject, const std::string& name, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError("{} '{}': {}", subject, name, error.what());
  }
}

bool IsOwnDomain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

Node NodeOf(const wire::NodeProto& stored, int number) {
  Node node{.number = number,
            .name = stored.name().empty() && stored.output_size() > 0 ? stored.output(0) : stored.name(),
            .domain = IsOwnDomain(stored.domain()) ? "" : stored.domain(),
            .type = stored.op_type(),
            .inputs = {stored.input().begin(), stored.input().end()},
            .outputs = {stored.output().begin(), stored.output().end()}};
  for (const wire::AttributeProto& attribute : stored.attribute()) {
    const std::string subject = fmt::format("node {} {} '{}': attribute", number, node.type, node.name);
    if (std::optional<Attribute> value = About(subject, attribute.name(), [&] { return AttributeOf(attribute); }))
      node.attributes.emplace(attribute.name(), std::move(*value));
  }
  return node;
}

Input InputOf(const wire::ValueInfoProto& stored) {
  if (!stored.type().has_tensor_type() || !stored.type().tensor_type().has_shape())
    throw InputError("it is not a tensor of a known rank");
  Input input{stored.name(), TypeNumbered(stored.type().tensor_type().elem_type())};
  for (const wire::TensorShapeProto::Dimension& dimension : stored.type().tensor_type().shape().dim())
    input.shape.push_back({std::max<int64_t>(dimension.dim_value(), 0), dimension.dim_param()});
  return input;
}

void CheckNames(const Model& model) {
  std::set<std::string_view> written;
  const auto write = [&](const std::string& name) {
    if (name.empty()) throw InputError("an input or a constant of the model has no name");
    if (!written.insert(name).second) throw InputError("the model has two tensors of the name '{}'", name);
  };
  for (const auto& [name, constant] : model.constants) write(name);
  for (const Input& input : model.inputs) write(input.name);
  for (const Node& node : model.nodes) {
    for (const std::string& input : node.inputs) {
      if (input.empty() || written.contains(input)) continue;
      throw InputError("node {} {} '{}' reads '{}', which is no input or constant, and which no earlier node writes",
                       node.number, node.type, node.name, input);
    }
    for (const std::string& output : node.outputs) {
      if (!output.empty()) write(output);
    }
  }
  if (model.outputs.empty()) throw InputError("the model has no output");
  for (const std::string& output : model.outputs) {
    if (!written.contains(output)) throw InputError("nothing writes the model's output '{}'", output);
  }
}

}  // namespace

bool IsOnnx(ByteView file) {
  constexpr uint8_t kVersionTag = 8, kFirstVersion = 3, kLastVersion = 31;
  constexpr std::string_view kNextTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  return file.size() >= 3 && file[0] == kVersionTag && file[1] >= kFirstVersion && file[1] <= kLastVersion &&
         kNextTags.find(static_cast<char>(file[2])) != std::string_view::npos;
}

wire::ModelProto Parse(ByteView file) {
  if (std::ssize(file) > tflite::kMaxFileBytes)
    throw InputError("the file is too large: it must be smaller than 2 GiB");
  wire::ModelProto model;
  if (!model.ParseFromArray(file.data(), static_cast<int>(file.size())))
    throw InputError("the ONNX file is truncated or damaged: it does not parse");
  return model;
}

Model Read(ByteView file, int64_t max_nodes) {
  const wire::ModelProto stored = Parse(file);
  const wire::GraphProto& graph = stored.graph();
  Model model;
  for (const wire::OperatorSetIdProto& set : stored.opset_import()) {
    if (IsOwnDomain(set.domain())) model.opset = set.version();
  }
  if (!stored.has_graph() || model.opset == 0)
    throw InputError("the ONNX file is truncated or damaged: it has no {}", stored.has_graph() ? "opset" : "graph");
  if (graph.node_size() > max_nodes)
    throw InputError("the model has {} operators, and the limit is {}", graph.node_size(), max_nodes);
  if (graph.sparse_initializer_size() > 0) throw InputError("the model has sparse constants; save it with dense ones");

  for (const wire::TensorProto& tensor : graph.initializer()) {
    if (!model.constants.emplace(tensor.name(), About("tensor", tensor.name(), [&] { return ArrayOf(tensor); })).second)
      throw InputError("the model has two tensors of the name '{}'", tensor.name());
  }
  for (const wire::ValueInfoProto& input : graph.input()) {
    // Some exporters list the constants as inputs too.
    if (!model.constants.contains(input.name()))
      model.inputs.push_back(About("input", input.name(), [&] { return InputOf(input); }));
  }
  for (const wire::ValueInfoProto& output : graph.output()) model.outputs.push_back(output.name());
  for (int number = 0; number < graph.node_size(); ++number) model.nodes.push_back(NodeOf(graph.node(number), number));
  CheckNames(model);
  return model;
}

}  // namespace carina::onnx
