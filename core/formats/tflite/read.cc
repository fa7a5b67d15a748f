#include <schema_generated.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/formats/tflite/file.h"
#include "core/formats/tflite/newer_tables.h"
#include "core/formats/tflite/wire.h"

namespace carina::tflite {
namespace {

template <typename T>
using Tables = flatbuffers::Vector<flatbuffers::Offset<T>>;

class Reader {
 public:
  Reader(ByteView file, int64_t max_operators)
      : file_(file), root_(*wire::GetModel(file.data())), max_operators_(max_operators), newer_tables_(file) {}

  Model ReadModel() {
    if (root_.version() != 3) throw InputError("the TFLite schema version is {}; only 3 is known", root_.version());
    int64_t operators = 0;
    for (const wire::SubGraph* subgraph : Each(root_.subgraphs())) operators += Size(subgraph->operators());
    if (operators > max_operators_) {
      throw InputError("the model has {} operators, which exceeds the limit of {}", operators, max_operators_);
    }
    Model model{.description = Text(root_.description())};
    for (const wire::Metadata* entry : Each(root_.metadata())) {
      const std::string name = Text(entry->name());
      if (name == "COMPRESSION_METADATA") {
        throw InputError("the model has compressed tensors; compile the model from which it was compressed");
      }
      model.metadata.push_back({name, Buffer(entry->buffer(), "metadata", name)});
    }
    for (const wire::SubGraph* subgraph : Each(root_.subgraphs())) model.subgraphs.push_back(ReadSubgraph(*subgraph));
    for (const wire::SignatureDef* signature : Each(root_.signature_defs())) {
      model.signatures.push_back({Text(signature->signature_key()), static_cast<int>(signature->subgraph_index()),
                                  ReadEntries(signature->inputs()), ReadEntries(signature->outputs())});
    }
    return model;
  }

 private:
  template <typename T>
  static uint32_t Size(const flatbuffers::Vector<T>* vector) {
    return vector == nullptr ? 0 : vector->size();
  }

  // Tables may share their vectors, so a small file could otherwise unfold into any amount of memory.
  void Spend(size_t items) {
    copied_ += items;
    if (copied_ > 2 * file_.size() + (1U << 20)) throw InputError("the TFLite file is malformed: its tables overlap");
  }

  template <typename T>
  std::vector<const T*> Each(const Tables<T>* tables) {
    Spend(Size(tables));
    return tables == nullptr ? std::vector<const T*>() : std::vector<const T*>(tables->begin(), tables->end());
  }

  template <typename To, typename From>
  std::vector<To> Copy(const flatbuffers::Vector<From>* vector) {
    Spend(Size(vector));
    std::vector<To> values(Size(vector));
    for (size_t i = 0; i < values.size(); ++i) values[i] = Load<From>(vector->Data() + i * sizeof(From));
    return values;
  }

  std::string Text(const flatbuffers::String* text) {
    Spend(Size(text));
    return flatbuffers::GetString(text);
  }

  // Bytes that lie in the flatbuffer, or with an offset above 1 after it.
  ByteView Data(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset, uint64_t size) const {
    if (offset <= 1) return inside == nullptr ? ByteView() : ByteView(inside->data(), inside->size());
    if (offset > file_.size() || size > file_.size() - offset) {
      throw InputError("the TFLite file is truncated: it has {} bytes, and a buffer of {} starts at {}", file_.size(),
                       size, offset);
    }
    return file_.subspan(offset, size);
  }

  ByteView Buffer(uint32_t index, std::string_view kind, std::string_view user) const {
    if (index == 0 && Size(root_.buffers()) == 0) return {};
    if (index >= Size(root_.buffers())) {
      throw InputError("{} '{}' uses buffer {}, but there are {} buffers", kind, user, index, Size(root_.buffers()));
    }
    const wire::Buffer& buffer = *root_.buffers()->Get(index);
    return Data(buffer.data(), buffer.offset(), buffer.size());
  }

  std::vector<int32_t> ReadIndices(wire::SparseIndexVector type, const void* table) {
    if (table == nullptr) return {};
    switch (type) {
      case wire::SparseIndexVector::Int32Vector:
        return Copy<int32_t>(static_cast<const wire::Int32Vector*>(table)->values());
      case wire::SparseIndexVector::Uint16Vector:
        return Copy<int32_t>(static_cast<const wire::Uint16Vector*>(table)->values());
      case wire::SparseIndexVector::Uint8Vector:
        return Copy<int32_t>(static_cast<const wire::Uint8Vector*>(table)->values());
      default:
        return {};
    }
  }

  Sparsity ReadSparsity(const wire::SparsityParameters& from) {
    Sparsity sparsity{Copy<int32_t>(from.traversal_order()), Copy<int32_t>(from.block_map()), {}};
    for (const wire::DimensionMetadata* level : Each(from.dim_metadata())) {
      sparsity.levels.push_back({level->format() != wire::DimensionType::DENSE, level->dense_size(),
                                 ReadIndices(level->array_segments_type(), level->array_segments()),
                                 ReadIndices(level->array_indices_type(), level->array_indices())});
    }
    return sparsity;
  }

