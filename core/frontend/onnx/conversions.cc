// QuantizeLinear, DequantizeLinear and Cast.

#include "core/frontend/onnx/conversions.h"

#include <algorithm>

#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/moves.h"

namespace carina::onnx {
namespace {

struct ScalesAndZeroPoints {
  Array scales, zero_points;
};

ScalesAndZeroPoints ParametersOf(const Call& call, Type integers) {
  Expect(!IsFloat(integers) && integers != Type::kBool && integers != Type::kInt64, "its quantised side is {}",
         NameOf(integers));
  const auto known = [&](int input) {
    if (call.In(input).constant) return NumbersOf(call.b, call.In(input));
    throw Unsupported("it computes its scale or its zero point at run time").Remedy("quantise the model statically");
  };
  const Array scales = known(1);
  const Array zero_points =
      call.Has(2) ? known(2) : call.b.Compute(integers, scales.shape(), [](int64_t) { return 0; });
  Expect(scales.type() == Type::kFloat32 && scales.size() > 0, "it has no float32 scale");
  Expect(std::isfinite(scales.Largest()), "its scale is not a finite number");
  Expect(zero_points.type() == integers && zero_points.size() == scales.size(),
         "its zero point is {} of shape {}, for {} data and a scale of shape {}", NameOf(zero_points.type()),
         ShapeText(zero_points.shape()), NameOf(integers), ShapeText(scales.shape()));
  return {scales, zero_points};
}

// For each element of a constant operand, the index of its scale and zero point.
class ParameterIndex {
 public:
  ParameterIndex(const Call& call, const Shape& scales) : block_(call.Int("block_size")) {
    const Shape& shape = call.In(0).shape;
    if (ElementCount(scales) == 1) return;
    axis_ = AxisOf(call.Int("axis", 1), call.In(0).rank());
    size_ = shape[axis_];
    inner_ = DenseStrides(shape)[axis_];
    Shape needed = is_blocked() ? shape : Shape{size_};
    if (is_blocked()) needed[axis_] = blocks_ = (size_ + block_ - 1) / block_;
    Expect(scales == needed, "its scale has the shape {}, but axis {} of the shape {} needs {}", ShapeText(scales),
           axis_, ShapeText(shape), ShapeText(needed));
  }

  int axis() const { return axis_; }
  bool is_blocked() const { return block_ > 0; }

  int64_t operator()(int64_t element) const {
    const int64_t along = element / inner_ % size_;
    if (blocks_ == 0) return along;
    return (element / inner_ / size_ * blocks_ + along / block_) * inner_ + element % inner_;
  }

