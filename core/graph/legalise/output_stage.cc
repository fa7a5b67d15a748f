// The parts of a Requant that no operation has, or that this target lacks, become operations of their own.

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/base/math.h"
#include "core/graph/legalise/rules.h"

namespace carina::legalise {
namespace {

ValueId WithRequant(Rewriter& graph, Op op, Requant requant, const TensorType& type) {
  *RequantOf(op) = std::move(requant);
  return graph.Add(std::move(op), type);
}

// Up to the scale, into an int32.
ValueId ScaledOnly(Rewriter& graph, const Op& op, const Shape& shape) {
  const Requant& requant = *RequantOf(op);
  return WithRequant(graph, op, {requant.bias, requant.scales, requant.rounding}, {kInt32, shape});
}

// An int64 is its low word, then that word's sign.
Result SplitInt64(Rewriter& graph, const Op& op, const TensorType& type) {
  const auto* reduce = std::get_if<Reduce>(&op);
  const bool is_index = reduce != nullptr && reduce->kind >= Reduce::Kind::kArgMax;
  const bool sums =
      std::holds_alternative<Conv>(op) || std::holds_alternative<MatMul>(op) || std::holds_alternative<Resize>(op);
  const int64_t input_bytes = SizeOf(graph.element(OperandsOf(op)[0]));
  if (graph.features().writes_int64 && input_bytes <= 2 && (sums || is_index) &&
      IsPlain({.scales = RequantOf(op)->scales}, type.element))
    return std::nullopt;
  if (sums ? input_bytes > 1 : !is_index && !std::holds_alternative<Rescale>(op)) {
    throw Unsupported("its result can need more than 32 bits").Remedy("rescale it to 32 bits or fewer");
  }
  Shape words = type.shape;
  words.push_back(1);
  const ValueId low = graph.Reshaped(graph.Add(op, {kInt32, type.shape}), words);
  const ValueId high = is_index ? graph.Broadcast(graph.Scalar(kInt32, 0), words) : Negativity(graph, low);
  return graph.Bitcast(graph.Concatenated({low, high}, type.rank()), type);
}

// A 32-bit result skips the zero point and the clamp.
Result SplitWideClamp(Rewriter& graph, const Op& op, const TensorType& type) {
  const Requant& requant = *RequantOf(op);
  const Bounds bounds = ClampOf(requant, kInt32);
  if (requant.zero_point == 0 && bounds == Bounds{INT32_MIN, INT32_MAX}) return std::nullopt;
  ValueId value = ScaledOnly(graph, op, type.shape);
  if (requant.zero_point != 0) value = graph.Binary(Kind::kAdd, value, requant.zero_point, kInt32);
  if (bounds.min > INT32_MIN) value = graph.Binary(Kind::kMax, value, bounds.min, kInt32);
  return bounds.max < INT32_MAX ? graph.Binary(Kind::kMin, value, bounds.max, kInt32) : value;
}

// 128 * t[i] + (t[i + 1] - t[i]) * f, from tables that are only read where they need not interpolate.
ValueId UnroundedInterpolation(Rewriter& graph, ValueId index, const Table& table) {
  constexpr DataType kInt16 = DataType::kInt16;
  Table slopes = table;
  for (size_t i = 0; i + 1 < table.entries.size(); ++i) slopes.entries[i] = table.entries[i + 1] - table.entries[i];
  const ValueId step = graph.Binary(Kind::kSub, index, 64, kInt16, Scaling({1, 7}, Rounding::kNatural));
  const ValueId floor = graph.Rescaled(step, 0, kInt16, Scaling({128, 0}));
  const ValueId slope = graph.Rescaled(floor, 0, kInt16, {.table = slopes});
  const ValueId rise = graph.Binary(Kind::kMul, slope, graph.Binary(Kind::kSub, index, floor, kInt16), kInt32);
  const ValueId base = graph.Binary(Kind::kMul, graph.Rescaled(floor, 0, kInt16, {.table = table}), 128, kInt32);
  return graph.Binary(Kind::kAdd, base, rise, kInt32);
}

Result SplitTable(Rewriter& graph, const Op& op, const TensorType& type) {
  Requant before = *RequantOf(op);
  const Table table = std::exchange(before.table, std::nullopt).value();
  if (table.kind == Table::Kind::kDirect) {
    if (SizeOf(type.element) != 2) return std::nullopt;
    return graph.Rescaled(graph.Add(op, {kInt32, type.shape}), 0, type.element);
  }
  const bool unrounded = type.element == kInt32 && table.kind == Table::Kind::kInterpolated;
  if (type.element != DataType::kInt16 && !unrounded) {
    return graph.Rescaled(graph.Add(op, {DataType::kInt16, type.shape}), 0, type.element);
  }
  const bool is_clamped = !table.entries.empty() && ClampOf(before, table.index_type) != ClampOf({}, table.index_type);
  const bool lacks_form = unrounded && !graph.features().interpolates_to_int32;
  if (!is_clamped && !lacks_form) return std::nullopt;
  const ValueId index = WithRequant(graph, op, before, {table.index_type, type.shape});
  return lacks_form ? UnroundedInterpolation(graph, index, table)
                    : graph.Rescaled(index, 0, type.element, {.table = table});
}

bool HasZeroPoint(const Features& features, DataType type, int64_t zero_point) {
  if (features.any_zero_point)
    return IsSigned(type) ? zero_point >= INT16_MIN && zero_point <= INT16_MAX
                          : zero_point >= 0 && zero_point <= UINT16_MAX;
  return IsSigned(type) ? zero_point >= INT8_MIN && zero_point <= INT8_MAX
                        : (zero_point >= 0 && zero_point <= UINT8_MAX) || zero_point == 32768;
}

// Every operation rounds naturally or twice. The other two ways are left to those that have them, or are built from
// shifts.
Result SplitRounding(Rewriter& graph, const Op& op, const TensorType& type) {
  const Rounding rounding = RequantOf(op)->rounding;
  const auto* elementwise = std::get_if<Elementwise>(&op);
  const bool is_away = rounding == Rounding::kAwayFromZero;
  if ((!is_away && rounding != Rounding::kFloor) ||
      (elementwise != nullptr && elementwise->kind == Kind::kShiftRight) ||
      (is_away && std::holds_alternative<Resize>(op))) {
    return std::nullopt;
  }
  Requant requant = *RequantOf(op);
  const Scale scale = requant.scale(0);
  requant.rounding = Rounding::kNatural;
  if (std::ranges::all_of(requant.scales, [](const Scale& each) { return each.shift == 0; }))
    return WithRequant(graph, op, requant, type);
  if (requant.scales.size() > 1 || scale.multiplier != 1 || scale.shift > 31)
    throw Unsupported("the NPU lacks its rounding");
  const ValueId raw = WithRequant(graph, op, {.bias = std::exchange(requant.bias, {})}, {kInt32, type.shape});
  const ValueId shifted = graph.Binary(Kind::kShiftRight, raw, scale.shift, kInt32,
                                       {.rounding = is_away ? Rounding::kAwayFromZero : Rounding::kFloor});
  requant.scales = {{}};
  return Finished(graph, shifted, requant, type.element);
}

// An int32 times a factor for each channel. The factors come from flash, so equal ones that lie in blocks, as those of
// a cell's gates do, are stored once.
ValueId TimesChannels(Rewriter& graph, ValueId input, std::span<const int64_t> factors, DataType result,
                      const Requant& requant) {
  int64_t block = std::ssize(factors);
  for (int64_t c = 1; c < std::ssize(factors); ++c) block = factors[c] == factors[c - 1] ? block : std::gcd(block, c);
  constexpr int64_t kLeastBlock = 16;  // Shallower pixels would leave lanes idle.
  if (block < kLeastBlock)
    return graph.Binary(Kind::kMul, input, graph.Constant({kInt32, {std::ssize(factors)}}, factors), result, requant);
  std::vector<int64_t> of_blocks;
  for (int64_t c = 0; c < std::ssize(factors); c += block) of_blocks.push_back(factors[c]);
  const TensorType type = graph.type(input);
  const ValueId blocks = graph.Reshaped(input, {type.elements() / type.depth(), std::ssize(of_blocks), block});
  const ValueId constant = graph.Constant({kInt32, {std::ssize(of_blocks), 1}}, of_blocks);
  return graph.Reshaped(graph.Binary(Kind::kMul, blocks, constant, result, requant), type.shape);
}

// An int32 has its scale from a multiplication, whose shift is the same for all channels.
ValueId RescaleWideChannels(Rewriter& graph, ValueId input, const Requant& requant, const TensorType& type) {
  const int axis = type.rank() - 1;
  std::vector<int64_t> multipliers, left, right, starts;
  for (int64_t c = 0; c < std::ssize(requant.scales); ++c) {
    const Scale& scale = requant.scales[c];
    multipliers.push_back(scale.multiplier);
    left.push_back(std::max(31 - scale.shift, 0));
    right.push_back(std::max(scale.shift - 31, 0));
    if (c == 0 || scale.shift != requant.scales[c - 1].shift) starts.push_back(c);
  }
  const auto constant = [&](std::span<const int64_t> values) {
    return graph.Constant({kInt32, {std::ssize(values)}}, values);
  };
  Requant rest = requant;
  constexpr size_t kMaxRuns = 4;
  // Rounding twice is by definition a shift by 31 and then the rest of it.
  if (starts.size() > kMaxRuns && requant.rounding == Rounding::kDouble && std::ranges::max(left) == 0 &&
      std::ranges::max(right) < 32) {
    const ValueId high = graph.Binary(Kind::kMul, input, constant(multipliers), kInt32, Scaling({1, 31}));
    rest.scales = {{}};
    return Finished(
        graph, graph.Binary(Kind::kShiftRight, high, constant(right), kInt32, {.rounding = Rounding::kAwayFromZero}),
        rest, type.element);
  }
  starts.push_back(std::ssize(multipliers));
  std::vector<ValueId> runs;
  for (size_t k = 0; k + 1 < starts.size(); ++k) {
    const int64_t count = starts[k + 1] - starts[k];
    rest.scales = {{1, requant.scales[starts[k]].shift}};
    runs.push_back(TimesChannels(graph, graph.SlicedAlong(input, axis, starts[k], count),
                                 std::span(multipliers).subspan(starts[k], count), type.element, rest));
  }
  return graph.Concatenated(runs, axis);
}

}  // namespace

Result RefuseWideOperands(Rewriter& graph, const Operation& operation) {
  if (RequantOf(operation.op) == nullptr) return std::nullopt;
  ForEachOperand(operation.op, [&](ValueId operand) {
    const DataType type = graph.element(operand);
    if (type > kInt32)
      throw Unsupported("the NPU does not compute on {} data", NameOf(type)).Remedy("use 32 bits or fewer");
  });
  return std::nullopt;
}

Result SplitOutputStage(Rewriter& graph, const Operation& operation) {
  const Requant* requant = RequantOf(operation.op);
  if (requant == nullptr) return std::nullopt;
  const TensorType& type = graph.result_type();
  if (type.element == DataType::kInt64) return SplitInt64(graph, operation.op, type);
  if (Result split = SplitRounding(graph, operation.op, type)) return split;
  if (!requant->table && type.element == kInt32) return SplitWideClamp(graph, operation.op, type);
  if (requant->table) {
    if (Result split = SplitTable(graph, operation.op, type)) return split;
  }
  if (HasZeroPoint(graph.features(), requant->table ? requant->table->index_type : type.element, requant->zero_point))
    return std::nullopt;
  return graph.Binary(Kind::kAdd, ScaledOnly(graph, operation.op, type.shape), requant->zero_point, type.element,
                      {.min = requant->min, .max = requant->max, .table = requant->table});
}

Result LegaliseRescale(Rewriter& graph, const Rescale& op, const TensorType& type) {
  const DataType from = graph.element(op.input);
  Requant requant = op.requant;
  if (from == DataType::kUint16) {
    // The same bits as an int16 are 65536 less from 32768 on.
    const ValueId wrapped = graph.Rescaled(graph.Bitcast(op.input, {DataType::kInt16, type.shape}), 0, kInt32);
    const ValueId value =
        graph.Binary(Kind::kSub, wrapped, graph.Binary(Kind::kMul, Negativity(graph, wrapped), 65536, kInt32), kInt32);
    return graph.Rescaled(value, op.input_zero_point, type.element, requant);
  }
  if (LacksZeroPoint(graph, op.input, op.input_zero_point)) {
    return graph.Rescaled(graph.Rescaled(op.input, 0, kInt32), op.input_zero_point, type.element, requant);
  }
  if (from != kInt32) return std::nullopt;

  ValueId input = op.input;
  if (op.input_zero_point != 0) input = graph.Binary(Kind::kSub, input, op.input_zero_point, kInt32);
  const bool scales = Requant{.scales = requant.scales, .rounding = requant.rounding}.rescales();
  const std::vector<int64_t> bias = requant.bias.empty() ? std::vector<int64_t>{0} : std::exchange(requant.bias, {});
  if (std::ranges::min(bias) < INT32_MIN || std::ranges::max(bias) > INT32_MAX)
    throw Unsupported("its bias needs more than 32 bits");
  const ValueId addend = graph.Constant({kInt32, bias.size() == 1 ? Shape{} : Shape{std::ssize(bias)}}, bias);
  if (!scales) {
    requant.scales = {{}};
    return graph.Binary(Kind::kAdd, input, addend, type.element, requant);
  }
  if (std::ranges::count(bias, 0) != std::ssize(bias)) input = graph.Binary(Kind::kAdd, input, addend, kInt32);
  if (requant.scales.size() > 1) return RescaleWideChannels(graph, input, requant, type);
  const int64_t multiplier = std::exchange(requant.scales[0].multiplier, 1);
  return graph.Binary(Kind::kMul, input, multiplier, type.element, requant);
}

}  // namespace carina::legalise