  Tensor ReadTensor(const wire::Tensor& from) {
    Tensor tensor{.name = Text(from.name()),
                  .type = static_cast<ElementType>(from.type()),
                  .shape = Copy<int64_t>(from.shape()),
                  .shape_signature = Copy<int64_t>(from.shape_signature()),
                  .is_variable = from.is_variable(),
                  .has_rank = from.has_rank()};
    tensor.data = Buffer(from.buffer(), "tensor", tensor.name);
    // Some converters mark an open axis in the shape itself.
    if (!tensor.is_constant() && std::ranges::count(tensor.shape, -1) != 0) {
      tensor.shape_signature = tensor.shape;
      std::ranges::replace(tensor.shape, -1, 1);
    }
    if (from.external_buffer() != 0) {
      throw InputError("tensor '{}' keeps its data in another file; convert the model into one file", tensor.name);
    }
    if (Size(from.variant_tensors()) != 0) {
      throw InputError("tensor '{}' is a list of tensors, which TFLite Micro cannot hold; convert with static shapes",
                       tensor.name);
    }
    if (const wire::QuantizationParameters* parameters = from.quantization()) {
      if (parameters->details_type() != wire::QuantizationDetails::NONE) {
        throw InputError("tensor '{}' has blockwise or custom quantisation; use one scale for each tensor or channel",
                         tensor.name);
      }
      Quantization& to = tensor.quantization;
      to = {Copy<float>(parameters->scale()), Copy<int64_t>(parameters->zero_point()),
            parameters->quantized_dimension()};
      to.zero_points.resize(to.scales.size(), to.zero_points.size() == 1 ? to.zero_points[0] : 0);
    }
    if (from.sparsity() != nullptr) tensor.sparsity = ReadSparsity(*from.sparsity());
    return tensor;
  }

  Options OptionsOf(const wire::Operator& from) {
    const auto second = static_cast<uint8_t>(from.builtin_options_2_type());
    const OptionsTag tag{second != 0, second != 0 ? second : static_cast<uint8_t>(from.builtin_options_type())};
    const void* table = tag.second_union ? from.builtin_options_2() : from.builtin_options();
    Options options = ReadOptions(tag, table);
    options.newer = newer_tables_.Read(tag, table);
    if (options.newer) Spend(options.newer->vtable.size() + options.newer->fields.size());
    return options;
  }

  Operator ReadOperator(const wire::Operator& from, size_t index) {
    if (from.opcode_index() >= Size(root_.operator_codes())) {
      throw InputError("operator {} uses operator code {}, but there are {} codes", index, from.opcode_index(),
                       Size(root_.operator_codes()));
    }
    const wire::OperatorCode& code = *root_.operator_codes()->Get(from.opcode_index());
    Operator op{.type = OperatorTypeOf(
                    std::max<int32_t>(code.deprecated_builtin_code(), static_cast<int>(code.builtin_code()))),
                .inputs = Copy<int>(from.inputs()),
                .outputs = Copy<int>(from.outputs()),
                .options = OptionsOf(from),
                .version = code.version(),
                .custom_code = Text(code.custom_code()),
                .custom_options =
                    Data(from.custom_options(), from.large_custom_options_offset(), from.large_custom_options_size()),
                .intermediates = Copy<int>(from.intermediates()),
                .mutating_variable_inputs = Copy<uint8_t>(from.mutating_variable_inputs())};
    Spend(op.custom_options.size());
    for (const auto& [name, value] : op.options.fields) {
      if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) Spend(list->size());
      if (const auto* text = std::get_if<std::string>(&value)) Spend(text->size());
    }
    return op;
  }

  Subgraph ReadSubgraph(const wire::SubGraph& from) {
    Subgraph subgraph{
        .name = Text(from.name()), .inputs = Copy<int>(from.inputs()), .outputs = Copy<int>(from.outputs())};
    subgraph.tensors.reserve(Size(from.tensors()));
    for (const wire::Tensor* tensor : Each(from.tensors())) subgraph.tensors.push_back(ReadTensor(*tensor));
    for (const wire::Operator* op : Each(from.operators())) {
      subgraph.operators.push_back(ReadOperator(*op, subgraph.operators.size()));
    }
    return subgraph;
  }

  std::vector<Signature::Entry> ReadEntries(const Tables<wire::TensorMap>* from) {
    std::vector<Signature::Entry> entries;
    for (const wire::TensorMap* entry : Each(from)) {
      entries.push_back({Text(entry->name()), static_cast<int>(entry->tensor_index())});
    }
    return entries;
  }

  ByteView file_;
  const wire::Model& root_;
  int64_t max_operators_;
  NewerTableReader newer_tables_;
  size_t copied_ = 0;
};

}  // namespace

bool IsTflite(ByteView file) { return file.size() >= 8 && wire::ModelBufferHasIdentifier(file.data()); }

Model Read(ByteView file, int64_t max_operators) {
  if (!IsTflite(file)) throw InputError("this is not a TFLite file");
  if (std::ssize(file) > kMaxFileBytes) throw InputError("the file is too large: {} bytes exceed 2 GiB", file.size());
  constexpr uint32_t kMaxNesting = 64, kMaxTables = 4'000'000;
  flatbuffers::Verifier verifier(file.data(), file.size(), kMaxNesting, kMaxTables);
  if (!wire::VerifyModelBuffer(verifier)) {
    throw InputError("the TFLite file is truncated or damaged ({} bytes); fetch or copy it again, in binary mode",
                     file.size());
  }
  Model model = Reader(file, max_operators).ReadModel();
  Validate(model);
  return model;
}

}  // namespace carina::tflite
