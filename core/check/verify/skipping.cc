#include "core/check/verify/skipping.h"

#include <algorithm>

#include "core/check/verify/compare.h"

namespace carina::verify {

std::vector<Tensor> RepeatCall(const Source& source, std::vector<SkippedCall>& calls, const Module::Function& compiled,
                               int op, std::span<const Tensor> operands) {
  const Module::Operator& kept = compiled.operators[op];
  const auto first_different = [&](const SkippedCall& call) {
    size_t k = 0;
    while (k < operands.size() &&
           (call.operands[k].empty() || std::ranges::equal(call.operands[k], operands[k].bytes())))
      ++k;
    return k;
  };
  // Of the calls of the same kind, equal operands count the most, and then the name of the result.
  auto best = calls.end();
  int best_score = -1;
  for (auto call = calls.begin(); call != calls.end() && best_score < 3; ++call) {
    const Module::Function& function = source.function(call->subgraph);
    const Module::Operator& original = function.operators[call->op];
    const auto same_size = [&](const Tensor& result, int tensor) {
      return result.type().size_bytes() == GraphTypeOf(compiled.tensors[tensor]).size_bytes();
    };
    if (original.type != kept.type || call->operands.size() != operands.size() ||
        !std::ranges::equal(call->results, kept.outputs, same_size))
      continue;
    const bool same_name =
        kept.outputs.empty() || function.tensors[original.outputs[0]].name == compiled.tensors[kept.outputs[0]].name;
    const int score = (first_different(*call) == operands.size() ? 2 : 0) + (same_name ? 1 : 0);
    if (score <= best_score) continue;
    best = call;
    best_score = score;
  }
  if (best == calls.end()) throw OperandsDiffer("its operator {} {} has no counterpart in the model", op, kept.type);
  if (const size_t k = first_different(*best); k < operands.size()) {
    throw OperandsDiffer("input {} of {} {}", k, OperatorText(source, best->subgraph, best->op),
                         Difference(operands[k].type(), best->operands[k], operands[k].bytes()));
  }
  std::vector<Tensor> results = std::move(best->results);
  calls.erase(best);
  return results;
}

std::string OperatorText(const Source& source, int subgraph, int op) {
  const OperatorNote note = source.Describe(subgraph, op);
  return fmt::format("operator {}{} {} '{}'", note.index, subgraph > 0 ? fmt::format(" of subgraph {}", subgraph) : "",
                     note.type, note.name);
}

}  // namespace carina::verify
