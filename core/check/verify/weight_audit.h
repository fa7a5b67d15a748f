#pragma once

#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/check/sim/weight_order.h"
#include "core/graph/ir/graph.h"

namespace carina::verify {

// Finds damaged weights, whose effect a few inferences may not show. A compiler is free to rearrange a filter, so only
// one that is a source's filter in all but a few weights counts as damaged.
class WeightAudit {
 public:
  explicit WeightAudit(const Graph& source);

  // Takes the OHWI weights of an NPU operation.
  void Check(const sim::WeightShape& shape, std::span<const int16_t> weights);

  // The source operator whose filter was the first to be found damaged.
  std::optional<int> damaged() const { return damaged_; }

 private:
  struct Filter {
    int source_operator;
    std::vector<int16_t> weights;
  };
  struct Channel {
    size_t filter, start;
  };

  std::vector<Filter> filters_;
  std::unordered_multimap<size_t, Channel> channels_;  // By a hash of their weights.
  std::set<const int16_t*> seen_;
  std::optional<int> damaged_;
};

}  // namespace carina::verify
