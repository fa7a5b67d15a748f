#include "core/passes/rewriter.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

namespace carina {
namespace {

constexpr int kMaxSweeps = 200;
// Larger constants are told apart by their address alone, which spares reading them.
constexpr size_t kMaxComparedBytes = 2048;

size_t IndexOf(ValueId value) { return static_cast<size_t>(value); }

template <typename Visit>
void ForEachResultUse(Graph& graph, Visit visit) {
  for (Port& output : graph.outputs) visit(output.value);
  for (Variable& variable : graph.variables) visit(variable.after);
}

int RemoveDead(Graph& graph) {
  std::vector<bool> is_used(graph.values.size());
  ForEachResultUse(graph, [&](ValueId value) { is_used[IndexOf(value)] = true; });
  const auto is_dead = [&](const Operation& operation) {
    const auto* host = std::get_if<Host>(&operation.op);
    return (host == nullptr || !host->has_effects) &&
           std::ranges::none_of(operation.results, [&](ValueId value) { return is_used[IndexOf(value)]; });
  };
  for (const Operation& operation : std::views::reverse(graph.operations)) {
    if (is_dead(operation)) continue;
    for (const ValueId operand : OperandsOf(operation.op)) is_used[IndexOf(operand)] = true;
  }
  const auto removed = static_cast<int>(std::erase_if(graph.operations, is_dead));
  for (size_t index = 0; index < graph.operations.size(); ++index) {
    for (const ValueId result : graph.operations[index].results) graph[result].producer = static_cast<OpId>(index);
  }
  return removed;
}

}  // namespace

// Takes the operations out of the graph, and puts each back or lets a rule replace it.
class Sweep {
 public:
  Sweep(Graph& graph, const Accelerator& accelerator, std::span<const Rule> rules, RewriteResult& result)
      : graph_(graph),
        rewriter_(graph, accelerator),
        rules_(rules),
        result_(result),
        replacements_(graph.values.size()) {}

  // Returns whether anything changed.
  bool Run() {
    for (Operation& operation : std::exchange(graph_.operations, {})) {
      for (ValueId* operand : MutableOperandsOf(operation.op)) *operand = Current(*operand);
      if (std::holds_alternative<Host>(operation.op) || !(Rewrite(operation) || Reuse(operation)))
        Keep(std::move(operation));
    }
    ForEachResultUse(graph_, [this](ValueId& value) { value = Current(value); });
    return changed_;
  }

 private:
  // Equal constants become one value, so that the operations on them can be seen to be equal.
  ValueId Current(ValueId value) {
    std::optional<ValueId>& replacement = replacements_[IndexOf(value)];
    if (const std::optional<Tensor>& constant = graph_[value].constant; constant && !replacement) {
      const ByteView bytes = constant->bytes();
      const size_t key =
          bytes.size() > kMaxComparedBytes
              ? std::hash<const void*>()(bytes.data())
              : std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
      for (auto [same, end] = constants_.equal_range(key); same != end && !replacement; ++same) {
        const Tensor& other = graph_[same->second].constant.value();
        if (other.type() == constant->type() &&
            (other.bytes().data() == bytes.data() || std::ranges::equal(other.bytes(), bytes)))
          replacement = same->second;
      }
      if (!replacement) replacement = constants_.emplace(key, value)->second;
    }
    return replacement.value_or(value);
  }

  bool Rewrite(const Operation& operation) {
    try {
      return std::ranges::any_of(rules_, [&](const Rule& rule) {
        if (rewriter_.current_origin_ != operation.origin)
          rewriter_.set_origin(rewriter_.current_origin_ = operation.origin);
        const size_t values_before = graph_.values.size();
        const std::optional<ValueId> value = rule.rewrite(rewriter_, operation);
        if (!value) return false;
        CARINA_CHECK(graph_[*value].type == graph_[operation.result()].type, "{} turned {} into {}", rule.name,
                     ToString(graph_[operation.result()].type), ToString(graph_[*value].type));
        Replace(operation.result(), *value, IndexOf(*value) >= values_before, rule.name);
        return true;
      });
    } catch (const Unsupported& refusal) {
      for (const int source : operation.origin) result_.refusals.emplace(source, refusal);
      return false;
    }
  }

