#pragma once

#include <cstdint>
#include <vector>

#include "core/base/bytes.h"
#include "core/formats/formats.h"
#include "core/hardware/target/accelerator.h"

namespace carina::verify {

// A command stream as the NPU's driver takes it out of its envelope.
struct Payload {
  PayloadFormat format = PayloadFormat::kCop1;
  const Accelerator* accelerator = nullptr;
  bool separate_io_regions = false;
  std::vector<uint32_t> words;
  int64_t size_bytes = 0;  // With the envelope.
  uint32_t id_word = 0;    // Holds the version of the architecture.
};

// Throws sim::Fault where the driver would refuse the payload, or read beyond it.
Payload ParsePayload(ByteView bytes);

}  // namespace carina::verify
