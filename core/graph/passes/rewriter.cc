#include "core/graph/passes/rewriter.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory_resource>
#include <unordered_map>
#include <utility>

#include "core/graph/ir/tidy.h"

namespace carina {
namespace {

constexpr size_t kMaxOriginLength = 256;
// A constant is looked up by this many bytes from its middle, which spares reading large ones.
constexpr size_t kHashedBytes = 2048;
// Of the constants that agree in those bytes, only a few are read. The others are told apart by their address alone.
constexpr size_t kMaxComparedConstants = 4;

size_t IndexOf(ValueId value) { return static_cast<size_t>(value); }

template <typename Visit>
void ForEachResultUse(Graph& graph, Visit visit) {
  for (Port& output : graph.outputs) visit(output.value);
  for (Variable& variable : graph.variables) visit(variable.after);
}

// The operations that a pass has added so far.
struct Growth {
  std::unordered_map<int, size_t> by_operator;
  size_t total = 0;
};

}  // namespace

// Takes the operations out of the graph, and puts each back or lets a rule replace it.
class Sweep {
 public:
  Sweep(Graph& graph, const Accelerator& accelerator, std::span<const Rule> rules, RewriteResult& result,
        Growth& growth)
      : graph_(graph),
        rewriter_(graph, accelerator),
        rules_(rules),
        result_(result),
        growth_(growth),
        replacements_(graph.values.size()),
        latest_readers_(graph.operations.size(), &memory_) {}

  // Returns whether anything changed.
  bool Run(bool merges_duplicates) {
    std::vector<Operation> operations = std::exchange(graph_.operations, {});
    graph_.operations.reserve(operations.size());
    for (Operation& operation : operations) {
      ForEachOperand(operation.op, [this](ValueId& operand) { operand = Current(operand); });
      if (std::holds_alternative<Host>(operation.op) ||
          !(Rewrite(operation) || (merges_duplicates && Reuse(operation))))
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
      const size_t hashed = std::min(bytes.size(), kHashedBytes);
      const std::string_view middle(reinterpret_cast<const char*>(bytes.data()) + (bytes.size() - hashed) / 2, hashed);
      const size_t by_content = std::hash<std::string_view>()(middle) + bytes.size();
      const size_t by_address = std::hash<const void*>()(bytes.data());
      replacement = FindConstant(by_address, *constant);
      if (!replacement) replacement = FindConstant(by_content, *constant);
      if (!replacement) {
        const bool is_crowded = constants_.count(by_content) >= kMaxComparedConstants && bytes.size() > hashed;
        replacement = constants_.emplace(is_crowded ? by_address : by_content, value)->second;
      }
    }
    return replacement.value_or(value);
  }

  std::optional<ValueId> FindConstant(size_t key, const Tensor& constant) const {
    for (auto [same, end] = constants_.equal_range(key); same != end; ++same) {
      const Tensor& other = graph_[same->second].constant.value();
      if (other.type() == constant.type() &&
          (other.bytes().data() == constant.bytes().data() || std::ranges::equal(other.bytes(), constant.bytes())))
        return same->second;
    }
    return std::nullopt;
  }

  bool Rewrite(const Operation& operation) {
    const size_t operations = graph_.operations.size(), values = graph_.values.size();
    rewriter_.set_origin(operation.origin);
    rewriter_.set_max_operations(operations + kMaxAddedForOperator);
    rewriter_.result_type_ = graph_[operation.result()].type;
    try {
      for (const Rule& rule : rules_) {
        const std::optional<ValueId> value = rule.rewrite(rewriter_, operation);
        if (!value) continue;
        CARINA_CHECK(graph_[*value].type == rewriter_.result_type_, "{} turned {} into {}", rule.name,
                     ToString(rewriter_.result_type_), ToString(graph_[*value].type));
        CountAdded(operation.origin, graph_.operations.size() - operations);
        Replace(operation.result(), *value, IndexOf(*value) >= values, rule.name);
        return true;
      }
    } catch (const Unsupported& refusal) {
      for (const int source : operation.origin) result_.refusals.emplace(source, refusal);
      graph_.operations.resize(operations);
      graph_.values.resize(values);
    }
    return false;
  }

