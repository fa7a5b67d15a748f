#include "core/layers/program/sharing.h"

#include <map>
#include <string_view>
#include <unordered_map>

namespace carina::npu {

void ShareEqualWeights(Program& program) {
  std::unordered_map<std::string_view, Tensor> by_contents;
  // Saves hashing the same bytes again. The first of each pair keeps them from being freed and their address reused.
  std::map<std::pair<const uint8_t*, size_t>, std::pair<Tensor, Tensor>> by_address;
  for (Step& step : program.steps) {
    auto* layer = std::get_if<Layer>(&step);
    if (layer == nullptr || !layer->weights) continue;
    Tensor& weights = layer->weights->tensor;
    const ByteView bytes = weights.bytes();
    const auto [known, is_new] = by_address.try_emplace({bytes.data(), bytes.size()});
    if (is_new) {
      const std::string_view contents(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      known->second = {weights, by_contents.try_emplace(contents, weights).first->second};
    }
    weights = known->second.second.As(weights.type());
  }
}

}  // namespace carina::npu
