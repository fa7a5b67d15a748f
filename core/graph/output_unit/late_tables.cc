// max_pool(table(conv)) -> table(max_pool(conv)), where the pool leaves fewer elements to look up. Exact because a
// table that never falls keeps the greatest of a window the greatest.

#include <algorithm>
#include <utility>

#include "core/graph/output_unit/rules.h"

namespace carina::output_unit {

Result LookUpAfterPool(Rewriter& graph, const Pool& op, const TensorType& type) {
  if (!HasUnevenRates(graph) || op.kind != Pool::Kind::kMax || op.requant.rescales() || !graph.HasOneUse(op.input) ||
      SizeOf(type.element) != 1)
    return {};
  const Operation* producer = graph.Producer(op.input);
  const Conv* conv = producer == nullptr ? nullptr : std::get_if<Conv>(&producer->op);
  if (conv == nullptr || !conv->requant.table || conv->requant.table->kind != Table::Kind::kDirect ||
      !std::ranges::is_sorted(conv->requant.table->entries))
    return {};
  const TensorType between = graph.type(op.input);
  const double table = kU55TableCycles / graph.accelerator().cores;
  const double saved = table - std::max(MacCyclesOfElement(graph, *conv), ElementCycles(graph, OutputWork::kOther));
  const double added = op.requant.table ? 0 : table - ElementCycles(graph, OutputWork::kMaxPool);
  if (saved * static_cast<double>(between.elements()) <= added * static_cast<double>(type.elements())) return {};

  Conv bare = *conv;
  Table both = std::exchange(bare.requant.table, std::nullopt).value();
  for (int32_t& entry : both.entries)
    entry = static_cast<int32_t>(ApplyRequant(entry - op.input_zero_point, op.requant, 0, type.element));
  const Origin of_pool = graph.origin();
  graph.set_origin(producer->origin);
  const ValueId indices = graph.Add(std::move(bare), {both.index_type, between.shape});
  graph.set_origin(of_pool);
  return graph.Add(Pool{op.kind, indices, 0, op.window, {.table = std::move(both)}}, type);
}

}  // namespace carina::output_unit
