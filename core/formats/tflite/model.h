#pragma once

// A TFLite model as plain values. Tensors and operators refer to each other by index within their subgraph.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/bytes.h"

namespace carina::tflite {

// The file's TensorType. Values without a name here occur too.
enum class ElementType : int8_t {
  kFloat32 = 0,
  kInt32 = 2,
  kUint8 = 3,
  kInt64 = 4,
  kString = 5,
  kBool = 6,
  kInt16 = 7,
  kInt8 = 9,
  kResource = 13,
  kVariant = 14,
  kUint32 = 15,
  kUint16 = 16,
  kInt4 = 17,
};

// As in "int8". Empty for a type that the schema lacks.
std::string_view NameOf(ElementType type);
// 0 for strings and variants, whose size is not fixed.
int BitsOf(ElementType type);

// real = scale * (stored - zero point). There are as many zero points as scales, and none if it is not quantised.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int axis = 0;  // Along which several scales run. It means nothing at rank 1.

  bool operator==(const Quantization&) const = default;
};

// How one level of a sparse tensor is stored.
struct SparseLevel {
  bool compressed = false;
  int32_t dense_size = 0;
  std::vector<int32_t> segments, indices;
};

struct Sparsity {
  std::vector<int32_t> traversal_order, block_map;
  std::vector<SparseLevel> levels;  // Empty for a dense tensor.
};

struct Tensor {
  std::string name;
  ElementType type = ElementType::kInt8;
  std::vector<int64_t> shape;
  Quantization quantization;
  ByteView data;                         // Of a constant; borrowed.
  std::vector<int64_t> shape_signature;  // -1 on dynamic axes, or empty.
  bool is_variable = false, has_rank = false;
  Sparsity sparsity;

  bool is_constant() const { return !data.empty(); }
  // Whether `shape` is only a placeholder on some axis.
  bool has_open_shape() const;
  bool is_sparse() const { return !sparsity.levels.empty(); }
  bool is_quantized() const { return !quantization.scales.empty(); }
  // The first scale and zero point, or 0.
  float scale() const { return is_quantized() ? quantization.scales[0] : 0; }
  int64_t zero_point() const { return is_quantized() ? quantization.zero_points[0] : 0; }
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const;
  int64_t size_bytes() const { return (elements() * BitsOf(type) + 7) / 8; }
};

// An operator has two unions of options, since the first has run out of tags.
struct OptionsTag {
  bool second_union = false;
  uint8_t value = 0;  // 0 for no options.

  bool operator==(const OptionsTag&) const = default;
};

// A table of options that schema.fbs lacks, or that has fields which it lacks, as the bytes that the file had.
struct NewerTable {
  OptionsTag tag;
  Bytes vtable;
  Bytes fields;             // With the vectors and strings that they may point to.
  size_t misalignment = 0;  // The address of the first of those, modulo 8.

  bool operator==(const NewerTable&) const = default;
};

// An operator's builtin options, under the names that schema.fbs gives them. Enums and flags are integers. A field
// that is left out is written as its default; without a table, every field reads as 0, as it does in TFLite.
struct Options {
  using Field = std::variant<int64_t, double, std::vector<int64_t>, std::string>;

  std::string table;  // As in "Conv2DOptions", or empty.
  std::map<std::string, Field, std::less<>> fields;
  std::optional<NewerTable> newer;  // If present, it is written in place of the fields.

  template <typename T>
  T Get(std::string_view name) const {
    const auto found = fields.find(name);
    const T* value = found == fields.end() ? nullptr : std::get_if<T>(&found->second);
    return value != nullptr ? *value : T{};
  }
  int64_t Int(std::string_view name) const { return Get<int64_t>(name); }
  bool Flag(std::string_view name) const { return Int(name) != 0; }
  float Float(std::string_view name) const { return static_cast<float>(Get<double>(name)); }

  bool operator==(const Options&) const = default;
};

// The values of the options "padding" and "fused_activation_function".
enum Padding : uint8_t { kSame, kValid };
enum Activation : uint8_t { kNoActivation, kRelu, kReluN1To1, kRelu6, kTanhActivation };

inline constexpr int kOmitted = -1;  // In place of an optional input.
inline constexpr std::string_view kNpuOperator = "ethos-u";
inline constexpr std::string_view kDetectionOperator = "TFLite_Detection_PostProcess";
inline constexpr std::string_view kNewerOperator = "BUILTIN_";
inline constexpr std::string_view kMemoryPlan = "OfflineMemoryAllocation";  // The name of a metadata entry.

struct Operator {
  std::string type;  // As in "CONV_2D" or "CUSTOM". A code that the schema lacks is kNewerOperator and its number.
  std::vector<int> inputs, outputs;
  Options options;
  int version = 1;
  std::string custom_code;
  ByteView custom_options;  // Borrowed.
  std::vector<int> intermediates;
  std::vector<uint8_t> mutating_variable_inputs;

  // The custom code if there is one, else the type.
  const std::string& name() const { return type == "CUSTOM" && !custom_code.empty() ? custom_code : type; }
  bool runs_on_npu() const { return type == "CUSTOM" && custom_code == kNpuOperator; }
  // Whether its code or its options are newer than schema.fbs, so that nothing says what it does.
  bool is_newer() const { return options.newer || type.starts_with(kNewerOperator); }
  // The subgraphs that it calls.
  std::vector<int> Callees() const;
  // An integer in the custom options, if those are a FlexBuffer map that has it.
  std::optional<int64_t> CustomInt(const char* key) const;
};

struct Subgraph {
  std::string name;
  std::vector<Tensor> tensors;
  std::vector<int> inputs, outputs;
  std::vector<Operator> operators;  // In the order in which they run.
};

struct Metadata {
  std::string name;
  ByteView data;  // Borrowed.
};

struct Signature {
  struct Entry {
    std::string name;
    int tensor = 0;
  };
  std::string key;
  int subgraph = 0;
  std::vector<Entry> inputs, outputs;
};

struct Model {
  std::string description;
  std::vector<Subgraph> subgraphs;  // The first is the entry.
  std::vector<Metadata> metadata;
  std::vector<Signature> signatures;
};

// The types of all builtin operators.
std::vector<std::string> OperatorTypes();

// As in "[1,8,8,3]".
std::string ShapeText(const std::vector<int64_t>& shape);

}  // namespace carina::tflite
