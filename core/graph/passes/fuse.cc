#include <algorithm>
#include <numeric>

#include "core/graph/ir/interpreter.h"
#include "core/graph/passes/passes.h"

namespace carina {
namespace {

// conv(pad(x)) -> conv(x) with wider padding, which saves a copy of x. Exact because padding inside a window also reads
// as the zero point, or in a maximum counts for as little as the type's lowest value.
template <typename WindowOp>
std::optional<ValueId> FoldPad(Rewriter& graph, const WindowOp& op, const TensorType& type) {
  const std::optional<Pad> pad = graph.ProducerAs<Pad>(op.input);
  if (!pad) return std::nullopt;
  int64_t neutral = op.input_zero_point;
  if constexpr (std::is_same_v<WindowOp, Pool>) {
    if (op.kind != Pool::Kind::kMax) return std::nullopt;
    neutral = MinOf(graph.element(op.input));
  }
  const Shape inner = graph.shape(pad->input), outer = graph.shape(op.input);
  if (pad->value != neutral || inner[0] != outer[0] || inner[3] != outer[3]) return std::nullopt;
  WindowOp folded = op;
  folded.input = pad->input;
  for (const int axis : {1, 2}) {
    WindowAxis& window = axis == 1 ? folded.window.y : folded.window.x;
    window.pad_before += pad->before[axis];
    // The hardware has no window that lies wholly in padding.
    const int64_t widest = std::max(window.pad_before, window.PadAfter(inner[axis], type.shape[axis]));
    if (widest >= window.extent() || widest > kMaxPadding) return std::nullopt;
  }
  return graph.Add(std::move(folded), type);
}

// conv(x + k) -> conv(x) with another zero point, where x + k only changes between int8 and uint8.
std::optional<ValueId> AbsorbOffset(Rewriter& graph, const Conv& conv, const TensorType& type) {
  const std::optional<Rescale> offset = graph.ProducerAs<Rescale>(conv.input);
  if (!offset || offset->requant.table || offset->requant.rescales()) return std::nullopt;
  const DataType from = graph.element(offset->input), to = graph.element(conv.input);
  const int64_t shift = offset->requant.zero_point - offset->input_zero_point;
  if (SizeOf(from) != 1 || ClampOf(offset->requant, to) != Bounds{MinOf(from) + shift, MaxOf(from) + shift})
    return std::nullopt;
  Conv absorbed = conv;
  absorbed.input = offset->input;
  absorbed.input_zero_point -= shift;
  if (SizeOf(to) != 1 || graph.ProducerAs<Transpose>(offset->input)) return std::nullopt;
  return graph.Add(std::move(absorbed), type);
}

// A wide result that is only the raw value, perhaps with a bias, can take any Requant in place of its own.
std::optional<Requant> AfterRawValue(const Op& producer, DataType between, const Rescale& rescale) {
  const Requant& first = *RequantOf(producer);
  const auto* elementwise = std::get_if<Elementwise>(&producer);
  const bool has_records = std::holds_alternative<Conv>(producer);
  const bool scales =
      elementwise == nullptr ? !std::holds_alternative<Resize>(producer) : elementwise->kind <= Elementwise::Kind::kMul;
  if (SizeOf(between) < 4 || !scales || rescale.input_zero_point != 0 || first.zero_point != 0 ||
      Requant{.scales = first.scales, .rounding = first.rounding}.rescales() ||
      ClampOf(first, between) != ClampOf({}, between) || (rescale.requant.per_channel() && !has_records)) {
    return std::nullopt;
  }
  Requant fused = rescale.requant;
  fused.bias.resize(std::max(fused.bias.size(), first.bias.size()));
  for (size_t c = 0; c < first.bias.size(); ++c) fused.bias[c] += first.bias[c];
  return fused;
}

// An offset and a clamp merge with those before them.
std::optional<Requant> AfterClamp(const Requant& first, DataType between, const Rescale& rescale, DataType result) {
  const Requant& second = rescale.requant;
  const DataType clipped = second.table ? second.table->index_type : result;
  if (second.rescales() || SizeOf(clipped) > 2 || (second.table && second.table->entries.empty())) return std::nullopt;
  const int64_t shift = second.zero_point - rescale.input_zero_point;
  const Bounds inner = ClampOf(first, between), outer = ClampOf(second, result);
  Requant fused = first;
  fused.zero_point += shift;
  fused.min = std::min(std::max(std::max<int64_t>(inner.min, INT32_MIN) + shift, outer.min), outer.max);
  fused.max = std::min(std::max(std::min<int64_t>(inner.max, INT32_MAX) + shift, outer.min), outer.max);
  fused.table = second.table;
  const DataType bytes = IsSigned(clipped) ? DataType::kInt8 : DataType::kUint8;
  const bool narrows_index =
      second.table && second.table->kind != Table::Kind::kDirect && ClampOf(fused, result) != ClampOf({}, clipped);
  if (fused.zero_point < MinOf(bytes) || fused.zero_point > MaxOf(bytes) || narrows_index) return std::nullopt;
  return fused;
}

// A second rounding cannot merge with the first, but on 8 bits it is a table. That pays where tables are free, or where
// the MAC array takes longer over an element than the table does.
std::optional<Requant> AsTable(const Rewriter& graph, const Op& producer, DataType between, const Rescale& rescale,
                               DataType result) {
  const auto* conv = std::get_if<Conv>(&producer);
  const bool is_hidden = conv != nullptr && graph.type(conv->weights).elements() / graph.shape(conv->weights)[0] >=
                                                graph.accelerator().macs;
  if (SizeOf(between) != 1 || SizeOf(result) != 1 || rescale.requant.per_channel() ||
      !(is_hidden || graph.features().has_free_tables))
    return std::nullopt;
  Requant fused = *RequantOf(producer);
  fused.table = {Table::Kind::kDirect, between, {}};
  for (int64_t value = MinOf(between); value <= MaxOf(between); ++value) {
    fused.table->entries.push_back(
        static_cast<int32_t>(ApplyRequant(value - rescale.input_zero_point, rescale.requant, 0, result)));
  }
  return fused;
}

// The Requant with which the producer of `value` would do the rescale too.
std::optional<Requant> FusedRequant(const Rewriter& graph, ValueId value, const Rescale& rescale, DataType result) {
  const Operation* producer = graph.Producer(value);
  const Requant* first = producer == nullptr ? nullptr : RequantOf(producer->op);
  if (first == nullptr || first->table || !graph.HasOneUse(value)) return std::nullopt;
  const auto* reduce = std::get_if<Reduce>(&producer->op);
  if (reduce != nullptr && reduce->kind >= Reduce::Kind::kArgMax) return std::nullopt;
  const auto* elementwise = std::get_if<Elementwise>(&producer->op);
  // An int64 is made from an int32 that has been stored.
  if (elementwise != nullptr && (elementwise->drops_bits() || result == DataType::kInt64)) return std::nullopt;
  const DataType between = graph.element(value);
  std::optional<Requant> fused = AfterRawValue(producer->op, between, rescale);
  if (!fused) fused = AfterClamp(*first, between, rescale, result);
  return fused ? fused : AsTable(graph, producer->op, between, rescale, result);
}

// rescale(op(x)) -> op(x) with another output stage, which saves a pass over the data.
std::optional<ValueId> FuseRescale(Rewriter& graph, const Rescale& rescale, const TensorType& type) {
  std::optional<Requant> requant = FusedRequant(graph, rescale.input, rescale, type.element);
  if (!requant) return std::nullopt;
  Op fused = graph.Producer(rescale.input)->op;
  *RequantOf(fused) = std::move(*requant);
  graph.Absorb(rescale.input);
  return graph.Add(std::move(fused), type);
}

// rescale(join(a, b)) -> join(rescale(a), rescale(b)), if each of those can then be fused.
std::optional<ValueId> RescalePieces(Rewriter& graph, const Rescale& rescale, const TensorType& type) {
  std::optional<Join> join = graph.HasOneUse(rescale.input) ? graph.ProducerAs<Join>(rescale.input) : std::nullopt;
  const auto fuses = [&](const Join::Piece& piece) {
    ValueId value = piece.value;
    if (const std::optional<Reshape> reshape = graph.ProducerAs<Reshape>(value);
        reshape && graph.HasOneUse(value) && !rescale.requant.per_channel()) {
      if (graph.element(reshape->input) == graph.element(value)) value = reshape->input;
    }
    return (!rescale.requant.per_channel() || graph.type(value).depth() == type.depth()) &&
           FusedRequant(graph, value, rescale, type.element);
  };
  if (!join || !std::ranges::all_of(join->pieces, fuses)) return std::nullopt;
  for (Join::Piece& piece : join->pieces)
    piece.value = graph.Rescaled(piece.value, rescale.input_zero_point, type.element, rescale.requant);
  return graph.Add(std::move(*join), type);
}

}  // namespace

std::vector<Rule> FuseRules(bool simplifies) {
  std::vector<Rule> rules = simplifies ? SinkRules() : std::vector<Rule>();
  rules.insert(rules.end(), {{"fold-pad", On<Conv, FoldPad<Conv>>},
                             {"fold-pad", On<Pool, FoldPad<Pool>>},
                             {"absorb-offset", On<Conv, AbsorbOffset>},
                             {"fuse-rescale", On<Rescale, FuseRescale>},
                             {"rescale-pieces", On<Rescale, RescalePieces>}});
  return rules;
}

}  // namespace carina
