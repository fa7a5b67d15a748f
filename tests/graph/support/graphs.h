#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "core/graph/passes/rewriter.h"

namespace carina::test {

// Builds the graph of a test. Weights and scales are drawn from a fixed seed.
class GraphSketch : private Graph, public GraphBuilder {
 public:
  GraphSketch() : GraphBuilder(static_cast<Graph&>(*this)) { set_origin({0}); }

  ValueId In(Shape shape, DataType type = DataType::kInt8);
  // Of the input's type, and as large as the window's padding before allows when `padding_after` is added.
  ValueId Convolve(ValueId input, int64_t depth, const Window& window, int64_t groups = 1, int64_t padding_after = 0);
  ValueId Pooled(Pool::Kind kind, ValueId input, const Window& window, int64_t padding_after = 0);
  Graph Finish(const std::vector<ValueId>& results);

  static constexpr int64_t kZeroPoint = 3;  // Of 8-bit inputs to convolutions.

 private:
  std::mt19937 random_{1};
};

std::vector<std::string> OpNames(const Graph& graph);

// Applies rules and verifies the result. A refusal is thrown.
Graph Rewritten(Graph graph, const std::vector<Rule>& rules, std::string_view accelerator = "ethos-u55-128");

// On seeded inputs, of which half are near the ends of their range or near 0.
testing::AssertionResult SameResults(const Graph& before, const Graph& after);

}  // namespace carina::test