  bool Reuse(const Operation& operation) {
    std::vector<OpId>& readers = readers_[OperandsOf(operation.op)];
    // Only the latest few are compared, which keeps a value with many slices from taking quadratic time.
    constexpr size_t kMaxCompared = 16;
    for (size_t k = readers.size() - std::min(readers.size(), kMaxCompared); k < readers.size(); ++k) {
      const Operation& other = graph_[readers[k]];
      if (graph_[other.result()].type != graph_[operation.result()].type || other.op != operation.op) continue;
      Replace(operation.result(), other.result(), false, "duplicate");
      return true;
    }
    readers.push_back(static_cast<OpId>(graph_.operations.size()));
    return false;
  }

  void Replace(ValueId old_value, ValueId new_value, bool is_new, std::string_view rule) {
    std::vector<int>& uses = rewriter_.uses_;
    uses.resize(graph_.values.size(), 2);
    uses[IndexOf(new_value)] = uses[IndexOf(old_value)] + (is_new ? 0 : uses[IndexOf(new_value)]);
    replacements_[IndexOf(old_value)] = new_value;
    ++result_.applied[rule];
    changed_ = true;
  }

  void Keep(Operation operation) {
    for (const ValueId result : operation.results)
      graph_[result].producer = static_cast<OpId>(graph_.operations.size());
    graph_.operations.push_back(std::move(operation));
  }

  Graph& graph_;
  Rewriter rewriter_;
  std::span<const Rule> rules_;
  RewriteResult& result_;
  std::vector<std::optional<ValueId>> replacements_;
  std::unordered_multimap<size_t, ValueId> constants_;
  std::map<std::vector<ValueId>, std::vector<OpId>> readers_;
  bool changed_ = false;
};

Rewriter::Rewriter(Graph& graph, const Accelerator& accelerator)
    : GraphBuilder(graph), accelerator_(accelerator), features_(FeaturesOf(accelerator)), uses_(graph.values.size()) {
  // An operation that reads a value twice is one use.
  for (const Operation& operation : graph.operations) {
    std::vector<ValueId> operands = OperandsOf(operation.op);
    std::ranges::sort(operands);
    for (size_t k = 0; k < operands.size(); ++k)
      uses_[IndexOf(operands[k])] += k > 0 && operands[k] == operands[k - 1] ? 0 : 1;
  }
  ForEachResultUse(graph, [this](ValueId value) { ++uses_[IndexOf(value)]; });
}

const Operation* Rewriter::Producer(ValueId value) const {
  const std::optional<OpId>& producer = graph()[value].producer;
  return producer ? &graph()[*producer] : nullptr;
}

bool Rewriter::HasOneUse(ValueId value) const { return IndexOf(value) < uses_.size() && uses_[IndexOf(value)] == 1; }

void Rewriter::Absorb(ValueId value) {
  Origin origin = Producer(value)->origin;
  for (const int source : current_origin_) {
    if (std::ranges::count(origin, source) == 0) origin.push_back(source);
  }
  set_origin(current_origin_ = std::move(origin));
}

RewriteResult ApplyRules(Graph& graph, const Accelerator& accelerator, std::span<const Rule> rules) {
  RewriteResult result;
  if (const int dead = RemoveDead(graph); dead > 0) result.applied["dead"] = dead;
  for (int sweep = 0; result.refusals.empty() && Sweep(graph, accelerator, rules, result).Run(); ++sweep) {
    CARINA_CHECK(sweep < kMaxSweeps, "the rules do not settle: {}", ToString(result));
    RemoveDead(graph);
  }
  return result;
}

std::string ToString(const RewriteResult& result) {
  std::vector<std::string> counts;
  for (const auto& [rule, count] : result.applied) counts.push_back(fmt::format("{} {}", rule, count));
  return fmt::format("{}", fmt::join(counts, ", "));
}

}  // namespace carina
