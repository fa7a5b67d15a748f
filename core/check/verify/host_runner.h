#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/frontend/source.h"
#include "core/graph/ir/interpreter.h"

namespace carina {

// Runs a model on the host, as the reference for its compiled form. It has every operator that can be imported,
// control flow, resource variables, conversions, and the elementwise and data-moving float operators. Any other
// goes to the stand-in, or throws an InputError that names it. Variables keep their contents from one call to the next.
// Not thread-safe.
class HostRunner {
 public:
  using SubgraphCall = std::function<std::vector<Tensor>(int subgraph, std::span<const Tensor> inputs)>;
  // Gives the results of an operator that has no kernel here.
  using StandIn = std::function<std::vector<Tensor>(int subgraph, int op, std::span<const Tensor> operands)>;

  // `source` must outlive the runner. Control flow runs its subgraphs through `call`, or else through Run().
  explicit HostRunner(const Source& source, SubgraphCall call = {}) : source_(source), call_(std::move(call)) {}

  void set_stand_in(StandIn stand_in) { stand_in_ = std::move(stand_in); }

  // The outputs of a subgraph, by import and interpretation.
  std::vector<Tensor> Run(int subgraph, std::span<const Tensor> inputs);

  // The outputs of one operator. `inputs` has, by tensor index, those of its inputs that are no constants or variables.
  std::vector<Tensor> RunOperator(int subgraph, int op, const std::map<int, Tensor>& inputs);

  // RunOperator() for Interpret().
  HostKernel KernelFor(int subgraph);

  // The present contents of a variable that the CPU keeps.
  const Tensor& VariableOf(int subgraph, int tensor);
  // A variable can also be an input of its subgraph or the result of an operator. Other tensors are ignored.
  void AssignIfVariable(int subgraph, int tensor, const Tensor& contents);

 private:
  std::vector<Tensor> Call(int64_t subgraph, std::span<const Tensor> inputs);
  std::vector<Tensor> RunGraph(int subgraph, const Graph& graph, std::span<const Tensor> inputs);
  std::vector<Tensor> RunCpuForm(int subgraph, int op, std::span<const Tensor> operands);
  std::optional<std::vector<Tensor>> RunControl(const Module::Operator& op, std::vector<Tensor> operands);
  std::optional<std::vector<Tensor>> RunOnResources(const tflite::Operator& op, std::span<const Tensor> operands);

  const Source& source_;
  SubgraphCall call_;
  StandIn stand_in_;
  std::map<int, Graph> graphs_;
  std::map<std::pair<int, int>, Tensor> variables_;  // By subgraph and tensor.
  std::map<std::string, int64_t> handles_;
  std::map<int64_t, Tensor> resources_;
  std::set<int64_t> called_once_;
  int64_t iterations_ = 0;  // Of all loops so far.
};

}  // namespace carina
