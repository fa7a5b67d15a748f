#include "core/frontend/onnx/elementwise.h"

#include <algorithm>
#include <array>

#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/moves.h"
#include "core/frontend/onnx/strided.h"
#include "core/frontend/tflite/own_operators.h"

namespace carina::onnx {
namespace {

using Numbers = const std::array<double, 3>&;

struct Primitive {
  std::string_view type;
  double (*evaluate)(Numbers);
  enum Kind : uint8_t { kComputes, kPicks, kDecides } kind = kComputes;  // The last gives bool.
};

constexpr double Verdict(bool holds) { return holds ? 1 : 0; }

constexpr Primitive kPrimitives[] = {
    {"ADD", [](Numbers v) { return v[0] + v[1]; }},
    {"SUB", [](Numbers v) { return v[0] - v[1]; }},
    {"MUL", [](Numbers v) { return v[0] * v[1]; }},
    {"DIV", [](Numbers v) { return v[0] / v[1]; }},
    {"FLOOR_MOD", [](Numbers v) { return v[0] - v[1] * std::floor(v[0] / v[1]); }},
    {"POW", [](Numbers v) { return std::pow(v[0], v[1]); }},
    {"MAXIMUM", [](Numbers v) { return std::max(v[0], v[1]); }, Primitive::kPicks},
    {"MINIMUM", [](Numbers v) { return std::min(v[0], v[1]); }, Primitive::kPicks},
    {"SELECT_V2", [](Numbers v) { return v[0] != 0 ? v[1] : v[2]; }, Primitive::kPicks},
    {"EQUAL", [](Numbers v) { return Verdict(v[0] == v[1]); }, Primitive::kDecides},
    {"GREATER", [](Numbers v) { return Verdict(v[0] > v[1]); }, Primitive::kDecides},
    {"GREATER_EQUAL", [](Numbers v) { return Verdict(v[0] >= v[1]); }, Primitive::kDecides},
    {"LESS", [](Numbers v) { return Verdict(v[0] < v[1]); }, Primitive::kDecides},
    {"LESS_EQUAL", [](Numbers v) { return Verdict(v[0] <= v[1]); }, Primitive::kDecides},
    {"NOT_EQUAL", [](Numbers v) { return Verdict(v[0] != v[1]); }, Primitive::kDecides},
    {"LOGICAL_AND", [](Numbers v) { return Verdict(v[0] != 0 && v[1] != 0); }, Primitive::kDecides},
    {"LOGICAL_OR", [](Numbers v) { return Verdict(v[0] != 0 || v[1] != 0); }, Primitive::kDecides},
    {"LOGICAL_NOT", [](Numbers v) { return Verdict(v[0] == 0); }, Primitive::kDecides},
    {"ABS", [](Numbers v) { return std::abs(v[0]); }},
    {"CEIL", [](Numbers v) { return std::ceil(v[0]); }},
    {"COS", [](Numbers v) { return std::cos(v[0]); }},
    {"ELU", [](Numbers v) { return v[0] < 0 ? std::expm1(v[0]) : v[0]; }},
    {kErfOperator, [](Numbers v) { return std::erf(v[0]); }},
    {"EXP", [](Numbers v) { return std::exp(v[0]); }},
    {"FLOOR", [](Numbers v) { return std::floor(v[0]); }},
    {"LOG", [](Numbers v) { return std::log(v[0]); }},
    {"LOGISTIC", [](Numbers v) { return 1 / (1 + std::exp(-v[0])); }},
    {"NEG", [](Numbers v) { return -v[0]; }},
    {"ROUND", [](Numbers v) { return std::nearbyint(v[0]); }},
    {"SIGN", [](Numbers v) { return Verdict(v[0] > 0) - Verdict(v[0] < 0); }},
    {"SIN", [](Numbers v) { return std::sin(v[0]); }},
    {"SQRT", [](Numbers v) { return std::sqrt(v[0]); }},
    {"TANH", [](Numbers v) { return std::tanh(v[0]); }},
};

Array Evaluated(Builder& b, const Primitive& primitive, const std::vector<Array>& operands, Type type,
                const Shape& shape) {
  std::vector<Cursor> cursors;
  for (const Array& operand : operands) cursors.emplace_back(shape, BroadcastTo(operand.shape(), shape.size()));
  std::array<double, 3> numbers{};
  return b.Compute(type, shape, [&](int64_t) {
    for (size_t k = 0; k < operands.size(); ++k) numbers[k] = operands[k][cursors[k].Next()];
    return primitive.evaluate(numbers);
  });
}

// `source` is one of the operands, which is computed.
std::optional<Value> Tabulated(Builder& b, const Primitive& primitive, const std::vector<Value>& operands,
                               const Value& source, Type type) {
  std::vector<Array> tables;
  for (const Value& operand : operands) {
    const bool is_scalar = operand.constant && operand.elements() == 1;
    const bool is_source =
        std::tie(operand.tensor, operand.shape, operand.layout) == std::tie(source.tensor, source.shape, source.layout);
    if (!is_scalar && !is_source) return std::nullopt;
    const std::optional<Array> table = is_scalar ? NumbersOf(b, operand).Reshaped({}) : TableOf(b, operand);
    if (!table) return std::nullopt;
    tables.push_back(*table);
  }
  Value result = source;
  result.type = type;
  result.table = Evaluated(b, primitive, tables, type, TableOf(b, source).value().shape());
  return result;
}

// A quantiser gives a difference no grid unless a neighbour needs one. Of 8-bit data it still fits int16, with an error
// far below that of its operands.
Goal OwnGoalOfSum(Builder& b, const Value& left, const Value& right) {
  constexpr float kLeastRefinement = 16;
  const Encoding grid = GridUpTo(LargestOf(b, left) + LargestOf(b, right));
  for (const Value* operand : {&left, &right}) {
    if (!operand->constant && GridOf(b, *operand).value_or(Encoding{}).scale < kLeastRefinement * grid.scale) return {};
  }
  return grid;
}

// Of the operands, and last of the result.
std::vector<Encoding> EncodingsOf(Builder& b, const Primitive& primitive, const std::vector<Value>& operands,
                                  const Goal& goal) {
  const std::string_view type = primitive.type;
  const Value &left = operands.front(), &right = operands.back();
  if (primitive.kind == Primitive::kPicks) {
    std::vector encodings(operands.size() + 1, EncodingToPick(b, std::span(operands).last(2), goal));
    if (type == "SELECT_V2") encodings[0] = {ElementType::kBool};
    return encodings;
  }
  if (left.type == Type::kFloat32) {
    if (type == "ADD" || type == "SUB")
      return EncodingsToCompute(b, {{left, 1}, {right, 1}}, goal ? goal : OwnGoalOfSum(b, left, right));
    if (type == "MUL") return EncodingsToCompute(b, {{left, LargestOf(b, right)}, {right, LargestOf(b, left)}}, goal);
    if (type == "DIV") {
      std::vector<Encoding> encodings = EncodingsToCompute(b, {{left}, {right}}, goal);
      if (encodings[0].type == ElementType::kInt8) return encodings;
    }
  }
  std::vector encodings(operands.size() + 1, PlainEncodingOf(left.type));
  if (primitive.kind == Primitive::kDecides) {
    encodings.back() = {ElementType::kBool};
  } else if (encodings[0].scale != 0 || left.type == Type::kBool) {
    throw Unsupported("it does arithmetic on {} data", NameOf(left.type)).Remedy("cast the data to int32 or float32");
  }
  return encodings;
}

tflite::Options OptionsOfPrimitive(std::string_view type) {
  // That flag would give int16 data whose scales are powers of two a coarser formula.
  if (type == "ADD") return {"AddOptions", {{"pot_scale_int16", 0}}};
  if (type == "SUB") return {"SubOptions", {{"pot_scale_int16", 0}}};
  if (type == "MUL") return {"MulOptions", {}};
  return type == "DIV" ? tflite::Options{"DivOptions", {}} : tflite::Options{};
}

}  // namespace

Value Apply(Builder& b, std::string_view type, std::vector<Value> operands, const Goal& goal) {
  const Primitive* primitive = std::ranges::find(kPrimitives, type, &Primitive::type);
  CARINA_CHECK(primitive != std::end(kPrimitives), "{} is no elementwise operator", type);
  const Type result_type = primitive->kind == Primitive::kDecides ? Type::kBool : operands.back().type;
  std::vector<Shape> shapes;
  for (const Value& operand : operands) shapes.push_back(operand.shape);
  const Shape shape = JointShape(shapes);
  for (Value& operand : operands) operand = Reshaped(b, operand, WithRank(operand.shape, shape.size()));

  const auto source = std::ranges::find_if(operands, [](const Value& operand) { return !operand.constant; });
  if (source == operands.end()) {
    std::vector<Array> numbers;
    for (const Value& operand : operands) numbers.push_back(NumbersOf(b, operand));
    return ConstantValue(Evaluated(b, *primitive, numbers, result_type, shape));
  }
  if (std::optional<Value> result = Tabulated(b, *primitive, operands, *source, result_type)) return std::move(*result);
  if (type == "DIV" && IsFloat(result_type) && operands[1].constant && goal)
    return Apply(b, "MUL", {operands[0], Apply(b, "DIV", {Scalar(1), operands[1]})}, goal);

  const std::vector<Encoding> encodings = EncodingsOf(b, *primitive, operands, goal);
  const Order order = OrderFor(b, operands);
  std::vector<int> tensors;
  for (size_t k = 0; k < operands.size(); ++k) tensors.push_back(TensorOf(b, operands[k], order, encodings[k]));
  const int result =
      b.Add(std::string(type), tensors, encodings.back(), Permuted(shape, order), OptionsOfPrimitive(type));
  return Held(result, shape, order, {result_type});
}

}  // namespace carina::onnx
