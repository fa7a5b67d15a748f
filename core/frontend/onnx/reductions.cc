// Reductions, global pools, and the operators that rank.

#include "core/frontend/onnx/reductions.h"

#include <algorithm>
#include <map>

#include "core/frontend/common/layers.h"
#include "core/frontend/onnx/call.h"
#include "core/frontend/onnx/elementwise.h"
#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/moves.h"

namespace carina::onnx {
namespace {

Value ReducedConstant(Builder& b, const std::string& type, Value value, const std::vector<int>& axes) {
  static const std::map<std::string, std::string_view> kSteps = {
      {"MEAN", "ADD"}, {"SUM", "ADD"}, {"REDUCE_MAX", "MAXIMUM"}, {"REDUCE_MIN", "MINIMUM"}, {"REDUCE_PROD", "MUL"}};
  const int64_t elements = value.elements();
  for (const int axis : axes) {
    const Value whole = ConstantValue(NumbersOf(b, value));
    LimitPieces(whole.shape[axis], "constants along an axis");
    value = SlicedAlong(b, whole, axis, 0, 1);
    for (int64_t i = 1; i < whole.shape[axis]; ++i)
      value = Apply(b, kSteps.at(type), {value, SlicedAlong(b, whole, axis, i, 1)});
  }
  const int64_t count = elements / value.elements();
  return type == "MEAN" ? Apply(b, "DIV", {value, Scalar(static_cast<double>(count), value.type)}) : value;
}

// Of the input and of the result.
std::vector<Encoding> EncodingsToReduce(Builder& b, const std::string& type, const Value& value, int64_t count,
                                        const Goal& goal) {
  if (type == "REDUCE_MAX" || type == "REDUCE_MIN") return std::vector(2, EncodingToPick(b, {&value, 1}, goal));
  if (!IsFloat(value.type) && PlainEncodingOf(value.type).type != ElementType::kInt32)
    throw Unsupported("it does arithmetic on {} data", NameOf(value.type)).Remedy("cast the data to int32 or float32");
  if (!IsFloat(value.type) || type == "REDUCE_PROD") return std::vector(2, PlainEncodingOf(value.type));
  if (type == "MEAN" && !goal) return std::vector(2, EncodingToAverage(b, value, goal));
  // The errors of a sum's terms mostly cancel, but equal terms have equal errors.
  return EncodingsToCompute(b, {{value, type == "SUM" ? static_cast<double>(count) : 1}}, goal);
}

Value WithoutAxes(Builder& b, const Value& value, const std::vector<int>& axes) {
  Shape shape;
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(value.shape[axis]);
  }
  return Reshaped(b, value, shape);
}

Value ReducedByKind(const Call& call, const std::vector<int>& axes) {
  Builder& b = call.b;
  const Value& x = call.In(0);
  const std::string& kind = call.node.type;
  if (kind == "ReduceMean" || kind == "GlobalAveragePool") return Reduced(b, "MEAN", x, axes, call.goal);
  if (kind == "ReduceMax" || kind == "GlobalMaxPool") return Reduced(b, "REDUCE_MAX", x, axes, call.goal);
  if (kind == "ReduceMin") return Reduced(b, "REDUCE_MIN", x, axes, call.goal);
  if (kind == "ReduceProd") return Reduced(b, "REDUCE_PROD", x, axes);
  if (kind == "ReduceSum") return Reduced(b, "SUM", x, axes, call.goal);
  if (kind == "ReduceL1") return Reduced(b, "SUM", Apply(b, "ABS", {x}), axes, call.goal);
  if (kind == "ReduceSumSquare") return Reduced(b, "SUM", Apply(b, "MUL", {x, x}), axes, call.goal);
  if (kind == "ReduceL2") return Apply(b, "SQRT", {Reduced(b, "SUM", Apply(b, "MUL", {x, x}), axes)});
  if (kind == "ReduceLogSum") return Apply(b, "LOG", {Reduced(b, "SUM", x, axes)});
  const Value floats = x.constant ? x : Encoded(b, call.Floats(0), {}), most = Reduced(b, "REDUCE_MAX", floats, axes);
  const Value sum = Reduced(b, "SUM", Apply(b, "EXP", {Apply(b, "SUB", {floats, most})}), axes);
  return Apply(b, "ADD", {Apply(b, "LOG", {sum}), most});
}

void TranslateReduce(Call& call) {
  const int rank = call.In(0).rank();
  std::vector<int> axes = AxesOf(call.IntsOrAttribute(1, "axes"), rank);
  if (axes.empty() && call.Int("noop_with_empty_axes") == 0) axes = PlainOrder(rank);
  const Value result = ReducedByKind(call, axes);
  call.Give(call.Int("keepdims", 1) != 0 ? result : WithoutAxes(call.b, result, axes));
}

void TranslateGlobalPool(Call& call) {
  const Order all = PlainOrder(call.Floats(0, 3).rank());
  call.Give(ReducedByKind(call, {all.begin() + 2, all.end()}));
}

void TranslateArgExtreme(Call& call) {
  Builder& b = call.b;
  Value x = call.In(0);
  const int axis = AxisOf(call.Int("axis"), x.rank());
  const int64_t last = x.shape[axis] - 1;
  const bool is_reversed = call.Int("select_last_index") != 0, is_max = call.node.type == "ArgMax";
  if (is_reversed) x = SlicedAlong(b, x, axis, last, last + 1, -1);
  const Order order = WithLast(OrderFor(b, x), {axis});
  const int tensor = TensorOf(b, x, order, EncodingToPick(b, {&x, 1}, {}));
  Shape shape = x.shape, stored = Permuted(x.shape, order);
  shape[axis] = 1;
  stored.pop_back();
  const int indices =
      b.Add(is_max ? "ARG_MAX" : "ARG_MIN", {tensor, b.Ints({x.rank() - 1})}, {ElementType::kInt32}, stored,
            {is_max ? "ArgMaxOptions" : "ArgMinOptions", {{"output_type", static_cast<int64_t>(ElementType::kInt32)}}});
  Value result = Held(indices, shape, order, {Type::kInt64});
  if (is_reversed) result = Apply(b, "SUB", {Scalar(static_cast<double>(last), Type::kInt64), result});
  call.Give(call.Int("keepdims", 1) != 0 ? result : WithoutAxes(b, result, {axis}));
}

void TranslateTopK(Call& call) {
  Builder& b = call.b;
  const Value& x = call.In(0);
  const int axis = AxisOf(call.Int("axis", -1), x.rank());
  const std::vector<int64_t> count = call.Ints(1, "k");
  Expect(count.size() == 1 && count[0] >= 1 && count[0] <= x.shape[axis], "its k does not suit the shape {}",
         ShapeText(x.shape));
  if (call.Int("largest", 1) == 0) throw Unsupported("it takes the smallest values").Remedy("negate its input");
  const Order order = WithLast(OrderFor(b, x), {axis});
  const Encoding encoding = EncodingToPick(b, {&x, 1}, {});
  const int tensor = TensorOf(b, x, order, encoding);
  Shape shape = x.shape;
  shape[axis] = count[0];
  const int values = b.Add("TOPK_V2", {tensor, b.Ints(count)}, encoding, Permuted(shape, order));
  call.Give(Held(values, shape, order, {x.type}));
  call.Give(Held(b.SecondResult(values, {ElementType::kInt32}), shape, order, {Type::kInt64}));
}

void TranslateCumSum(Call& call) {
  Builder& b = call.b;
  const Value& x = call.Floats(0, 1);
  const std::vector<int64_t> axis = call.Ints(1, "axis");
  Expect(axis.size() == 1, "its axis is not one number");
  const Order order = OrderFor(b, x);
  const std::vector<int> inputs = {TensorOf(b, x, order, {}), b.Ints({PlaceOf(AxisOf(axis[0], x.rank()), order)})};
  const tflite::Options options{"CumsumOptions",
                                {{"exclusive", call.Int("exclusive")}, {"reverse", call.Int("reverse")}}};
  call.Give(Held(b.Add("CUMSUM", inputs, {}, Permuted(x.shape, order), options), x.shape, order));
}

}  // namespace

