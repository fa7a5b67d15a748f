#include "core/frontend/onnx/encodings.h"

#include <algorithm>

#include "core/frontend/onnx/layout.h"
#include "core/frontend/tflite/own_operators.h"

namespace carina::onnx {
namespace {

constexpr int64_t kTableSize = 256;

const TypeFacts& RangeOf(const Encoding& encoding) { return FactsOf(ArrayTypeOf(encoding.type)); }

double RealOf(double stored, const Encoding& grid) {
  return static_cast<float>(stored - static_cast<double>(grid.zero_point)) * grid.scale;
}

// An int16 grid with 128 steps for each one of an int8 grid, so that it holds all of its values.
Encoding Finer(const Encoding& grid) {
  return grid.type == ElementType::kInt16 ? grid : Encoding{ElementType::kInt16, grid.scale / 128, 0};
}

int ConstantIn(Builder& b, const Array& numbers, const Encoding& encoding) {
  const bool is_rounded = IsFloat(numbers.type()) && !encoding.is_float();
  const auto offset = static_cast<double>(OffsetOf(numbers.type()));
  const Array stored = b.Compute(ArrayTypeOf(encoding.type), numbers.shape(), [&](int64_t i) {
    return is_rounded ? static_cast<double>(NearestOnGrid(numbers[i], encoding)) : numbers[i] - offset;
  });
  return b.Constant(stored,
                    encoding.scale == 0 ? Quantization{} : Quantization{{encoding.scale}, {encoding.zero_point}});
}

// The NPU has no floats, so for those it gives the CPU the index of each entry.
int LookedUp(Builder& b, int tensor, const Array& table, const Encoding& encoding) {
  const Shape shape = b.ShapeOf(tensor);
  const int entries = ConstantIn(b, table, encoding);
  if (!encoding.is_float()) return b.Add(kTableOperator, {tensor, entries}, encoding, shape);
  const Encoding from = b.EncodingOf(tensor);
  const int indices = b.Add("QUANTIZE", {tensor}, {ElementType::kInt32, from.scale, from.zero_point - INT8_MIN}, shape);
  return b.Add("GATHER", {entries, indices}, encoding, shape, {"GatherOptions", {}});
}

int ConvertedTensor(Builder& b, const Value& value, const Encoding& to) {
  const Encoding from = b.EncodingOf(value.tensor);
  const Shape shape = b.ShapeOf(value.tensor);
  if (value.table) return LookedUp(b, value.tensor, *value.table, to);
  if (from == to) return value.tensor;
  if (!IsFloat(value.type))
    return from.type == to.type ? b.Reshaped(value.tensor, shape, to) : b.Add("CAST", {value.tensor}, to, shape);
  // A table has ONNX's results at ties too, and merges with any before it.
  if (from.type == ElementType::kInt8 && to.type == ElementType::kInt8)
    return LookedUp(b, value.tensor, TableOf(b, value).value(), to);
  return b.Add(to.is_float() ? "DEQUANTIZE" : "QUANTIZE", {value.tensor}, to, shape);
}

// All the floats that a value can hold, if they are listed.
std::optional<Array> ListedNumbersOf(Builder& b, const Value& value) {
  return value.constant ? NumbersOf(b, value) : value.table;
}

double LargestError(const Array& numbers, const Encoding& grid) {
  double largest = 0;
  for (int64_t i = 0; i < numbers.size(); ++i) {
    const double error = std::abs(RealOf(static_cast<double>(NearestOnGrid(numbers[i], grid)), grid) - numbers[i]);
    if (std::isnan(error)) return HUGE_VAL;
    largest = std::max(largest, error);
  }
  return largest;
}

// An int16 grid that holds each of the floats to within `tolerance`.
std::optional<Encoding> WideGridOf(Builder& b, const Value& value, double tolerance) {
  if (const std::optional<Encoding> grid = GridOf(b, value)) return Finer(*grid);
  const std::optional<Array> numbers = ListedNumbersOf(b, value);
  if (!numbers) return std::nullopt;
  const Encoding grid = GridUpTo(numbers->Largest());
  return LargestError(*numbers, grid) <= tolerance ? std::optional(grid) : std::nullopt;
}

}  // namespace

int64_t NearestOnGrid(double real, const Encoding& grid) {
  const double stored = std::nearbyint(static_cast<float>(real) / grid.scale) + static_cast<double>(grid.zero_point);
  const TypeFacts& range = RangeOf(grid);
  return static_cast<int64_t>(std::isnan(stored) ? range.lowest : std::clamp(stored, range.lowest, range.highest));
}

int64_t OffsetOf(Type type) {
  if (type == Type::kUint8) return -INT8_MIN;
  return type == Type::kUint16 ? -INT16_MIN : 0;
}

std::optional<Encoding> GridFor(Type type, float scale, int64_t zero_point) {
  const bool has_8_bits = type == Type::kInt8 || type == Type::kUint8;
  if (!has_8_bits && type != Type::kInt16 && type != Type::kUint16) return std::nullopt;
  return Encoding{has_8_bits ? ElementType::kInt8 : ElementType::kInt16, scale, zero_point - OffsetOf(type)};
}

Encoding PlainEncodingOf(Type type) {
  if (const std::optional<Encoding> grid = GridFor(type, 1, 0)) return *grid;
  if (type == Type::kFloat32) return {};
  if (type == Type::kBool) return {ElementType::kBool};
  if (type == Type::kInt32 || type == Type::kInt64) return {ElementType::kInt32};
  throw Unsupported("it computes with {} data, for which neither the NPU nor TFLite Micro has operators", NameOf(type))
      .Remedy(IsFloat(type) ? "use float32" : "quantise activations to 8 or 16 bits");
}

Encoding GridUpTo(double largest) {
  return {ElementType::kInt16, static_cast<float>(std::clamp(largest / INT16_MAX, kLeastScale, kMostScale)), 0};
}

std::optional<Encoding> GridOf(const Builder& b, const Value& value) {
  if (!IsFloat(value.type) || value.table) return std::nullopt;
  if (value.constant) {
    const Quantization& grid = value.quantization;
    if (grid.scales.size() != 1 || grid.scales[0] <= 0) return std::nullopt;
    return GridFor(value.constant->type(), grid.scales[0], grid.zero_points[0]);
  }
  const Encoding encoding = b.EncodingOf(value.tensor);
  return encoding.is_float() ? std::nullopt : std::optional(encoding);
}

std::optional<Array> TableOf(const Builder& b, const Value& value) {
  if (value.table || value.constant) return value.table;
  const Encoding encoding = b.EncodingOf(value.tensor);
  if (encoding.type != ElementType::kInt8) return std::nullopt;
  return Array::Of(value.type, {kTableSize}, [&](int64_t i) {
    const auto stored = static_cast<double>(i + INT8_MIN);
    return IsFloat(value.type) ? RealOf(stored, encoding) : stored + static_cast<double>(OffsetOf(value.type));
  });
}

double LargestOf(Builder& b, const Value& value) {
  if (const std::optional<Array> numbers = ListedNumbersOf(b, value)) return numbers->Largest();
  const std::optional<Encoding> grid = GridOf(b, value);
  return grid ? LargestOn(*grid) : HUGE_VAL;
}

double LargestOn(const Encoding& grid) {
  return std::max(-RealOf(RangeOf(grid).lowest, grid), RealOf(RangeOf(grid).highest, grid));
}

Value Encoded(Builder& b, Value value, const Encoding& encoding) {
  value.tensor = ConvertedTensor(b, value, encoding);
  value.table.reset();
  return value;
}

int TensorOf(Builder& b, const Value& value, const Order& order, const Encoding& encoding) {
  if (value.constant) return ConstantIn(b, NumbersOf(b, Transposed(b, value, order)), encoding);
  // The narrower side is the one to move: floats only the CPU can. Of equal sides, other readers may share the first.
  if (BitsOf(encoding.type) >= BitsOf(b.EncodingOf(value.tensor).type))
    return Encoded(b, Arranged(b, value, order), encoding).tensor;
  return Arranged(b, Encoded(b, value, encoding), order).tensor;
}

Encoding EncodingToPick(Builder& b, std::span<const Value> values, const Goal& goal) {
  const auto computed = std::ranges::find_if(values, [](const Value& value) { return !value.constant; });
  const Value& first = computed == values.end() ? values.front() : *computed;
  if (!IsFloat(first.type))
    return first.constant || first.table ? PlainEncodingOf(first.type) : b.EncodingOf(first.tensor);
  if (goal) return *goal;
  const std::optional<Encoding> grid = GridOf(b, first);
  const auto lies_on_it = [&](const Value& value) {
    return GridOf(b, value) == grid || (value.constant && LargestError(NumbersOf(b, value), *grid) == 0);
  };
  return grid && std::ranges::all_of(values, lies_on_it) ? *grid : Encoding{};
}

Encoding EncodingToAverage(Builder& b, const Value& value, const Goal& goal) {
  if (goal && GridOf(b, value) == goal) return *goal;
  return WideGridOf(b, value, goal ? goal->scale / 4 : 0).value_or(Encoding{});
}

std::vector<Encoding> EncodingsToCompute(Builder& b, const std::vector<Term>& terms, const Goal& goal) {
  if (!goal) return std::vector<Encoding>(terms.size() + 1);
  const bool is_narrow = goal->type == ElementType::kInt8 && std::ranges::all_of(terms, [&](const Term& term) {
                           return GridOf(b, term.value).value_or(Encoding{}).type == ElementType::kInt8;
                         });
  std::vector<Encoding> encodings;
  for (const auto& [value, gain] : terms) {
    const std::optional<Encoding> grid = is_narrow ? GridOf(b, value) : WideGridOf(b, value, goal->scale / 2 / gain);
    if (!grid) return std::vector<Encoding>(terms.size() + 1);
    encodings.push_back(*grid);
  }
  encodings.push_back(is_narrow ? *goal : Finer(*goal));
  return encodings;
}

}  // namespace carina::onnx
