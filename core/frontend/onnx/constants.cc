// The operators that make constants. Every shape is known, so what a model computes from shapes folds.

#include <algorithm>

#include "core/frontend/onnx/call.h"
#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/moves.h"

namespace carina::onnx {
namespace {

void TranslateConstant(Call& call) {
  for (const char* name : {"value", "value_float", "value_floats", "value_int", "value_ints"}) {
    if (const std::optional<Array> value = call.Numbers(name)) return call.Give(ConstantValue(*value));
  }
  throw Unsupported("its value is sparse, text or missing");
}

void TranslateConstantOfShape(Call& call) {
  const std::optional<Array> value = call.Numbers("value");
  const Value element = value ? Reshaped(call.b, ConstantValue(*value), {}) : Scalar(0);
  call.Give(Broadcast(call.b, element, call.Ints(0, "shape")));
}

void TranslateShape(Call& call) {
  const Shape& shape = call.In(0).shape;
  const int64_t rank = std::ssize(shape);
  const auto within = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = within(call.Int("start")), end = std::max(within(call.Int("end", rank)), start);
  call.Give(ConstantValue(Array::Of(Type::kInt64, {end - start}, [&](int64_t i) { return shape[start + i]; })));
}

void TranslateSize(Call& call) { call.Give(Scalar(static_cast<double>(call.In(0).elements()), Type::kInt64)); }

void TranslateRange(Call& call) {
  const auto number = [&](int input, std::string_view what) {
    const Array known = call.Known(input, what);
    Expect(known.size() == 1, "its {} is not one number", what);
    return known[0];
  };
  const double start = number(0, "start"), limit = number(1, "limit"), step = number(2, "step");
  const double count = std::ceil((limit - start) / step);
  Expect(count <= INT32_MAX, "it gives too many values");
  call.Give(ConstantValue(call.b.Compute(call.In(0).type, {static_cast<int64_t>(std::max(count, 0.0))},
                                         [&](int64_t i) { return start + static_cast<double>(i) * step; })));
}

void TranslateTrilu(Call& call) {
  const Array x = call.Known(0, "input");
  const std::vector<int64_t> shift = call.Has(1) ? call.Ints(1, "diagonal") : Shape{0};
  Expect(x.shape().size() >= 2 && shift.size() == 1, "it needs matrices, and one diagonal");
  const int64_t rows = x.shape().end()[-2], columns = x.shape().back();
  const bool keeps_upper = call.Int("upper", 1) != 0;
  call.Give(ConstantValue(call.b.Compute(x.type(), x.shape(), [&](int64_t i) {
    const int64_t above = i % columns - i / columns % rows - shift[0];
    return (keeps_upper ? above >= 0 : above <= 0) ? x[i] : 0;
  })));
}

}  // namespace

std::span<const Translator> ConstantTranslators() {
  static constexpr Translator kTranslators[] = {
      {"Constant", TranslateConstant, "folded"}, {"ConstantOfShape", TranslateConstantOfShape, "folded"},
      {"Range", TranslateRange, "folded"},       {"Shape", TranslateShape, "folded; an open batch is taken as 1"},
      {"Size", TranslateSize, "folded"},         {"Trilu", TranslateTrilu, "of a constant, such as a mask; folded"},
  };
  return kTranslators;
}

}  // namespace carina::onnx
