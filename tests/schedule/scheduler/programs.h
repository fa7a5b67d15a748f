#pragma once

#include <random>
#include <string>

#include "core/schedule/scheduler.h"

namespace carina::test {

// Writes small programs of int8 layers by hand. Each function adds steps and returns the buffer that they write.
class ProgramBuilder {
 public:
  npu::BufferId Input(Hwc shape);
  // A square kernel that keeps the height and the width, or halves them with a stride of 2.
  npu::BufferId Conv(npu::BufferId input, int64_t depth, int64_t kernel = 1, int64_t stride = 1);
  // A 1x1 convolution with the weights and the scales of an earlier one.
  npu::BufferId ConvLike(int64_t step, npu::BufferId input);
  // A 3x3 convolution on each of `items` equal bands of rows, as for a batch.
  npu::BufferId BatchConv(npu::BufferId input, int64_t items, int64_t depth);
  npu::BufferId Add(npu::BufferId a, npu::BufferId b);
  // An operator on the CPU that keeps the shape.
  npu::BufferId Call(npu::BufferId input);

  const Hwc& ShapeOf(npu::BufferId id) const { return program_[id].shape; }
  npu::Program Finish(const std::vector<npu::BufferId>& outputs);

 private:
  npu::BufferId AddBuffer(Hwc shape);
  void Expose(npu::BufferId id, npu::Buffer::Role role);
  npu::Map MapOf(npu::BufferId id) const;

  npu::Program program_;
  std::minstd_rand random_;
  int tensors_ = 0;
};

// Convolutions, sums of earlier results and CPU operators, drawn from the seed.
npu::Program RandomProgram(uint32_t seed);

// A program with all its candidates, for an accelerator in its default system.
class Scheduled {
 public:
  Scheduled(npu::Program program, const std::string& accelerator, const std::string& memory_mode,
            const ScheduleOptions& options = {}, int threads = 1);

  const npu::Program& program() const { return program_; }
  const Scheduler& scheduler() const { return scheduler_; }

  Schedule ScheduleOf(size_t candidate) const;
  Schedule Smallest() const;
  Schedule Fastest(int64_t budget_bytes = INT64_MAX) const;

 private:
  Target target_;
  npu::Program program_;
  Executor executor_;
  ConstantEncoder encoder_;
  Scheduler scheduler_;
};

}  // namespace carina::test
