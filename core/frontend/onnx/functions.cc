// The elementwise operators, as formulas.

#include <map>
#include <numbers>

#include "core/frontend/onnx/call.h"
#include "core/frontend/onnx/conversions.h"
#include "core/frontend/onnx/elementwise.h"
#include "core/frontend/onnx/layers.h"
#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/moves.h"
#include "core/frontend/tflite/own_operators.h"

namespace carina::onnx {
namespace {

// A value with operators. C++ does not say in which order operands are evaluated, and the order of operators shows in
// the artifact, so at most one operand in an expression may be a formula that has not been named.
class Formula {
 public:
  Formula(Builder& b, Value value) : b_(b), value_(std::move(value)) {}
  explicit Formula(const Call& call) : Formula(call.b, call.Floats(0)) {}

  const Value& value() const { return value_; }

  Formula operator()(std::string_view type) const { return {b_, Apply(b_, type, {value_})}; }
  Formula operator()(std::string_view type, const Formula& other) const {
    return {b_, Apply(b_, type, {value_, other.value_})};
  }
  Formula operator()(std::string_view type, double number) const { return (*this)(type, Number(number)); }
  Formula Number(double number) const { return {b_, Scalar(number, value_.type)}; }

  Formula operator+(const auto& other) const { return (*this)("ADD", other); }
  Formula operator*(const auto& other) const { return (*this)("MUL", other); }
  Formula operator/(const auto& other) const { return (*this)("DIV", other); }
  Formula AtLeast(double bound) const { return (*this)("MAXIMUM", bound); }
  Formula AtMost(double bound) const { return (*this)("MINIMUM", bound); }

