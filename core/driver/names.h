#pragma once

#include <string>
#include <vector>

#include "core/frontend/source.h"
#include "core/layers/program/program.h"

namespace carina {

// What the user knows a program's steps and buffers by.
class Names {
 public:
  Names(const Source& source, int subgraph, const npu::Program& program);

  // The source operator that the step is reported under. A copy at the model's edge has none, and has the index -1.
  OperatorNote OfStep(int64_t step) const;
  // Of an operator of the module.
  int NumberOf(int op) const { return source_.Describe(subgraph_, op).index; }
  std::string OfBuffer(npu::BufferId id) const;

 private:
  const Source& source_;
  int subgraph_;
  const npu::Program& program_;
  std::vector<int64_t> last_writer_;
};

}  // namespace carina
