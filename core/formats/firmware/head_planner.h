#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace carina {

// A tensor or a kernel's working buffer in the head of TFLite Micro's arena, where buffers share bytes.
struct HeadBuffer {
  int64_t size_bytes = 0;
  std::optional<int64_t> offset;          // From the file's memory plan.
  int64_t first_step = 0, last_step = 0;  // It is live in both.
};

// The size of the head, once the buffers without an offset are placed as TFLite Micro places them: the largest first,
// and of equals the last, each in the lowest gap that is free for its lifetime.
int64_t HeadBytes(std::vector<HeadBuffer> buffers);

}  // namespace carina
