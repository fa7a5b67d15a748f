#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "core/hardware/command/command.h"

namespace carina {

// The hardware never compares addresses: its two queues run side by side until the stream says to wait. This follows
// what may still be in flight, and derives every wait from the bytes that commands really touch.
class Hazards {
 public:
  Hazards(const Accelerator& accelerator, int max_blockdep) : accelerator_(accelerator), max_blockdep_(max_blockdep) {}

  struct Precautions {
    std::vector<Wait> waits;
    int blockdep = 0;
  };

  // What must come before a command, which is then taken as issued. It must outlive this object.
  Precautions Issue(const Kernel& kernel);
  Precautions Issue(const Dma& dma);

 private:
  bool Conflict(const Kernel& kernel, const Dma& dma) const;

  const Accelerator& accelerator_;
  int max_blockdep_;
  std::deque<const Kernel*> kernels_;
  std::deque<const Dma*> dmas_;
  bool used_table_ = false;  // The latest kernel did.
};

// How many blocks of `previous` may still be unwritten when `next` starts to read; at most `limit`.
int LargestBlockdep(const Kernel* previous, const Kernel& next, const Accelerator& accelerator, int limit);

}  // namespace carina
