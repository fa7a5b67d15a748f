#include "core/layers/lower/values.h"

#include <algorithm>
#include <numeric>

#include "core/base/overloaded.h"
#include "core/graph/ir/builder.h"
#include "core/layers/lower/history.h"
#include "core/layers/lower/mac_copies.h"
#include "core/layers/lower/pointwise.h"

namespace carina {

Values::Values(const Graph& graph, Emitter& emitter)
    : graph_(graph),
      emitter_(emitter),
      views_(graph.values.size()),
      homes_(graph.values.size()),
      uses_(graph.values.size()) {
  using enum npu::Buffer::Role;
  for (const Operation& operation : graph.operations) {
    ForEachOperand(operation.op, [this](ValueId operand) { ++uses_[Index(operand)]; });
  }
  for (const Port& output : graph.outputs) ++uses_[Index(output.value)];
  for (const Variable& variable : graph.variables) ++uses_[Index(variable.after)];

  for (const Port& input : graph.inputs) AddPort(input, kInput);
  for (const Variable& variable : graph.variables) AddVariable(variable);
  for (const Port& output : graph.outputs) AddPort(output, kOutput);
  for (const Operation& operation : graph.operations) {
    const auto* host = std::get_if<Host>(&operation.op);
    if (host == nullptr) continue;
    for (const Port& input : host->inputs) AddPort(input, kHost);
    for (size_t k = 0; k < operation.results.size(); ++k)
      AddPort({operation.results[k], host->result_tensors[k]}, kHost);
  }
  std::for_each(graph.operations.rbegin(), graph.operations.rend(),
                [this](const Operation& operation) { PassWishBack(operation); });
}

const View& Values::view(ValueId value) {
  std::optional<View>& view = views_[Index(value)];
  if (!view) view = emitter_.NewConstant(graph_[value].constant.value());
  return *view;
}

void Values::MoveTo(const View& from, const View& to) {
  if (!from.HasSamePlaceAs(to)) EmitCopy(emitter_, from, to);
}

void Values::Derive(ValueId value, ValueId input, View view) {
  // A slice of a dense tensor is easier to read than a transpose, so the first operator that broke the order answers.
  const auto earlier = movers_.find(input);
  const bool was_moved = earlier != movers_.end() && !this->view(input).IsDense();
  const bool only_reshapes = std::holds_alternative<Reshape>(graph_[graph_[value].producer.value()].op);
  const bool inherits = was_moved && (only_reshapes || !this->view(input).IsPlain());
  if (!view.IsDense()) movers_[value] = inherits ? earlier->second : emitter_.origin();
  Define(value, std::move(view));
}

Origin Values::CauseOfCopy(ValueId value) {
  const auto mover = movers_.find(value);
  return mover != movers_.end() && !view(value).IsDense() ? mover->second : emitter_.origin();
}

void Values::MoveFor(const Origin& cause, const View& from, const View& to) {
  const Origin reader = emitter_.origin();
  emitter_.set_origin(cause);
  MoveTo(from, to);
  emitter_.set_origin(reader);
}

void Values::AddPort(const Port& port, npu::Buffer::Role role) {
  if (!ports_.contains(port.tensor))
    ports_[port.tensor] = emitter_.NewBuffer(graph_[port.value].type, role, port.tensor);
  if (!home(port.value)) homes_[Index(port.value)] = ports_[port.tensor];
}

void Values::AddVariable(const Variable& variable) {
  const ValueId held = JoinedHistory(graph_, variable).value_or(variable.before);
  const View buffer = emitter_.NewBuffer(graph_[held].type, npu::Buffer::Role::kVariable, variable.tensor);
  ports_[variable.tensor] = View::Dense(buffer.buffer, graph_[variable.before].type);
  homes_[Index(held)] = buffer;
}

void Values::Wish(ValueId value, const std::optional<View>& home) {
  // An awkward place is fine for a value that goes nowhere else, but other readers would pay for it.
  if (home && !homes_[Index(value)] && (uses_[Index(value)] == 1 || home->IsPlain())) homes_[Index(value)] = home;
}

void Values::StackIfThin(const Join& join, ValueId result) {
  const TensorType& type = graph_[result].type;
  const std::optional<int> axis =
      AxisToStack(join, graph_[join.pieces.front().value].type.shape, home(result).value_or(View::Dense({}, type)));
  if (!axis) return;
  TensorType stacked = type;
  std::rotate(stacked.shape.begin(), stacked.shape.begin() + *axis, stacked.shape.begin() + *axis + 1);
  std::vector<int> order(type.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + 1, order.begin() + *axis + 1);
  homes_[Index(result)] = emitter_.NewBuffer(stacked).Transposed(order);
}

void Values::PassWishBack(const Operation& operation) {
  if (std::holds_alternative<Host>(operation.op)) return;
  std::optional<View>& home = homes_[Index(operation.result())];
  const auto type = [this](ValueId value) -> const TensorType& { return graph_[value].type; };
  // What is assembled from parts needs its place before they are made.
  const auto assembled = [&]() -> const View& {
    if (!home) home = emitter_.NewBuffer(type(operation.result()));
    return *home;
  };
  std::visit(Overloaded{
                 [&](const Join& join) {
                   if (emitter_.prices() != nullptr) StackIfThin(join, operation.result());
                   for (const Join::Piece& piece : join.pieces)
                     Wish(piece.value, assembled().Sliced(piece.at, type(piece.value).shape));
                 },
                 [&](const Pad& pad) {
                   Wish(pad.input,
                        assembled().Sliced({pad.before, UnitLattice(pad.before.size()).step}, type(pad.input).shape));
                 },
                 [&](const Reshape& reshape) {
                   if (home) Wish(reshape.input, home->As(type(reshape.input)));
                 },
                 [&](const Transpose& transpose) {
                   std::vector<int> inverse(transpose.order.size());
                   for (int axis = 0; axis < std::ssize(inverse); ++axis) inverse[transpose.order[axis]] = axis;
                   if (home) Wish(transpose.input, home->Transposed(inverse));
                 },
                 [&](const Slice& slice) {  // A reversal is its own inverse.
                   const bool reverses =
                       type(slice.input) == type(operation.result()) && std::ranges::count(slice.at.step, 0) == 0;
                   if (home && reverses) Wish(slice.input, home->Sliced(slice.at, home->shape()));
                 },
                 [](const auto&) {},
             },
             operation.op);
}

}  // namespace carina
