#pragma once

// What a compiled file asks of the system that runs it.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/check/verify/artifact.h"
#include "core/hardware/target/target.h"

namespace carina::verify {

struct Needs {
  int npu_runs = 0;
  int64_t fast_scratch_bytes = 0;
  int64_t flash_bytes = 0;  // Constants and command streams.
  PayloadFormat payload_format = PayloadFormat::kCop1;
  bool separate_io_regions = false;
};
Needs NeedsOf(const Artifact& artifact);

// A sentence for each reason why a compiled file will not run on a target's NPU and driver, whatever room there is
// for its arena. `fast_bytes` is the size of the dedicated SRAM, if the target has that.
std::vector<std::string> ObstaclesOn(const Artifact& artifact, const Target& target, std::optional<int64_t> fast_bytes);

}  // namespace carina::verify
