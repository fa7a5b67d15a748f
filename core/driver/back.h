#pragma once

#include "core/base/error.h"
#include "core/driver/middle.h"
#include "core/emit/artifact/compiled_model.h"
#include "core/emit/codegen/generate.h"

namespace carina {

// No schedule fits the SRAM budget. The message says what would.
class OverBudget : public Error {
 public:
  using Error::Error;
};

struct BuiltSubgraph {
  Schedule schedule;
  std::vector<FrontPoint> front;
  PlacedConstants constants;
  std::vector<Run> runs;
  int64_t arena_bytes = 0, fast_bytes = 0;  // With the weights that are brought there.
};

struct Backend {
  const Source& source;
  const CompileOptions& options;
  Executor& executor;
  PassRunner& runner;
  ConstantPool& pool;

  // From layers to command streams, which refer to `program`. `taken_bytes` of the SRAM budget are not available.
  BuiltSubgraph Build(const npu::Program& program, int subgraph, int64_t taken_bytes) const;
};

// What the file writers need, for a subgraph whose part of the arena begins at `arena_offset`.
CompiledSubgraph Package(const LoweredSubgraph& lowered, const BuiltSubgraph& built, int64_t arena_offset);

}  // namespace carina
