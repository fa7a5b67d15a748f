#pragma once

// The NPU's two weight decoders. Both throw InputError on a stream that breaks the format.

#include <cstdint>
#include <vector>

#include "core/base/bytes.h"

namespace carina::sim {

// Also throws once the stream has yielded more than `max_count` weights.
std::vector<int16_t> DecodeStandardStream(ByteView stream, size_t max_count);

struct FastStream {
  std::vector<int16_t> weights;  // With whatever the filler at the end stands for.
  int entry_bits = 0;
};
FastStream DecodeFastStream(ByteView stream);

}  // namespace carina::sim
