#include "core/check/verify/weight_audit.h"

#include <algorithm>
#include <string_view>

namespace carina::verify {
namespace {

size_t HashOf(std::span<const int16_t> channel) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(channel.data()), channel.size_bytes()});
}

}  // namespace

WeightAudit::WeightAudit(const Graph& source) {
  for (const Operation& operation : source.operations) {
    const auto* conv = std::get_if<Conv>(&operation.op);
    if (conv == nullptr || !source[conv->weights].constant || operation.origin.empty()) continue;
    const Tensor& tensor = *source[conv->weights].constant;
    const bool is_signed = IsSigned(tensor.type().element);
    std::vector<int16_t>& weights = filters_.emplace_back(Filter{operation.origin.front()}).weights;
    weights.resize(tensor.bytes().size());
    std::ranges::transform(tensor.bytes(), weights.begin(), [&](uint8_t byte) {
      return static_cast<int16_t>((is_signed ? static_cast<int8_t>(byte) : byte) - conv->weight_zero_point);
    });
    const size_t length = weights.size() / tensor.type().shape[0];
    for (size_t start = 0; start < weights.size(); start += length) {
      channels_.emplace(HashOf(std::span(weights).subspan(start, length)), Channel{filters_.size() - 1, start});
    }
  }
}

void WeightAudit::Check(const sim::WeightShape& shape, std::span<const int16_t> weights) {
  if (weights.empty() || damaged_ || !seen_.insert(weights.data()).second) return;
  // Zeros agree by chance.
  const int64_t few = std::ranges::count_if(weights, [](int16_t weight) { return weight != 0; }) / 50;
  const size_t length = weights.size() / shape.outputs;
  std::optional<int> suspect;
  // The first or the last channel, whichever is whole, shows where in a filter these channels belong.
  for (const size_t anchor : {size_t{0}, weights.size() - length}) {
    for (auto [entry, end] = channels_.equal_range(HashOf(weights.subspan(anchor, length))); entry != end; ++entry) {
      const auto& [source_operator, original] = filters_[entry->second.filter];
      const size_t start = entry->second.start;
      if (start < anchor || start - anchor + weights.size() > original.size()) continue;
      int64_t changed = 0;
      for (size_t i = 0; i < weights.size() && changed <= few; ++i)
        changed += weights[i] != original[start - anchor + i] ? 1 : 0;
      if (changed == 0) return;
      if (changed <= std::min<int64_t>(few, 8)) suspect = source_operator;
    }
  }
  damaged_ = suspect;
}

}  // namespace carina::verify
