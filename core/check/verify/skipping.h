#pragma once

// Getting past a CPU operator that has no kernel here. In the source it gets made-up results. In the compiled file it
// must then be given the same operands, and gets the same results, so each NPU run is checked on its own.

#include <span>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/frontend/source.h"

namespace carina::verify {

struct SkippedCall {
  int subgraph = 0, op = 0;     // In the source.
  std::vector<Bytes> operands;  // Empty for a constant.
  std::vector<Tensor> results;
};

// The compiled file gives such an operator other operands than the source does.
class OperandsDiffer : public Error {
 public:
  using Error::Error;
};

// Takes out of `calls` the one that an operator of the compiled file repeats, and returns its results. The file may run
// its operators in another order. Throws OperandsDiffer.
std::vector<Tensor> RepeatCall(const Source& source, std::vector<SkippedCall>& calls, const Module::Function& compiled,
                               int op, std::span<const Tensor> operands);

// As in "operator 3 CONV_2D 'name'".
std::string OperatorText(const Source& source, int subgraph, int op);

}  // namespace carina::verify
