#include "core/graph/passes/edges.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/graph/ir/builder.h"
#include "core/graph/passes/passes.h"

namespace carina {
namespace {

class EdgeConverter {
 public:
  EdgeConverter(Graph& graph, const std::function<bool(const Host&)>& ignores_layout)
      : graph_(graph), builder_(graph), ignores_layout_(ignores_layout) {}

  void ConvertInput(Port port) {
    for (std::vector<Port*> users = UsersOf(port.tensor); !users.empty(); users = UsersOf(port.tensor)) {
      const Operation* call = users.size() == 1 && ReaderCount(port.value) == 1 ? CallOf(users[0]) : nullptr;
      if (call == nullptr) Refuse("input");
      Retype(port);
      port = {call->result(), std::get<Host>(call->op).result_tensors[0]};
    }
    const TensorType nhwc = graph_[port.value].type;
    Retype(port);
    const size_t earlier = graph_.operations.size();
    const ValueId converted = builder_.Add(Transpose{port.value, {0, 2, 3, 1}}, nhwc);
    for (size_t k = 0; k < earlier; ++k) {
      ForEachOperand(graph_.operations[k].op,
                     [&](ValueId& operand) { operand = operand == port.value ? converted : operand; });
    }
    for (Port& output : graph_.outputs) output.value = output.value == port.value ? converted : output.value;
    for (Variable& variable : graph_.variables)
      variable.after = variable.after == port.value ? converted : variable.after;
  }

  void ConvertOutput(Port port) {
    if (std::ranges::count(changed_, port.tensor) > 0) return;
    const auto listings = std::ranges::count(graph_.outputs, port.tensor, &Port::tensor);
    if (std::ssize(UsersOf(port.tensor)) != listings) Refuse("output");
    for (const Operation* call = WriterOf(port); call != nullptr; call = WriterOf(port)) {
      const Host& host = std::get<Host>(call->op);
      if (!IgnoresLayout(*call) || ReaderCount(port.value) > (std::ranges::count(graph_.outputs, port) > 0 ? 0 : 1) ||
          UsersOf(host.inputs[0].tensor).size() > 1)
        Refuse("output");
      Retype(port);
      port = host.inputs[0];
    }
    if (std::ranges::count(graph_.inputs, port.tensor, &Port::tensor) > 0) Refuse("output");
    changed_.push_back(port.tensor);
    const ValueId converted = builder_.Transposed(port.value, {0, 3, 1, 2});
    for (Port* user : UsersOf(port.tensor)) user->value = converted;
  }

  const std::vector<int>& changed() const { return changed_; }

 private:
  [[noreturn]] static void Refuse(std::string_view edge) {
    throw InputError("an {} cannot be NCHW, since the CPU or the application also uses that tensor as NHWC", edge);
  }

  void Retype(const Port& port) {
    Shape& shape = graph_[port.value].type.shape;
    shape = {shape[0], shape[3], shape[1], shape[2]};
    changed_.push_back(port.tensor);
  }

  bool IgnoresLayout(const Operation& call) const {
    const Host& host = std::get<Host>(call.op);
    return host.inputs.size() == 1 && call.results.size() == 1 && graph_[call.result()].type.rank() == 4 &&
           ignores_layout_(host);
  }

  // The ports through which the CPU or the application reads a tensor.
  std::vector<Port*> UsersOf(int tensor) {
    std::vector<Port*> users;
    const auto add = [&](std::vector<Port>& ports) {
      for (Port& port : ports) {
        if (port.tensor == tensor) users.push_back(&port);
      }
    };
    add(graph_.outputs);
    for (Operation& operation : graph_.operations) {
      if (auto* host = std::get_if<Host>(&operation.op)) add(host->inputs);
    }
    return users;
  }

  int64_t ReaderCount(ValueId value) const {
    const auto reads = [&](const Operation& operation) {
      return std::ranges::count(OperandsOf(operation.op), value) > 0;
    };
    return std::ranges::count_if(graph_.operations, reads) +
           std::ranges::count(graph_.variables, value, &Variable::after);
  }

  // The CPU operator that ignores layout and has this as its input, if any.
  const Operation* CallOf(const Port* input) const {
    const auto call = std::ranges::find_if(graph_.operations, [&](const Operation& operation) {
      const auto* host = std::get_if<Host>(&operation.op);
      return host != nullptr && host->inputs.data() == input && IgnoresLayout(operation);
    });
    return call == graph_.operations.end() ? nullptr : &*call;
  }

  // The CPU operator that writes the port's tensor, if any.
  const Operation* WriterOf(const Port& port) const {
    const std::optional<OpId> producer = graph_[port.value].producer;
    const Host* host = producer ? std::get_if<Host>(&graph_[*producer].op) : nullptr;
    return host != nullptr && std::ranges::count(host->result_tensors, port.tensor) > 0 ? &graph_[*producer] : nullptr;
  }

  Graph& graph_;
  GraphBuilder builder_;
  const std::function<bool(const Host&)>& ignores_layout_;
  std::vector<int> changed_;
};

}  // namespace

std::vector<int> UseNchwAtEdges(Graph& graph, bool inputs, bool outputs,
                                const std::function<bool(const Host&)>& ignores_layout) {
  EdgeConverter converter(graph, ignores_layout);
  for (const Port& input : inputs ? graph.inputs : std::vector<Port>()) {
    if (graph[input.value].type.rank() == 4) converter.ConvertInput(input);
  }
  for (size_t k = 0; outputs && k < graph.outputs.size(); ++k) {
    if (graph[graph.outputs[k].value].type.rank() == 4) converter.ConvertOutput(graph.outputs[k]);
  }
  // The transposes were appended, so put them in their places.
  OrderOperations(graph);
  return converter.changed();
}

}  // namespace carina
