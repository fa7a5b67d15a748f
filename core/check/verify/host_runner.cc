#include "core/check/verify/host_runner.h"

#include <algorithm>

#include "core/frontend/tflite/float_kernels.h"
#include "core/frontend/tflite/float_rows.h"
#include "core/frontend/tflite/node.h"
#include "core/frontend/tflite/operator_alone.h"

namespace carina {
namespace {

constexpr int64_t kMaxLoopIterations = 1'000'000;

bool IsTrue(std::span<const Tensor> condition) {
  if (condition.empty() || condition[0].bytes().size() != 1) throw InputError("a condition is not one boolean");
  return condition[0].bytes()[0] != 0;
}

int64_t HandleOf(std::span<const Tensor> operands, size_t count) {
  if (operands.size() != count || operands[0].bytes().size() != 4) throw InputError("a variable's handle is missing");
  return Load<int32_t>(operands[0].bytes().data());
}

// Checks what a subgraph or a kernel has been given against the type that the file declares.
Tensor AsDeclared(const Tensor& tensor, const DeclaredTensor& declared) {
  const TensorType type = GraphTypeOf(declared);
  if (std::ssize(tensor.bytes()) != type.size_bytes()) {
    throw InputError("tensor '{}' is {}, but gets {} bytes", declared.name, ToString(type), tensor.bytes().size());
  }
  return tensor.As(type);
}

// A tensor may refer to the bytes of an operand, which the caller need not keep.
Tensor CopyOf(const Tensor& tensor) { return {tensor.type(), Bytes(tensor.bytes().begin(), tensor.bytes().end())}; }

}  // namespace

std::vector<Tensor> HostRunner::Run(int subgraph, std::span<const Tensor> inputs) {
  if (!graphs_.contains(subgraph)) graphs_[subgraph] = source_.Import(subgraph).graph;
  const Module::Function& declared = source_.function(subgraph);
  if (inputs.size() != declared.inputs.size()) {
    throw InputError("subgraph {} has {} inputs, but gets {}", subgraph, declared.inputs.size(), inputs.size());
  }
  for (size_t k = 0; k < inputs.size(); ++k)
    AssignIfVariable(subgraph, declared.inputs[k], AsDeclared(inputs[k], declared.tensors[declared.inputs[k]]));
  const Graph& graph = graphs_[subgraph];
  std::vector<Tensor> outputs = RunGraph(subgraph, graph, inputs);
  // A variable, or an empty tensor that nothing writes, is no output of the graph.
  for (int k = 0; source_.has_cpu() && k < std::ssize(declared.outputs); ++k) {
    if (std::ranges::none_of(graph.outputs, [&](const auto& port) { return port.tensor == declared.outputs[k]; }))
      outputs.insert(outputs.begin() + k, VariableOf(subgraph, declared.outputs[k]));
    if (declared.tensors[declared.outputs[k]].is_variable) outputs[k] = VariableOf(subgraph, declared.outputs[k]);
  }
  return outputs;
}

const Tensor& HostRunner::VariableOf(int subgraph, int tensor) {
  return variables_.try_emplace({subgraph, tensor}, InitialContents(source_.function(subgraph).tensors.at(tensor)))
      .first->second;
}

void HostRunner::AssignIfVariable(int subgraph, int tensor, const Tensor& contents) {
  const DeclaredTensor& declared = source_.function(subgraph).tensors.at(tensor);
  if (declared.is_variable) variables_[{subgraph, tensor}] = CopyOf(AsDeclared(contents, declared));
}

std::vector<Tensor> HostRunner::RunGraph(int subgraph, const Graph& graph, std::span<const Tensor> inputs) {
  std::vector<Tensor> before;
  for (const Variable& variable : graph.variables) before.push_back(VariableOf(subgraph, variable.tensor));
  Interpretation run = Interpret(graph, inputs, before, KernelFor(subgraph));
  for (size_t k = 0; k < before.size(); ++k) variables_[{subgraph, graph.variables[k].tensor}] = run.variables[k];
  for (Tensor& output : run.outputs) output = CopyOf(output);
  return run.outputs;
}

HostKernel HostRunner::KernelFor(int subgraph) {
  return [this, subgraph](const Host& host, std::span<const Tensor> operands) {
    std::map<int, Tensor> inputs;
    for (size_t k = 0; k < operands.size(); ++k) inputs[host.inputs[k].tensor] = operands[k];
    const std::vector<Tensor> results = RunOperator(subgraph, host.source_operator, inputs);
    // A variable is no value of the graph.
    const Module::Function& graph = source_.function(subgraph);
    std::vector<Tensor> values;
    for (size_t k = 0; k < results.size(); ++k) {
      if (!graph.tensors[graph.operators[host.source_operator].outputs[k]].is_variable) values.push_back(results[k]);
    }
    return values;
  };
}

std::vector<Tensor> HostRunner::RunOperator(int subgraph, int op, const std::map<int, Tensor>& inputs) {
  const Module::Function& graph = source_.function(subgraph);
  const Module::Operator& kept = graph.operators.at(op);
  std::vector<Tensor> operands(kept.inputs.size());
  for (size_t k = 0; k < operands.size(); ++k) {
    if (kept.inputs[k] == tflite::kOmitted) continue;
    const DeclaredTensor& declared = graph.tensors[kept.inputs[k]];
    if (declared.is_constant()) operands[k] = ContentsOf(declared);
    if (inputs.contains(kept.inputs[k])) operands[k] = AsDeclared(inputs.at(kept.inputs[k]), declared);
    if (declared.is_variable && !declared.is_constant()) operands[k] = VariableOf(subgraph, kept.inputs[k]);
  }
  std::optional<std::vector<Tensor>> results = RunControl(kept, operands);
  if (!results) results = RunCpuForm(subgraph, op, operands);
  if (results->size() != kept.outputs.size()) {
    throw InputError("operator {} {} has {} outputs, but gives {}", op, kept.type, kept.outputs.size(),
                     results->size());
  }
  for (size_t k = 0; k < results->size(); ++k) {
    (*results)[k] = AsDeclared((*results)[k], graph.tensors[kept.outputs[k]]);
    AssignIfVariable(subgraph, kept.outputs[k], (*results)[k]);
  }
  return *results;
}

std::vector<Tensor> HostRunner::RunCpuForm(int subgraph, int op, std::span<const Tensor> operands) {
  const Module::Function& whole = source_.function(subgraph);
  CARINA_CHECK(whole.operators[op].cpu_form != nullptr, "operator {} cannot run on the CPU", op);
  const tflite::Operator& kept = *whole.operators[op].cpu_form;
  if (std::optional<std::vector<Tensor>> results = RunOnResources(kept, operands)) return std::move(*results);
  if (std::optional<Tensor> result = RunFloatKernel(whole.tensors, kept, operands)) return {std::move(*result)};
  if (std::optional<Tensor> result = RunFloatRowKernel(whole.tensors, kept, operands)) return {std::move(*result)};
  const Graph graph = ImportAlone(whole.tensors, kept, operands);
  for (const Operation& operation : graph.operations) {
    if (const auto* host = std::get_if<Host>(&operation.op)) {
      if (stand_in_) return stand_in_(subgraph, op, operands);
      const OperatorNote note = source_.Describe(subgraph, op);
      throw InputError("operator {} {} runs on the CPU, and there is no kernel for it here: {}", note.index, note.type,
                       host->reason);
    }
  }
  return RunGraph(subgraph, graph, {});
}

std::vector<Tensor> HostRunner::Call(int64_t subgraph, std::span<const Tensor> inputs) {
  return call_ ? call_(static_cast<int>(subgraph), inputs) : Run(static_cast<int>(subgraph), inputs);
}

std::optional<std::vector<Tensor>> HostRunner::RunControl(const Module::Operator& op, std::vector<Tensor> operands) {
  if (op.choice) {
    const int branch = IsTrue(operands) ? op.choice->if_true : op.choice->if_false;
    return Call(branch, std::span(operands).subspan(1));
  }
  if (op.loop) {
    const int64_t before = iterations_;
    while (IsTrue(Call(op.loop->condition, operands))) {
      if (++iterations_ - before > kMaxLoopIterations) {
        throw InputError("a WHILE loop has not ended after {} iterations, with those of the loops in it",
                         kMaxLoopIterations);
      }
      operands = Call(op.loop->body, operands);
    }
    return operands;
  }
  return std::nullopt;
}

std::optional<std::vector<Tensor>> HostRunner::RunOnResources(const tflite::Operator& op,
                                                              std::span<const Tensor> operands) {
  const tflite::Options& options = op.options;
  if (op.type == "CALL_ONCE" && options.table == "CallOnceOptions") {
    if (called_once_.insert(options.Int("init_subgraph_index")).second) Call(options.Int("init_subgraph_index"), {});
    return std::vector<Tensor>();
  }
  if (op.type == "VAR_HANDLE") {
    const std::string name = options.Get<std::string>("container") + '\0' + options.Get<std::string>("shared_name");
    const int64_t handle = handles_.try_emplace(name, handles_.size()).first->second;
    return std::vector{Tensor::FromValues({DataType::kInt32, {}}, {&handle, 1})};
  }
  if (op.type == "ASSIGN_VARIABLE") {
    const int64_t handle = HandleOf(operands, 2);
    resources_[handle] = CopyOf(operands[1]);
    return std::vector<Tensor>();
  }
  if (op.type == "READ_VARIABLE") {
    if (!resources_.contains(HandleOf(operands, 1))) throw InputError("a variable is read before it is assigned");
    return std::vector{resources_[HandleOf(operands, 1)]};
  }
  return std::nullopt;
}

}  // namespace carina
