#pragma once

#include <span>

#include "core/base/error.h"
#include "core/driver/middle.h"
#include "core/schedule/result/schedule.h"

namespace carina {

// No schedule fits the SRAM budget. The message says what would.
class OverBudget : public Error {
 public:
  using Error::Error;
};

struct BuiltSubgraph {
  Schedule schedule;
  std::vector<Stream> streams;  // One for each run.
  int64_t arena_offset = 0;     // Where its part of the arena begins.
  // For each step, and for the end, how many layers the report has before it. A dropped transfer has none.
  std::vector<int> layers_before;
};

struct BuiltModel {
  std::vector<BuiltSubgraph> subgraphs;
  Bytes constants;
  std::vector<FrontPoint> front;
  int64_t arena_bytes = 0, sram_bytes = 0;
};

// From layers to command streams, which refer to the programs. Adds to those the copies that ports need.
//
// Any subgraph may run while another's tensors are live, so each has a part of the arena to itself, the entry's first.
BuiltModel Build(const Source& source, std::span<LoweredSubgraph> lowered, const CompileOptions& options,
                 Executor& executor, PassRunner& runner);

}  // namespace carina
