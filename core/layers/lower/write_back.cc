#include "core/layers/lower/write_back.h"

#include <algorithm>
#include <ranges>

#include "core/graph/ir/builder.h"
#include "core/layers/lower/history.h"

namespace carina {
namespace {

// A copy in the midst of other work stalls it for some hundred cycles, which freeing so few bytes is not worth.
constexpr int64_t kSmallBytes = 64;

// Some elements of a dense view, as one row.
View RunOf(const View& view, int64_t first, int64_t count) {
  return view.Reshaped({view.type.elements()}).value().Sliced({{first}, {1}}, {count});
}

// Each value's last reader, if those of its reshapes count too.
std::vector<int64_t> ThroughReshapes(const Graph& graph, std::vector<int64_t> last_readers) {
  for (const Operation& operation : std::views::reverse(graph.operations)) {
    const auto* reshape = std::get_if<Reshape>(&operation.op);
    if (reshape == nullptr) continue;
    int64_t& last = last_readers[static_cast<size_t>(reshape->input)];
    last = std::max(last, last_readers[static_cast<size_t>(operation.results[0])]);
  }
  return last_readers;
}

}  // namespace

WriteBack::WriteBack(const Graph& graph, Emitter& emitter, Values& values)
    : graph_(graph), emitter_(emitter), values_(values), last_reader_(graph.values.size(), -1) {
  for (int64_t index = 0; index < std::ssize(graph.operations); ++index) {
    ForEachOperand(graph.operations[index].op,
                   [&](ValueId operand) { last_reader_[static_cast<size_t>(operand)] = index; });
  }
  const std::vector<int64_t> last_uses = ThroughReshapes(graph, last_reader_);
  for (const Variable& variable : graph.variables) {
    const std::optional<OpId> producer = graph[variable.after].producer;
    const int64_t made = producer ? static_cast<int64_t>(*producer) : -1;
    const bool is_small = graph[variable.after].type.size_bytes() <= kSmallBytes;
    // The new contents take memory until their last reader anyway, and by then a copy need not wait for them.
    const int64_t last_use = std::max(made, last_uses[static_cast<size_t>(BeforeReshapes(graph, variable.after))]);
    const int64_t due = is_small ? std::ssize(graph.operations) - 1 : last_use;
    pending_[values.port(variable.tensor).buffer] = {&variable, due};
    agenda_.emplace(due, values.port(variable.tensor).buffer);
    by_new_contents_.emplace(variable.after, &variable);
  }
}

void WriteBack::Begin() {
  for (const Variable& variable : graph_.variables) Note(variable.before);
  WriteThoseDue(-1);
}

void WriteBack::After(OpId operation) {
  if (pending_.empty()) return;
  for (const ValueId result : graph_[operation].results) Note(result);
  WriteThoseDue(static_cast<int64_t>(operation));
}

// TFLite Micro takes the NPU's memory as free after its last operator, and may then put a kernel's buffers over the
// variables. So the NPU has the last word, if only to read a byte.
void WriteBack::End() {
  const npu::Program& program = emitter_.program();
  if (graph_.variables.empty() || program.steps.empty() || program.layer(std::ssize(program.steps) - 1) != nullptr)
    return;
  const View element = RunOf(values_.port(graph_.variables.front().tensor), 0, 1);
  emitter_.set_origin({});
  values_.MoveTo(element, emitter_.NewBuffer(element.type));
}

// A value that lies in a variable's buffer holds that variable back. If it is some variable's new contents, it would do
// so until that one is written, so it is copied out at once.
void WriteBack::Note(ValueId value) {
  const auto holder = pending_.find(values_.view(value).buffer);
  if (holder == pending_.end()) return;
  if (const int64_t reader = last_reader_[static_cast<size_t>(value)]; reader > holder->second.due)
    agenda_.emplace(holder->second.due = reader, holder->first);
  for (auto [entry, end] = by_new_contents_.equal_range(value); entry != end; ++entry) {
    const View& place = values_.port(entry->second->tensor);
    if (values_.view(value).HasSamePlaceAs(place) || IsShift(values_.view(value), place)) continue;
    values_.Read(value, [&](const View& view) { return !pending_.contains(view.buffer); });
  }
}

bool WriteBack::IsShift(const View& from, const View& to) const {
  return from.buffer == to.buffer && from.IsDense() && PaysToShift(to.type.size_bytes(), from.offset);
}

void WriteBack::WriteThoseDue(int64_t operation) {
  while (!agenda_.empty() && agenda_.begin()->first <= operation) {
    const auto entry = pending_.find(agenda_.extract(agenda_.begin()).mapped());
    if (entry == pending_.end() || entry->second.due > operation) continue;
    Write(*entry->second.variable);
    pending_.erase(entry);
  }
}

void WriteBack::Write(const Variable& variable) {
  const std::optional<OpId> producer = graph_[variable.after].producer;
  emitter_.set_origin(producer ? graph_[*producer].origin : Origin{});
  const View from = values_.view(variable.after), to = values_.port(variable.tensor);
  if (!IsShift(from, to)) return values_.MoveTo(from, to);
  const int64_t step = from.offset / from.element_bytes(), elements = to.type.elements();
  for (int64_t first = 0; first < elements; first += step) {
    const int64_t count = std::min(step, elements - first);
    values_.MoveTo(RunOf(from, first, count), RunOf(to, first, count));
  }
}

}  // namespace carina