 private:
  Builder& b_;
  Value value_;
};

template <Formula (*kFormula)(const Call&, const Formula&)>
void TranslateFormula(Call& call) {
  call.Give(kFormula(call, Formula(call)).value());
}

// The input where it is positive, and elsewhere `negative`, which is 0 where it is.
Formula Rectified(const Formula& x, const Formula& negative) { return x.AtLeast(0) + negative; }

Formula Elu(const Call& call, const Formula& x) { return Rectified(x, x.AtMost(0)("ELU") * call.Float("alpha", 1)); }

Formula Celu(const Call& call, const Formula& x) {
  const double alpha = call.Float("alpha", 1);
  return Rectified(x, ((x.AtMost(0) / alpha)("EXP") + -1.0) * alpha);
}

Formula Selu(const Call& call, const Formula& x) {
  return Rectified(x, x.AtMost(0)("ELU") * call.Float("alpha", 1.67326319)) * call.Float("gamma", 1.05070102);
}

Formula Ramp(const Formula& x, double slope, double middle) { return (x * slope + middle).AtLeast(0).AtMost(1); }

Formula HardSigmoid(const Call& call, const Formula& x) {
  return Ramp(x, call.Float("alpha", 0.2), call.Float("beta", 0.5));
}

Formula HardSwish(const Call&, const Formula& x) { return x * Ramp(x, 1.0 / 6, 0.5); }

Formula Softplus(const Call&, const Formula& x) { return Rectified(x, (x("ABS")("NEG")("EXP") + 1.0)("LOG")); }

Formula Softsign(const Call&, const Formula& x) { return x / (x("ABS") + 1.0); }

Formula Mish(const Call& call, const Formula& x) { return x * Softplus(call, x)("TANH"); }

Formula Gelu(const Call& call, const Formula& x) {
  using namespace std::numbers;
  const std::string approximation = call.Text("approximate", "none");
  Expect(approximation == "none" || approximation == "tanh", "its approximation '{}' is unknown", approximation);
  const Formula gate =
      approximation == "none" ? (x / sqrt2)(kErfOperator) : ((x * x * x * 0.044715 + x) * (sqrt2 * inv_sqrtpi))("TANH");
  return x * (gate + 1.0) * 0.5;
}

Formula Reciprocal(const Call&, const Formula& x) { return x.Number(1) / x; }

Formula Tan(const Call&, const Formula& x) {
  const Formula cosine = x("COS");
  return x("SIN") / cosine;
}

Formula ThresholdedRelu(const Call& call, const Formula& x) {
  const Formula is_above = x("GREATER", call.Float("alpha", 1));
  return {call.b, Apply(call.b, "SELECT_V2", {is_above.value(), x.value(), Scalar(0)}, call.goal)};
}

// The TFLite operator that does the same.
std::string_view CounterpartOf(const Node& node) {
  static const std::map<std::string_view, std::string_view> kCounterparts = {
      {"Abs", "ABS"},          {"Add", "ADD"},
      {"And", "LOGICAL_AND"},  {"Ceil", "CEIL"},
      {"Cos", "COS"},          {"Div", "DIV"},
      {"Equal", "EQUAL"},      {"Erf", kErfOperator},
      {"Exp", "EXP"},          {"Floor", "FLOOR"},
      {"Greater", "GREATER"},  {"GreaterOrEqual", "GREATER_EQUAL"},
      {"Less", "LESS"},        {"LessOrEqual", "LESS_EQUAL"},
      {"Log", "LOG"},          {"Max", "MAXIMUM"},
      {"Mean", "ADD"},         {"Min", "MINIMUM"},
      {"Mod", "FLOOR_MOD"},    {"Mul", "MUL"},
      {"Neg", "NEG"},          {"Not", "LOGICAL_NOT"},
      {"Or", "LOGICAL_OR"},    {"Round", "ROUND"},
      {"Sigmoid", "LOGISTIC"}, {"Sign", "SIGN"},
      {"Sin", "SIN"},          {"Sqrt", "SQRT"},
      {"Sub", "SUB"},          {"Sum", "ADD"},
      {"Tanh", "TANH"},        {"Xor", "NOT_EQUAL"},
  };
  return kCounterparts.at(node.type);
}

template <size_t kInputs>
void TranslateDirectly(Call& call) {
  Expect(call.inputs.size() == kInputs, "it has {} inputs, not {}", call.inputs.size(), kInputs);
  if (call.Int("fmod") != 0)
    throw Unsupported("its remainder has the sign of the dividend").Remedy("use torch.remainder");
  call.Give(Apply(call.b, CounterpartOf(call.node), call.AllInputs(), call.goal));
}

// Max, Min, Sum and Mean take any number of inputs.
void TranslateAcrossInputs(Call& call) {
  const std::vector<Value> inputs = call.AllInputs();
  const bool is_mean = call.node.type == "Mean", picks = !is_mean && call.node.type != "Sum";
  Value result = inputs[0];
  for (size_t k = 1; k < inputs.size(); ++k) {
    const bool has_goal = picks || (!is_mean && k + 1 == inputs.size());
    result = Apply(call.b, CounterpartOf(call.node), {result, inputs[k]}, has_goal ? call.goal : std::nullopt);
  }
  const Value count = Scalar(static_cast<double>(inputs.size()), result.type);
  call.Give(is_mean ? Apply(call.b, "DIV", {result, count}, call.goal) : result);
}

void TranslateRelu(Call& call) {
  Builder& b = call.b;
  Value x = call.In(0);
  if (x.constant || GridOf(b, x).value_or(Encoding{}).type != ElementType::kInt16)
    return call.Give(Apply(b, "MAXIMUM", {x, Scalar(0, x.type)}, call.goal));
  // int16 data has no table, and unlike a maximum, this operator fuses with the layer before it.
  x.tensor = b.Add("RELU", {x.tensor}, b.EncodingOf(x.tensor), b.ShapeOf(x.tensor));
  call.Give(x);
}

void TranslateClip(Call& call) {
  Value x = call.In(0);
  for (const int bound : {1, 2}) {
    if (!call.Has(bound)) continue;
    Expect(call.In(bound).type == x.type && call.In(bound).elements() == 1, "a bound is not one {}", NameOf(x.type));
    x = Apply(call.b, bound == 1 ? "MAXIMUM" : "MINIMUM", {x, Reshaped(call.b, call.In(bound), {})}, call.goal);
  }
  call.Give(x);
}

void TranslateWhere(Call& call) {
  Expect(call.In(0).type == Type::kBool && call.In(1).type == call.In(2).type,
         "it needs a bool condition, and two inputs of one type");
  call.Give(Apply(call.b, "SELECT_V2", {call.In(0), call.In(1), call.In(2)}, call.goal));
}

// TFLite Micro has no POW, so the usual powers are spelled without it.
void TranslatePow(Call& call) {
  Builder& b = call.b;
  const Value &x = call.In(0), exponent = CastTo(b, call.In(1), x.type);
  const bool is_scalar = exponent.constant && exponent.elements() == 1 && exponent.rank() <= x.rank();
  const double power = is_scalar ? NumbersOf(b, exponent)[0] : 0;
  if (power == 0.5) return call.Give(Apply(b, "SQRT", {x}));
  if (power != 2 && power != 3) return call.Give(Apply(b, "POW", {x, exponent}));
  call.Give(Apply(b, "MUL", {power == 2 ? x : Apply(b, "MUL", {x, x}), x}, call.goal));
}

// Float slopes would lose too much in 8 bits, so each gets a scale of its own. One of the two sides is always 0, and so
// their sum needs no second rounding.
Value Sloped(Builder& b, const Value& x, const Value& slopes, Goal goal) {
  const Value positive = Apply(b, "MAXIMUM", {x, Scalar(0)}), negative = Apply(b, "MINIMUM", {x, Scalar(0)});
  const std::optional<Encoding> grid = GridOf(b, x);
  const bool is_narrow = grid && grid->type == ElementType::kInt8;
  // A quantiser gives the result no grid unless a neighbour needs one. Of 8-bit data it still fits int16.
  constexpr double kSteepestSlope = 4;
  const double steepest = std::max(LargestOf(b, slopes), 1.0);
  if (!goal && is_narrow && steepest <= kSteepestSlope) goal = GridUpTo(steepest * LargestOn(*grid));
  const bool becomes_table = is_narrow && slopes.constant && slopes.elements() == 1;
  if (!goal || !grid || x.constant || becomes_table)
    return Apply(b, "ADD", {positive, Apply(b, "MUL", {negative, slopes})}, goal);

  const Shape along = WithRank(slopes.shape, x.shape.size());
  const auto axis = static_cast<int>(std::ranges::find(along, slopes.elements()) - along.begin());
  const Value below = Encoded(b, negative, *grid);
  const Value sloped = slopes.constant && slopes.elements() > 1 && axis < x.rank()
                           ? ScaledByChannel(b, below, axis, NumbersOf(b, slopes), {}, goal)
                           : Apply(b, "MUL", {below, slopes}, goal);
  return Apply(b, "ADD", {Encoded(b, positive, *goal), Encoded(b, sloped, *goal)}, goal);
}

void TranslateLeakyRelu(Call& call) {
  call.Give(Sloped(call.b, call.Floats(0), Scalar(call.Float("alpha", 0.01)), call.goal));
}

void TranslatePRelu(Call& call) {
  const Value &x = call.Floats(0), &slopes = call.Floats(1);
  Expect(JointShape({x.shape, slopes.shape}) == x.shape, "its slopes {} do not suit its input {}",
         ShapeText(slopes.shape), ShapeText(x.shape));
  call.Give(Sloped(call.b, x, slopes, call.goal));
}

}  // namespace

std::span<const Translator> FunctionTranslators() {
  static constexpr std::string_view kTable = "a function of one tensor";
  static constexpr Translator kTranslators[] = {
      {"Abs", TranslateDirectly<1>, kTable},
      {"Add", TranslateDirectly<2>, ""},
      {"And", TranslateDirectly<2>, ""},
      {"Ceil", TranslateDirectly<1>, kTable},
      {"Celu", TranslateFormula<Celu>, kTable},
      {"Clip", TranslateClip, "", 1},
      {"Cos", TranslateDirectly<1>, kTable},
      {"Div", TranslateDirectly<2>, "on the CPU if the divisor is computed, unless all is quantised to 8 bits"},
      {"Elu", TranslateFormula<Elu>, kTable},
      {"Equal", TranslateDirectly<2>, ""},
      {"Erf", TranslateDirectly<1>, kTable},
      {"Exp", TranslateDirectly<1>, kTable},
      {"Floor", TranslateDirectly<1>, kTable},
      {"Gelu", TranslateFormula<Gelu>, kTable},
      {"Greater", TranslateDirectly<2>, ""},
      {"GreaterOrEqual", TranslateDirectly<2>, ""},
      {"HardSigmoid", TranslateFormula<HardSigmoid>, kTable},
      {"HardSwish", TranslateFormula<HardSwish>, kTable},
      {"LeakyRelu", TranslateLeakyRelu, ""},
      {"Less", TranslateDirectly<2>, ""},
      {"LessOrEqual", TranslateDirectly<2>, ""},
      {"Log", TranslateDirectly<1>, kTable},
      {"Max", TranslateAcrossInputs, "", kAllInputs},
      {"Mean", TranslateAcrossInputs, ""},
      {"Min", TranslateAcrossInputs, "", kAllInputs},
      {"Mish", TranslateFormula<Mish>, kTable},
      {"Mod", TranslateDirectly<2>, "without `fmod`"},
      {"Mul", TranslateDirectly<2>, ""},
      {"Neg", TranslateDirectly<1>, kTable},
      {"Not", TranslateDirectly<1>, ""},
      {"Or", TranslateDirectly<2>, ""},
      {"Pow", TranslatePow, "a function of one tensor, if the exponent is one constant"},
      {"PRelu", TranslatePRelu, ""},
      {"Reciprocal", TranslateFormula<Reciprocal>, kTable},
      {"Relu", TranslateRelu, "", 1},
      {"Round", TranslateDirectly<1>, kTable},
      {"Selu", TranslateFormula<Selu>, kTable},
      {"Sigmoid", TranslateDirectly<1>, kTable},
      {"Sign", TranslateDirectly<1>, kTable},
      {"Sin", TranslateDirectly<1>, kTable},
      {"Softplus", TranslateFormula<Softplus>, kTable},
      {"Softsign", TranslateFormula<Softsign>, kTable},
      {"Sqrt", TranslateDirectly<1>, kTable},
      {"Sub", TranslateDirectly<2>, ""},
      {"Sum", TranslateAcrossInputs, ""},
      {"Tan", TranslateFormula<Tan>, kTable},
      {"Tanh", TranslateDirectly<1>, kTable},
      {"ThresholdedRelu", TranslateFormula<ThresholdedRelu>, kTable},
      {"Where", TranslateWhere, ""},
      {"Xor", TranslateDirectly<2>, ""},
  };
  return kTranslators;
}

}  // namespace carina::onnx
