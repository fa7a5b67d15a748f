#include "core/formats/tflite/model.h"

#include <flatbuffers/flexbuffers.h>

namespace carina::tflite {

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

}  // namespace carina::tflite
