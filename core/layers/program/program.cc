#include "core/layers/program/program.h"

namespace carina::npu {

std::vector<BufferId> ReadsOf(const Step& step) {
  if (const auto* call = std::get_if<HostCall>(&step)) return call->reads;
  std::vector<BufferId> reads;
  std::get<Layer>(step).ForEachRead([&](const Stage&, const Input& input) { reads.push_back(input.map.buffer); });
  return reads;
}

std::vector<BufferId> WritesOf(const Step& step) {
  if (const auto* call = std::get_if<HostCall>(&step)) return call->writes;
  return {std::get<Layer>(step).output.buffer};
}

}  // namespace carina::npu
