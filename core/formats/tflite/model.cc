#include "core/formats/tflite/model.h"

#include <flatbuffers/flexbuffers.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace carina::tflite {
namespace {

struct TypeFacts {
  std::string_view name;
  int bits;
};

TypeFacts FactsOf(ElementType type) {
  static constexpr TypeFacts kTypes[] = {
      {"float32", 32}, {"float16", 16},      {"int32", 32},     {"uint8", 8},      {"int64", 64},
      {"string", 0},   {"bool", 8},          {"int16", 16},     {"complex64", 64}, {"int8", 8},
      {"float64", 64}, {"complex128", 128},  {"uint64", 64},    {"resource", 32},  {"variant", 0},
      {"uint32", 32},  {"uint16", 16},       {"int4", 4},       {"bfloat16", 16},  {"int2", 2},
      {"uint4", 4},    {"float8_e4m3fn", 8}, {"float8_e5m2", 8}};
  const auto index = static_cast<uint8_t>(type);
  return index < std::size(kTypes) ? kTypes[index] : TypeFacts{"", 0};
}

}  // namespace

std::string_view NameOf(ElementType type) { return FactsOf(type).name; }

int BitsOf(ElementType type) { return FactsOf(type).bits; }

int64_t Tensor::elements() const { return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies()); }

bool Tensor::has_open_shape() const { return std::ranges::count(shape_signature, -1) != 0; }

std::optional<int64_t> Operator::CustomInt(const char* key) const {
  // A copy has the alignment that the reader needs.
  const Bytes map(custom_options.begin(), custom_options.end());
  // Without this list of what it has seen, the verifier can take exponential time.
  Bytes seen;
  if (!flexbuffers::VerifyBuffer(map.data(), map.size(), &seen)) return std::nullopt;
  const flexbuffers::Reference value = flexbuffers::GetRoot(map).AsMap()[key];
  return value.IsIntOrUint() ? std::optional(value.AsInt64()) : std::nullopt;
}

std::vector<int> Operator::Callees() const {
  std::vector<int> callees;
  for (const auto& [field, value] : options.fields) {
    const bool names_subgraph = field == "subgraph" || field.ends_with("subgraph_index");
    if (names_subgraph) callees.push_back(static_cast<int>(options.Int(field)));
  }
  for (const int64_t branch : options.Get<std::vector<int64_t>>("branch_subgraph_indices")) {
    callees.push_back(static_cast<int>(branch));
  }
  return callees;
}

std::string ShapeText(const std::vector<int64_t>& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

}  // namespace carina::tflite
