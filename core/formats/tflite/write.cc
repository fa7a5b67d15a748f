#include <schema_generated.h>

#include <algorithm>
#include <tuple>

#include "core/base/error.h"
#include "core/formats/tflite/file.h"
#include "core/formats/tflite/wire.h"

namespace carina::tflite {
namespace {

using flatbuffers::Offset;

// The NPU's driver refuses command streams and constants at other addresses.
constexpr size_t kBufferAlignment = 16;

class Writer {
 public:
  explicit Writer(const Model& model) : model_(model), out_(EstimateSize(model)) {}

  Bytes Finish() {
    buffers_.push_back(wire::CreateBuffer(out_));
    for (const Subgraph& subgraph : model_.subgraphs) {
      for (const Tensor& tensor : subgraph.tensors) BufferOf(tensor.data);
    }
    const auto metadata = Tables(model_.metadata, [&](const Metadata& entry) {
      const uint32_t buffer = BufferOf(entry.data);
      return wire::CreateMetadata(out_, out_.CreateString(entry.name), buffer);
    });
    const auto subgraphs = Tables(model_.subgraphs, [&](const Subgraph& subgraph) { return WriteSubgraph(subgraph); });
    const auto signatures = Tables(model_.signatures, [&](const Signature& signature) {
      const auto inputs = WriteEntries(signature.inputs), outputs = WriteEntries(signature.outputs);
      return wire::CreateSignatureDef(out_, inputs, outputs, out_.CreateString(signature.key), signature.subgraph);
    });
    const auto codes = out_.CreateVector(codes_);
    const auto buffers = out_.CreateVector(buffers_);
    const auto description = out_.CreateString(model_.description);
    wire::FinishModelBuffer(
        out_, wire::CreateModel(out_, 3, codes, subgraphs, description, buffers, 0, metadata, signatures));
    return {out_.GetBufferPointer(), out_.GetBufferPointer() + out_.GetSize()};
  }

 private:
  static size_t EstimateSize(const Model& model) {
    std::map<const uint8_t*, size_t> sizes;
    size_t total = 4096;
    for (const Subgraph& subgraph : model.subgraphs) {
      for (const Tensor& tensor : subgraph.tensors) {
        sizes[tensor.data.data()] = tensor.data.size();
        total += 256 + tensor.name.size() + 12 * tensor.quantization.scales.size();
      }
      for (const Operator& op : subgraph.operators) total += 256 + 4 * op.inputs.size() + op.custom_options.size();
    }
    for (const Metadata& entry : model.metadata) sizes[entry.data.data()] = entry.data.size();
    for (const auto& [data, size] : sizes) total += size;
    if (total > kMaxFileBytes) throw InputError("the result is too large: a TFLite file must be smaller than 2 GiB");
    return total;
  }

  // Arguments are evaluated in no fixed order, so each part of a table is written in a statement of its own.
  template <typename T, typename WriteOne>
  auto Tables(const std::vector<T>& items, WriteOne write_one)
      -> Offset<flatbuffers::Vector<std::invoke_result_t<WriteOne, const T&>>> {
    std::vector<std::invoke_result_t<WriteOne, const T&>> tables;
    tables.reserve(items.size());
    for (const T& item : items) tables.push_back(write_one(item));
    return out_.CreateVector(tables);
  }

  template <typename T>
  Offset<flatbuffers::Vector<int32_t>> Ints(const std::vector<T>& values) {
    return out_.CreateVector(std::vector<int32_t>(values.begin(), values.end()));
  }

  uint32_t BufferOf(ByteView data) {
    if (data.empty()) return 0;
    const auto [entry, is_new] = buffer_indices_.try_emplace({data.data(), data.size()}, buffers_.size());
    if (is_new) {
      out_.ForceVectorAlignment(data.size(), 1, kBufferAlignment);
      out_.TrackMinAlign(kBufferAlignment);
      buffers_.push_back(wire::CreateBuffer(out_, out_.CreateVector(data.data(), data.size())));
    }
    return entry->second;
  }

  uint32_t CodeOf(const Operator& op) {
    const auto [entry, is_new] = code_indices_.try_emplace({op.type, op.custom_code, op.version}, codes_.size());
    if (is_new) {
      const int32_t code = OperatorCodeOf(op.type);
      codes_.push_back(wire::CreateOperatorCode(out_, static_cast<int8_t>(std::min(code, INT8_MAX)),
                                                op.custom_code.empty() ? 0 : out_.CreateString(op.custom_code),
                                                op.version, static_cast<wire::BuiltinOperator>(code)));
    }
    return entry->second;
  }

