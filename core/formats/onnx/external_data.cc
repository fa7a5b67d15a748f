// A tensor's data can lie in another file, of which the tensor has the name and a range of bytes.

#include <charconv>
#include <map>

#include "core/base/error.h"
#include "core/formats/onnx/file.h"
#include "core/formats/onnx/wire.h"
#include "core/formats/tflite/file.h"

namespace carina::onnx {
namespace {

std::vector<wire::TensorProto*> ExternalTensorsOf(wire::GraphProto& graph) {
  std::vector<wire::TensorProto*> tensors;
  for (wire::TensorProto& tensor : *graph.mutable_initializer()) tensors.push_back(&tensor);
  for (wire::NodeProto& node : *graph.mutable_node()) {
    for (wire::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) tensors.push_back(attribute.mutable_t());
    }
  }
  std::erase_if(tensors, [](const auto* tensor) { return tensor->data_location() != wire::TensorProto::EXTERNAL; });
  return tensors;
}

ByteView ExternalDataOf(const wire::TensorProto& tensor, const DataFileReader& read) {
  std::map<std::string, std::string> keys;
  for (const wire::StringStringEntryProto& entry : tensor.external_data()) keys[entry.key()] = entry.value();
  const auto number = [&](const std::string& key, size_t otherwise) {
    if (!keys.contains(key)) return otherwise;
    const std::string& text = keys[key];
    size_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size())
      throw InputError("the {} of its external data, '{}', is not a number of bytes", key, text);
    return value;
  };
  if (keys["location"].empty()) throw InputError("its external data has no location");
  const ByteView file = read(keys["location"]);
  const size_t offset = number("offset", 0), length = number("length", file.size() - offset);
  if (offset > file.size() || length > file.size() - offset) {
    throw InputError("its data ends beyond the {} bytes of '{}', which is truncated or belongs to another model",
                     file.size(), keys["location"]);
  }
  return file.subspan(offset, length);
}

}  // namespace

std::optional<std::string> WithExternalDataInside(ByteView file, const DataFileReader& read) {
  wire::ModelProto model = Parse(file);
  const std::vector<wire::TensorProto*> tensors = ExternalTensorsOf(*model.mutable_graph());
  if (tensors.empty()) return std::nullopt;
  const auto data_of = [&](const wire::TensorProto& tensor) {
    try {
      return ExternalDataOf(tensor, read);
    } catch (const InputError& error) {
      throw InputError("tensor '{}': {}", tensor.name(), error.what());
    }
  };
  // Many tensors can name the same bytes, so the size is found before anything is copied.
  int64_t size_bytes = std::ssize(file);
  for (const wire::TensorProto* tensor : tensors) {
    size_bytes += std::ssize(data_of(*tensor));
    if (size_bytes > tflite::kMaxFileBytes)
      throw InputError("the model is too large: with its external data it must be smaller than 2 GiB");
  }
  for (wire::TensorProto* tensor : tensors) {
    const ByteView data = data_of(*tensor);
    tensor->set_raw_data(std::string(data.begin(), data.end()));
    tensor->clear_external_data();
    tensor->clear_data_location();
  }
  return model.SerializeAsString();
}

}  // namespace carina::onnx
