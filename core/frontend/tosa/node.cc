#include "core/frontend/tosa/node.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/formats/tflite/model.h"
#include "core/frontend/common/layers.h"

namespace carina {
namespace {

// Of a Rescale to int32 that only subtracts a zero point and scales.
const Rescale* WideningOf(const Graph& graph, ValueId value) {
  const std::optional<OpId> producer = graph[value].producer;
  const Rescale* rescale = producer ? std::get_if<Rescale>(&graph[*producer].op) : nullptr;
  if (rescale == nullptr || graph[value].type.element != DataType::kInt32) return nullptr;
  return rescale->requant == Scaling(rescale->requant.scales[0], rescale->requant.rounding) ? rescale : nullptr;
}

}  // namespace

TensorType GraphTypeOf(const tosa::Tensor& tensor) {
  using enum DataType;
  constexpr DataType kTypes[] = {kInt8, kInt8, kInt8, kInt16, kInt32, kInt64, kInt64};
  return {kTypes[static_cast<int>(tensor.type)], tensor.shape};
}

Tensor ContentsOf(const tosa::Tensor& tensor) {
  const TensorType type = GraphTypeOf(tensor);
  if (tensor.type == tosa::Type::kInt4) return UnpackedInt4(type.shape, tensor.data);
  if (tensor.type != tosa::Type::kInt48) return Tensor::Borrow(type, tensor.data.first(type.size_bytes()));
  std::vector<int64_t> values(type.elements());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = Load<uint32_t>(&tensor.data[6 * i]) + Load<int16_t>(&tensor.data[6 * i + 4]) * Pow2(32);
  }
  return Tensor::FromValues(type, values);
}

std::optional<Operand> NarrowOperand(const Graph& graph, ValueId value) {
  const Rescale* last = WideningOf(graph, value);
  if (last == nullptr) return std::nullopt;
  Operand operand{last->input, last->input_zero_point, last->requant.scales[0]};
  // TFLite's ADD is spelt as a shift to the left, then a scale.
  if (const Rescale* first = WideningOf(graph, last->input); first != nullptr && last->input_zero_point == 0) {
    const Scale widening = first->requant.scales[0];
    const int bits = BitLength(widening.multiplier) - 1 - widening.shift;
    if (!IsPow2(widening.multiplier) || bits < 0 || bits > operand.scale.shift) return std::nullopt;
    operand = {first->input, first->input_zero_point, {operand.scale.multiplier, operand.scale.shift - bits}, bits};
  }
  if (last->requant.rounding != Rounding::kDouble) {
    // Up to a shift of 31 the roundings agree.
    if (operand.scale.shift > 31) return std::nullopt;
    operand.headroom_bits = 0;
  }
  return SizeOf(graph[operand.value].type.element) <= 2 ? std::optional(operand) : std::nullopt;
}

const tosa::Tensor& TosaNode::In(int input) const {
  Expect(input < input_count(), "it has too few inputs: input {} is missing", input);
  return scope_.block.tensors[op_.inputs[input]];
}

const tosa::Tensor& TosaNode::Out(int output) const {
  Expect(output < std::ssize(op_.outputs), "it has too few outputs: output {} is missing", output);
  return scope_.block.tensors[op_.outputs[output]];
}

ValueId TosaNode::Value(int input, std::initializer_list<tosa::Type> types, std::optional<size_t> rank) const {
  const tosa::Tensor& tensor = In(input);
  const bool is_plain = tensor.type <= tosa::Type::kInt32 && tensor.type != tosa::Type::kInt4;
  Expect(types.size() == 0 ? is_plain : std::ranges::count(types, tensor.type) != 0, "input {} cannot be {}", input,
         NameOf(tensor.type));
  Expect(tensor.shape.size() == rank.value_or(tensor.shape.size()), "input {} has the shape {}, but needs rank {}",
         input, ShapeText(tensor.shape), rank.value_or(0));
  return scope_.values[op_.inputs[input]].value();
}

std::vector<int64_t> TosaNode::Ints(int input, std::string_view what, size_t count) const {
  const int64_t given = ElementCount(In(input).shape);
  Expect(given == static_cast<int64_t>(count), "its {} must be {} values, not {}", what, count, given);
  const std::optional<ValueId> value = scope_.values[op_.inputs[input]];
  if (!value || !builder().constant(*value)) {
    throw Unsupported("it computes its {} at run time", what).Remedy(fmt::format("make the {} constant", what));
  }
  std::vector<int64_t> values = builder().constant(*value)->Values();
  Expect(std::ranges::all_of(values, [](int64_t v) { return v >= INT32_MIN && v <= INT32_MAX; }),
         "its {} is out of range", what);
  return values;
}

