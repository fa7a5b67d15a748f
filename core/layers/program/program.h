#pragma once

// The level below the graph: layers and the calls of CPU operators, in order, and the buffers that they work on.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/hardware/command/command.h"

namespace carina::npu {

// Storage, described as dense NHWC. The schedule may give an internal buffer another layout, or hold only some rows.
struct Buffer {
  enum class Role : uint8_t {
    kInternal,
    kConstant,
    kInput,     // Of the subgraph: live from the start.
    kOutput,    // Live to the end.
    kHost,      // Read or written by a CPU operator, and neither of the above.
    kVariable,  // Always live.
  };
  Role role = Role::kInternal;
  DataType type = DataType::kInt8;
  Hwc shape;
  std::optional<Tensor> constant;
  int tensor = -1;  // The source tensor that it holds for the CPU, if any.
  // The port of which this is a copy that the scheduler may put into SRAM, or do without. See OfferStaging().
  std::optional<BufferId> staged_port;
  // With separate I/O regions a port is not in the arena: it has a place in one of them, or only the CPU uses it.
  std::optional<Span> fixed_place;
  bool is_left_to_runtime = false;

  int64_t pixel_bytes() const { return shape.depth * SizeOf(type); }
  int64_t row_bytes() const { return shape.width * pixel_bytes(); }
  int64_t size_bytes() const { return shape.height * row_bytes(); }
};

struct HostCall {
  int source_operator = 0;
  std::vector<BufferId> reads, writes;
};

using Step = std::variant<Layer, HostCall>;

// One subgraph. Steps are in the order in which they run; several may write parts of one buffer.
struct Program {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<int> output_tensors;
  std::map<int, Bytes> folded_tensors;  // Source tensors that turned out to be constant.

  const Buffer& operator[](BufferId id) const { return buffers[static_cast<size_t>(id)]; }
  // Null for a step on the CPU.
  const Layer* layer(int64_t step) const { return std::get_if<Layer>(&steps[step]); }
};

// With repeats.
std::vector<BufferId> ReadsOf(const Step& step);
std::vector<BufferId> WritesOf(const Step& step);

std::string ToString(const Program& program);

// Throws InternalError unless every map lies inside its buffer, fits the registers, and has been written before it is
// read.
void Verify(const Program& program);

}  // namespace carina::npu
