#pragma once

#include "core/schedule/path.h"

namespace carina {

// Turns a path into stripes, offsets and tilings. Its SRAM may come out larger than the path reckoned, and than
// `sram_limit`, where the allocator leaves gaps. Tensors that the CPU sees get `tensor_alignment`.
Schedule Realise(const Path& path, const Usage& usage, const Tiler& tiler, int64_t sram_limit,
                 int64_t tensor_alignment);

}  // namespace carina