int64_t TosaNode::ZeroPoint(int input, const tosa::Tensor& of) const {
  const int64_t zero_point = Ints(input, "zero point", 1)[0];
  const DataType type = GraphTypeOf(of).element;
  Expect(zero_point >= MinOf(type) && zero_point <= MaxOf(type), "its zero point {} is out of range for {}", zero_point,
         NameOf(of.type));
  return zero_point;
}

int64_t TosaNode::WeightZeroPoint() const {
  const int64_t zero_point = ZeroPoint(4, In(1));
  if (!scope_.forces_symmetric_weights || !In(1).is_constant) return zero_point;
  scope_.has_dropped_zero_point = zero_point != 0;
  return 0;
}

int TosaNode::Axis() const {
  const int64_t axis = attributes().axis;
  Expect(axis >= 0 && axis < std::ssize(In(0).shape), "its axis {} is out of range for rank {}", axis,
         In(0).shape.size());
  return static_cast<int>(axis);
}

void TosaNode::ExpectBroadcast(int inputs) const {
  for (int k = 0; k < inputs; ++k) {
    Expect(
        std::ranges::equal(In(k).shape, Out().shape, [](int64_t from, int64_t to) { return from == to || from == 1; }),
        "the shape {} does not broadcast to {}", ShapeText(In(k).shape), ShapeText(Out().shape));
  }
}

void TosaNode::Set(ValueId value, int output) const {
  Expect(builder().type(value) == GraphTypeOf(Out(output)), "it gives {}, but its result '{}' is {}",
         ToString(builder().type(value)), Out(output).name, ToString(GraphTypeOf(Out(output))));
  scope_.values[op_.outputs[output]] = value;
}

void TosaNode::SetRescaled(const Computation& compute) const {
  const TensorType raw = GraphTypeOf(Out());
  const auto is_constant = [&](int tensor) { return scope_.block.tensors[tensor].is_constant; };
  const auto can_fuse = [&](int reader) {
    const tosa::Operator* next = reader < 0 ? nullptr : &scope_.block.operators[reader];
    return next != nullptr && next->type == "RESCALE" && next->inputs.size() == 5 &&
           std::all_of(next->inputs.begin() + 1, next->inputs.end(), is_constant) && !next->attributes.input_unsigned &&
           TosaNode(scope_, reader).ZeroPoint(3, Out()) == 0;
  };
  // No operation reads an int48, so that is computed again for each of its RESCALEs.
  const std::vector<int>& readers = scope_.readers[op_.outputs[0]];
  const bool fuses = SizeOf(raw.element) > 4 || (SizeOf(raw.element) == 4 && readers.size() == 1);
  if (!fuses || readers.empty() || !std::ranges::all_of(readers, can_fuse)) Set(compute({}, raw.element));
  for (const int reader : readers) {
    if (!fuses || !can_fuse(reader)) continue;
    if (scope_.is_entry) builder().set_origin({index_, reader});
    TosaNode(scope_, reader).ApplyRescale(compute);
  }
}

void TosaNode::ApplyRescale(const Computation& compute) const {
  const TensorType declared = GraphTypeOf(Out());
  Expect(Out().shape == In(0).shape && Out().type >= tosa::Type::kInt8 && Out().type <= tosa::Type::kInt32,
         "a RESCALE cannot give {}", ToString(declared));
  const size_t channels = attributes().per_channel ? declared.depth() : 1;
  const std::vector<int64_t> multipliers = Ints(1, "multiplier", channels), shifts = Ints(2, "shift", channels);
  Requant requant{.scales = {},
                  .rounding = attributes().double_round ? Rounding::kDouble : Rounding::kNatural,
                  .zero_point = ZeroPoint(4, Out())};
  for (size_t c = 0; c < channels; ++c) {
    Expect(multipliers[c] >= 0 && shifts[c] >= 0 && shifts[c] <= 62,
           "the multiplier {} or the shift {} is out of range", multipliers[c], shifts[c]);
    requant.scales.push_back({multipliers[c], static_cast<int>(shifts[c])});
  }
  Expect(In(0).type != tosa::Type::kInt48 || std::ranges::max(multipliers) <= INT16_MAX,
         "a RESCALE of int48 data cannot have a 32-bit multiplier");
  DataType type = declared.element;
  if (attributes().output_unsigned) {
    Expect(SizeOf(type) <= 2, "an unsigned result cannot have 32 bits");
    type = type == DataType::kInt8 ? DataType::kUint8 : DataType::kUint16;
    requant.zero_point &= MaxOf(type);
  }
  const ValueId result = compute(std::move(requant), type);
  Set(builder().Bitcast(result, {declared.element, builder().shape(result)}));
}

}  // namespace carina
