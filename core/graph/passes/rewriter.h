#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/graph/ir/builder.h"
#include "core/hardware/target/features.h"

namespace carina {

// What a rule sees: the graph up to the operation in hand, to which it may add.
class Rewriter : public GraphBuilder {
 public:
  Rewriter(Graph& graph, const Accelerator& accelerator);

  const Accelerator& accelerator() const { return accelerator_; }
  const Features& features() const { return features_; }

  // Of the operation in hand. It survives additions to the graph.
  const TensorType& result_type() const { return result_type_; }

  // Null for a value that no operation makes. It does not survive an addition to the graph.
  const Operation* Producer(ValueId value) const {
    const std::optional<OpId>& producer = graph()[value].producer;
    return producer ? &graph()[*producer] : nullptr;
  }

  // A copy, to be edited and added again.
  template <typename T>
  std::optional<T> ProducerAs(ValueId value) const {
    const Operation* producer = Producer(value);
    const T* op = producer == nullptr ? nullptr : std::get_if<T>(&producer->op);
    return op == nullptr ? std::nullopt : std::optional<T>(*op);
  }

  // Whether nothing else reads the value, so that its producer can be changed at no cost. Errs towards no.
  bool HasOneUse(ValueId value) const;

  // What is added from now on also does the work of the value's producer, and is reported under that.
  void Absorb(ValueId value);

 private:
  friend class Sweep;
  const Accelerator& accelerator_;
  Features features_;
  std::vector<int> uses_;
  TensorType result_type_;
};

// Looks at one operation, which is not in the graph. It may build an equivalent, bit for bit, and return its result;
// or it returns nothing, or throws Unsupported.
using Rewrite = std::optional<ValueId> (*)(Rewriter& graph, const Operation& operation);

struct Rule {
  std::string_view name;
  Rewrite rewrite;
};

// Adapts a rewrite of one kind of operation, which is given the result's type.
template <typename T, std::optional<ValueId> (*kRewrite)(Rewriter&, const T&, const TensorType&)>
std::optional<ValueId> On(Rewriter& graph, const Operation& operation) {
  const T* op = std::get_if<T>(&operation.op);
  return op == nullptr ? std::nullopt : kRewrite(graph, *op, graph.result_type());
}

struct RewriteResult {
  std::map<std::string_view, int> applied;  // By rule.
  std::map<int, Unsupported> refusals;      // By source operator.
};

// Sweeps the graph with the first rule that applies to each operation, until none does or one refuses. Dead
// operations go too, and with `merges_duplicates` repeated ones. A source operator that takes too many operations is
// refused; if all together do, that is an InputError.
RewriteResult ApplyRules(Graph& graph, const Accelerator& accelerator, std::span<const Rule> rules,
                         bool merges_duplicates = true);

// As in "fold-pad 5, fuse-rescale 2".
std::string ToString(const RewriteResult& result);

}  // namespace carina
