#include "core/graph/output_unit/upper_side.h"

#include <algorithm>

#include "core/graph/output_unit/rules.h"

namespace carina::output_unit {

ValueId WithUpperSide(Rewriter& graph, const Operand& x, ValueId other, std::vector<int64_t> weights, Requant requant,
                      const TensorType& type) {
  const Shape map = MapOf(type);
  const DataType element = graph.element(x.value);
  const ValueId upper = graph.Rescaled(graph.Reshaped(x.value, map), 0, element, {.min = x.zero_point});
  const Join rows{{{upper, {{0, 0, 0, 0}, {1, 2, 1, 1}}}, {graph.Reshaped(other, map), {{0, 1, 0, 0}, {1, 2, 1, 1}}}}};
  const ValueId both = graph.Add(rows, {element, {1, 2 * map[1], map[2], map[3]}});
  const int64_t weight_zero_point = -std::min<int64_t>(std::ranges::min(weights), 0);
  for (int64_t& weight : weights) weight += weight_zero_point;
  const Conv sum{.input = both,
                 .weights = graph.Constant({DataType::kUint8, {map[3], 2, 1, 1}}, weights),
                 .input_zero_point = x.zero_point,
                 .weight_zero_point = weight_zero_point,
                 .groups = map[3],
                 .window = {.y = {.kernel = 2, .stride = 2}},
                 .requant = std::move(requant)};
  return graph.Reshaped(graph.Add(sum, {type.element, map}), type.shape);
}

}  // namespace carina::output_unit
