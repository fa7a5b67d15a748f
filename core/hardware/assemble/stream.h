#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "core/hardware/timing/timeline.h"

namespace carina {

struct Command {
  std::variant<Kernel, Dma> work;
  Cost cost;
  int64_t step = 0;      // Of the program, for which it works.
  bool is_load = false;  // It brings weights or a table ahead of that step.
  Range rows;            // Of that step's result, if this is no load.
};

struct Stream {
  struct Entry {
    Timeline::Interval time;
    int64_t word = 0;  // The index of the word that starts it.
  };
  std::vector<uint32_t> words;
  std::vector<Entry> entries;  // One for each command.
  double cycles = 0;
};

// Derives the waits and block dependencies, writes the words, and times the result.
Stream Assemble(std::span<const Command> commands, const Machine& machine);

}  // namespace carina