  Offset<wire::SparsityParameters> WriteSparsity(const Sparsity& sparsity) {
    const auto levels = Tables(sparsity.levels, [&](const SparseLevel& level) {
      if (!level.compressed) return wire::CreateDimensionMetadata(out_, wire::DimensionType::DENSE, level.dense_size);
      const auto segments = wire::CreateInt32Vector(out_, Ints(level.segments));
      const auto indices = wire::CreateInt32Vector(out_, Ints(level.indices));
      constexpr auto kType = wire::SparseIndexVector::Int32Vector;
      return wire::CreateDimensionMetadata(out_, wire::DimensionType::SPARSE_CSR, level.dense_size, kType,
                                           segments.Union(), kType, indices.Union());
    });
    const auto order = Ints(sparsity.traversal_order), block_map = Ints(sparsity.block_map);
    return wire::CreateSparsityParameters(out_, order, block_map, levels);
  }

  Offset<wire::QuantizationParameters> WriteQuantization(const Quantization& quantization) {
    const auto scales = out_.CreateVector(quantization.scales);
    const auto zero_points = out_.CreateVector(quantization.zero_points);
    return wire::CreateQuantizationParameters(out_, 0, 0, scales, zero_points, wire::QuantizationDetails::NONE, 0,
                                              quantization.axis);
  }

  Offset<wire::Tensor> WriteTensor(const Tensor& tensor) {
    const auto shape = Ints(tensor.shape);
    const auto name = out_.CreateString(tensor.name);
    const auto quantization = tensor.is_quantized() ? WriteQuantization(tensor.quantization) : 0;
    const auto sparsity = tensor.is_sparse() ? WriteSparsity(tensor.sparsity) : 0;
    const auto signature = tensor.shape_signature.empty() ? 0 : Ints(tensor.shape_signature);
    return wire::CreateTensor(out_, shape, static_cast<wire::TensorType>(tensor.type), BufferOf(tensor.data), name,
                              quantization, tensor.is_variable, sparsity, signature, tensor.has_rank);
  }

  Offset<wire::Operator> WriteOperator(const Operator& op) {
    const uint32_t code = CodeOf(op);
    const auto inputs = Ints(op.inputs), outputs = Ints(op.outputs);
    const auto intermediates = op.intermediates.empty() ? 0 : Ints(op.intermediates);
    const auto mutating = op.mutating_variable_inputs.empty() ? 0 : out_.CreateVector(op.mutating_variable_inputs);
    const auto custom =
        op.custom_options.empty() ? 0 : out_.CreateVector(op.custom_options.data(), op.custom_options.size());
    const WrittenOptions options = WriteOptions(out_, op.options);
    wire::OperatorBuilder table(out_);
    table.add_opcode_index(code);
    table.add_inputs(inputs);
    table.add_outputs(outputs);
    table.add_intermediates(intermediates);
    table.add_mutating_variable_inputs(mutating);
    table.add_custom_options(custom);
    if (options.tag.second_union) {
      table.add_builtin_options_2_type(static_cast<wire::BuiltinOptions2>(options.tag.value));
      table.add_builtin_options_2(options.table);
    } else {
      table.add_builtin_options_type(static_cast<wire::BuiltinOptions>(options.tag.value));
      table.add_builtin_options(options.table);
    }
    return table.Finish();
  }

  Offset<wire::SubGraph> WriteSubgraph(const Subgraph& subgraph) {
    const auto tensors = Tables(subgraph.tensors, [&](const Tensor& tensor) { return WriteTensor(tensor); });
    const auto operators = Tables(subgraph.operators, [&](const Operator& op) { return WriteOperator(op); });
    const auto inputs = Ints(subgraph.inputs), outputs = Ints(subgraph.outputs);
    return wire::CreateSubGraph(out_, tensors, inputs, outputs, operators, out_.CreateString(subgraph.name));
  }

  Offset<flatbuffers::Vector<Offset<wire::TensorMap>>> WriteEntries(const std::vector<Signature::Entry>& entries) {
    return Tables(entries, [&](const Signature::Entry& entry) {
      return wire::CreateTensorMap(out_, out_.CreateString(entry.name), entry.tensor);
    });
  }

  const Model& model_;
  flatbuffers::FlatBufferBuilder out_;
  std::vector<Offset<wire::Buffer>> buffers_;
  std::map<std::pair<const uint8_t*, size_t>, uint32_t> buffer_indices_;
  std::vector<Offset<wire::OperatorCode>> codes_;
  std::map<std::tuple<std::string, std::string, int>, uint32_t> code_indices_;
};

}  // namespace

Bytes Write(const Model& model) { return Writer(model).Finish(); }

}  // namespace carina::tflite
