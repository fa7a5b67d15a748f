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
#include "core/base/declared_tensor.h"

namespace carina::tflite {

// A file says of a tensor just what the compiler does.
using Tensor = DeclaredTensor;
using ElementType = carina::ElementType;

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

// How the user knows an operator, which may have come from another format or have moved in its subgraph.
struct Label {
  int number = 0;
  std::string type, name;  // The name is that of its first result.
};

struct Operator {
  std::string type;  // As in "CONV_2D" or "CUSTOM". A code that the schema lacks is kNewerOperator and its number.
  std::vector<int> inputs, outputs;
  Options options;
  int version = 1;
  std::string custom_code;
  ByteView custom_options;  // Borrowed.
  std::vector<int> intermediates;
  std::vector<uint8_t> mutating_variable_inputs;
  std::optional<Label> label;  // No file holds it.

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

}  // namespace carina::tflite
