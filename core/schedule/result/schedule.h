#pragma once

// Every decision about time and place, kept beside the program that it is for. Nothing is left to choose: the words of
// the command streams follow from a schedule, and so does its price.

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <string>
#include <vector>

#include "core/hardware/assemble/stream.h"
#include "core/schedule/result/storage.h"

namespace carina {

// Some rows of a step's result.
struct Stripe {
  int64_t step = 0;
  Range rows;

  bool operator==(const Stripe&) const = default;
};

// One step alone, or a cascade: consecutive steps that take turns, each making a stripe.
struct Group {
  Range steps;
  std::vector<Stripe> stripes;  // In order. A step on the CPU has none, nor has a transfer that was dropped.

  bool operator==(const Group&) const = default;
};

// The places in region 0 of what a kernel reads for a range of output channels. The streams of a kind are adjacent.
struct SliceConstants {
  Range channels;
  boost::container::static_vector<Span, 4> weights;
  boost::container::static_vector<Span, 2> scales;
};

struct LayerConstants {
  boost::container::small_vector<SliceConstants, 1> slices;
  boost::container::static_vector<Span, 4> tables;  // For each stage; an empty span where there is none.
};

// Consecutive steps on the NPU, which become one command stream.
struct Run {
  // A part of SRAM that holds constants for some steps.
  struct Room {
    Range bytes, steps;
  };
  Range steps;
  std::vector<Command> commands;  // Kernels and transfers with all their addresses, in the order of issue.
  std::vector<Room> rooms;
};

struct Schedule {
  std::vector<Storage> storage;           // By buffer.
  std::vector<LayerConstants> constants;  // By step.
  std::vector<Group> groups;
  std::vector<Run> runs;
  Region sram = Region::kArena;  // Region::kFast with dedicated SRAM.
  int64_t arena_bytes = 0, fast_bytes = 0, constant_bytes = 0;

  int64_t sram_bytes() const { return sram == Region::kFast ? fast_bytes : arena_bytes; }
};

// Whether a buffer is a copy for staging that the schedule does without: it stands for its port.
bool IsUnstaged(const npu::Program& program, const std::vector<Storage>& storage, npu::BufferId id);
// Whether a step is the transfer of such a copy, and so does nothing.
bool IsDropped(const npu::Program& program, const std::vector<Storage>& storage, int64_t step);

struct Price {
  int64_t cycles = 0;
  int64_t sram_bytes = 0, arena_bytes = 0;
  int64_t flash_bytes = 0;  // Constants and command streams.
  bool fits_driver = true;  // No stream is longer than the driver takes.

  bool operator==(const Price&) const = default;
};

// Exact: it assembles the streams and times them, as the report does.
Price PriceOf(const Schedule& schedule, const Machine& machine);

std::string ToString(const Schedule& schedule);

// Plays the commands through. Throws InternalError unless each stays inside its memory, each finds the rows, weights
// and tables that it reads, and together they make every step's result. Shares no code with the search.
void Verify(const Schedule& schedule, const npu::Program& program);

}  // namespace carina