 private:
  int64_t block_, blocks_ = 0, size_ = 1, inner_ = 1;
  int axis_ = 0;
};

void TranslateQuantize(Call& call) {
  const Value& x = call.In(0);
  Expect(x.type == Type::kFloat32, "its input is {}", NameOf(x.type));
  const Type type = QuantisedTypeOf(call);
  if (!x.constant) {
    Value integers = Encoded(call.b, x, GridOfConversion(call, type));
    integers.type = type;
    return call.Give(integers);
  }
  const ScalesAndZeroPoints parameters = ParametersOf(call, type);
  const ParameterIndex index(call, parameters.scales.shape());
  const Array numbers = NumbersOf(call.b, x);
  call.Give(ConstantValue(call.b.Compute(type, x.shape, [&](int64_t i) {
    const int64_t k = index(i);
    return std::nearbyint(static_cast<float>(numbers[i] / parameters.scales[k])) + parameters.zero_points[k];
  })));
}

void TranslateDequantize(Call& call) {
  Value x = call.In(0);
  if (!x.constant) {
    x = Encoded(call.b, x, GridOfConversion(call, x.type));
    x.type = Type::kFloat32;
    return call.Give(x);
  }
  const ScalesAndZeroPoints parameters = ParametersOf(call, x.type);
  const ParameterIndex index(call, parameters.scales.shape());
  if (index.is_blocked()) {
    const Array& stored = *x.constant;
    return call.Give(ConstantValue(call.b.Compute(Type::kFloat32, x.shape, [&](int64_t i) {
      return (stored[i] - parameters.zero_points[index(i)]) * parameters.scales[index(i)];
    })));
  }
  x.type = Type::kFloat32;
  x.quantization = {{}, parameters.zero_points.Ints(), index.axis()};
  for (int64_t k = 0; k < parameters.scales.size(); ++k)
    x.quantization.scales.push_back(static_cast<float>(parameters.scales[k]));
  call.Give(x);
}

void TranslateCast(Call& call) { call.Give(CastTo(call.b, call.In(0), TypeNumbered(call.Int("to")))); }

void TranslateCastLike(Call& call) { call.Give(CastTo(call.b, call.In(0), call.In(1).type)); }

// A narrower integer type keeps the low bits.
Array CastArray(Builder& b, const Array& from, Type type) {
  const TypeFacts& facts = FactsOf(type);
  const bool wraps = !IsFloat(from.type()) && !IsFloat(type) && type != Type::kBool && type != Type::kInt64;
  const double period = facts.highest - facts.lowest + 1;
  return b.Compute(type, from.shape(), [&](int64_t i) {
    return wraps ? from[i] - period * std::floor((from[i] - facts.lowest) / period) : from[i];
  });
}

}  // namespace

Type QuantisedTypeOf(const Call& call) {
  if (call.Has(2)) return call.In(2).type;
  return call.Int("output_dtype") == 0 ? Type::kUint8 : TypeNumbered(call.Int("output_dtype"));
}

Encoding GridOfConversion(const Call& call, Type integers) {
  const auto [scales, zero_points] = ParametersOf(call, integers);
  if (scales.size() != 1)
    throw Unsupported("it has {} scales for a computed tensor", scales.size()).Remedy("give each activation one scale");
  Expect(scales[0] >= kLeastScale && scales[0] <= kMostScale, "its scale is {}, but must be from {} to {}",
         static_cast<float>(scales[0]), kLeastScale, kMostScale);
  const std::optional<Encoding> grid = GridFor(integers, static_cast<float>(scales[0]), zero_points.Ints()[0]);
  if (!grid)
    throw Unsupported("it has {} activations", NameOf(integers)).Remedy("quantise activations to 8 or 16 bits");
  return *grid;
}

Value CastTo(Builder& b, const Value& value, Type type) {
  if (type == value.type) return value;
  if (value.constant) return ConstantValue(CastArray(b, NumbersOf(b, value), type));
  const Encoding from = PlainEncodingOf(value.type), to = PlainEncodingOf(type);
  Value result = value;
  if (from.scale != 0 && !value.table && type == Type::kFloat32) {
    // Narrow integers lie on the grid of whole numbers.
    result = Encoded(b, value, from);
  } else if (const std::optional<Array> table = TableOf(b, value)) {
    result.table = CastArray(b, *table, type);
  } else if (value.type == Type::kBool && type == Type::kFloat32) {
    result.tensor = b.Add("CAST", {value.tensor}, PlainEncodingOf(Type::kInt8), b.ShapeOf(value.tensor));
  } else if (OffsetOf(value.type) != 0 || OffsetOf(type) != 0) {
    throw Unsupported("it casts {} to {} at run time", NameOf(value.type), NameOf(type)).Remedy("use signed integers");
  } else if (from != to) {
    const int tensor = Encoded(b, value, from).tensor;
    result.tensor = b.Add("CAST", {tensor}, to, b.ShapeOf(tensor));
  }
  result.type = type;
  return result;
}

std::span<const Translator> ConversionTranslators() {
  static constexpr Translator kTranslators[] = {
      {"Cast", TranslateCast, "at run time, int64 is computed as int32"},
      {"CastLike", TranslateCastLike, "as Cast"},
      {"DequantizeLinear", TranslateDequantize, "also of com.microsoft; activations have one scale"},
      {"QuantizeLinear", TranslateQuantize, "also of com.microsoft; activations have one scale"},
  };
  return kTranslators;
}

}  // namespace carina::onnx