  // One of the operations only takes the place of that in hand.
  void CountAdded(const Origin& origin, size_t operations) {
    if (operations <= 1) return;
    if (!origin.empty() && (growth_.by_operator[origin.front()] += operations - 1) > kMaxAddedForOperator)
      throw Unsupported("its form for this NPU takes too many operations");
    RequireBoundedGrowth(growth_.total += operations - 1);
  }

  bool Reuse(const Operation& operation) {
    uint64_t key = 0;
    ForEachOperand(operation.op, [&](ValueId operand) { key = (key + IndexOf(operand) + 1) * 0x9e3779b97f4a7c15; });
    std::optional<OpId>& latest = latest_readers_[key];
    // Only the latest few are compared, which keeps a value with many slices from taking quadratic time.
    constexpr int kMaxCompared = 16;
    std::optional<OpId> reader = latest;
    for (int k = 0; reader && k < kMaxCompared; ++k, reader = earlier_readers_[static_cast<size_t>(*reader)]) {
      const Operation& other = graph_[*reader];
      if (other.op != operation.op || graph_[other.result()].type != graph_[operation.result()].type) continue;
      Replace(operation.result(), other.result(), false, "duplicate");
      return true;
    }
    earlier_readers_.resize(graph_.operations.size());
    earlier_readers_.push_back(std::exchange(latest, static_cast<OpId>(graph_.operations.size())));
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

  void Keep(Operation&& operation) {
    for (const ValueId result : operation.results)
      graph_[result].producer = static_cast<OpId>(graph_.operations.size());
    graph_.operations.push_back(std::move(operation));
  }

  Graph& graph_;
  Rewriter rewriter_;
  std::span<const Rule> rules_;
  RewriteResult& result_;
  Growth& growth_;
  std::vector<std::optional<ValueId>> replacements_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_multimap<size_t, ValueId> constants_{&memory_};
  // Lists of the operations that have the same operands: the latest by a hash of those, and for each the one before.
  std::pmr::unordered_map<uint64_t, std::optional<OpId>> latest_readers_;
  std::vector<std::optional<OpId>> earlier_readers_;
  bool changed_ = false;
};

Rewriter::Rewriter(Graph& graph, const Accelerator& accelerator)
    : GraphBuilder(graph), accelerator_(accelerator), features_(FeaturesOf(accelerator)), uses_(graph.values.size()) {
  // An operation that reads a value twice is one use.
  std::vector<const Operation*> last_reader(graph.values.size());
  for (const Operation& operation : graph.operations) {
    ForEachOperand(operation.op, [&](ValueId operand) {
      if (std::exchange(last_reader[IndexOf(operand)], &operation) != &operation) ++uses_[IndexOf(operand)];
    });
  }
  ForEachResultUse(graph, [this](ValueId value) { ++uses_[IndexOf(value)]; });
}

bool Rewriter::HasOneUse(ValueId value) const { return IndexOf(value) < uses_.size() && uses_[IndexOf(value)] == 1; }

void Rewriter::Absorb(ValueId value) {
  Origin merged = Producer(value)->origin;
  for (const int source : origin()) {
    if (merged.size() < kMaxOriginLength && std::ranges::count(merged, source) == 0) merged.push_back(source);
  }
  set_origin(merged);
}

RewriteResult ApplyRules(Graph& graph, const Accelerator& accelerator, std::span<const Rule> rules,
                         bool merges_duplicates) {
  RewriteResult result;
  Growth growth;
  if (const int dead = DropDeadOperations(graph); dead > 0) result.applied["dead"] = dead;
  // An operation may take a few sweeps to pass each of those before it.
  const size_t max_sweeps = 200 + 4 * graph.operations.size();
  for (size_t sweep = 0;
       result.refusals.empty() && Sweep(graph, accelerator, rules, result, growth).Run(merges_duplicates); ++sweep) {
    CARINA_CHECK(sweep < max_sweeps, "the rules do not settle: {}", ToString(result));
    DropDeadOperations(graph);
  }
  return result;
}

std::string ToString(const RewriteResult& result) {
  std::vector<std::string> counts;
  for (const auto& [rule, count] : result.applied) counts.push_back(fmt::format("{} {}", rule, count));
  return fmt::format("{}", fmt::join(counts, ", "));
}

}  // namespace carina