Value Reduced(Builder& b, const std::string& type, const Value& value, const std::vector<int>& axes, const Goal& goal) {
  if (value.elements() == 0) throw Unsupported("its input is empty");
  Shape shape = value.shape;
  for (const int axis : axes) shape[axis] = 1;
  if (shape == value.shape) return value;
  if (value.constant) return ReducedConstant(b, type, value, axes);
  const std::vector<Encoding> encodings =
      EncodingsToReduce(b, type, value, value.elements() / ElementCount(shape), goal);
  const Order order = OrderFor(b, value);
  std::vector<int64_t> places;
  for (const int axis : axes) places.push_back(PlaceOf(axis, order));
  std::ranges::sort(places);
  const std::vector<int> inputs = {TensorOf(b, value, order, encodings[0]), b.Ints(places)};
  const int result = b.Add(type, inputs, encodings[1], Permuted(shape, order), {"ReducerOptions", {{"keep_dims", 1}}});
  return Held(result, shape, order, {value.type});
}

std::span<const Translator> ReductionTranslators() {
  static constexpr std::string_view kAnyAxes = "any axes", kInFloats = "in floats, on the CPU";
  static constexpr Translator kTranslators[] = {
      {"ArgMax", TranslateArgExtreme, "any axis"},
      {"ArgMin", TranslateArgExtreme, "any axis"},
      {"CumSum", TranslateCumSum, kInFloats},
      {"GlobalAveragePool", TranslateGlobalPool, ""},
      {"GlobalMaxPool", TranslateGlobalPool, "", 1},
      {"ReduceL1", TranslateReduce, kAnyAxes},
      {"ReduceL2", TranslateReduce, kInFloats},
      {"ReduceLogSum", TranslateReduce, kInFloats},
      {"ReduceLogSumExp", TranslateReduce, kInFloats},
      {"ReduceMax", TranslateReduce, kAnyAxes, 1},
      {"ReduceMean", TranslateReduce, kAnyAxes},
      {"ReduceMin", TranslateReduce, kAnyAxes, 1},
      {"ReduceProd", TranslateReduce, "of constants and integers"},
      {"ReduceSum", TranslateReduce, kAnyAxes},
      {"ReduceSumSquare", TranslateReduce, kAnyAxes},
      {"TopK", TranslateTopK, "the largest, for a constant k"},
  };
  return kTranslators;
}

}  // namespace carina::onnx
