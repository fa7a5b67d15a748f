// Resize.

#include <algorithm>

#include "core/frontend/onnx/call.h"
#include "core/frontend/onnx/layers.h"
#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/moves.h"
#include "core/frontend/tflite/own_operators.h"
#include "core/graph/ir/builder.h"

namespace carina::onnx {
namespace {

// One axis that a resize changes.
struct Stretch {
  int axis;
  int64_t from, to;
  double scale;  // It need not be to / from.
};

std::vector<Stretch> StretchesOf(const Call& call) {
  const Shape& shape = call.In(0).shape;
  const int rank = call.In(0).rank();
  const std::vector<int> axes = call.Numbers("axes") ? AxesOf(call.IntList("axes"), rank) : PlainOrder(rank);
  const bool has_sizes = call.Has(3) && call.In(3).elements() > 0;
  const Array given = has_sizes ? call.Known(3, "sizes") : call.Known(2, "scales");
  Expect(given.size() == std::ssize(axes), "it has {} sizes or scales for {} axes", given.size(), axes.size());
  if (call.Text("keep_aspect_ratio_policy", "stretch") != "stretch")
    throw Unsupported("it keeps the aspect ratio").Remedy("give the size of each axis");
  std::vector<Stretch> stretches;
  for (int64_t k = 0; k < given.size(); ++k) {
    const auto from = static_cast<double>(shape[axes[k]]);
    const double to = has_sizes ? given[k] : std::floor(static_cast<float>(from * given[k]));
    Expect(to >= 1 && to <= INT32_MAX, "it gives axis {} the size {}", axes[k], to);
    const Stretch stretch{axes[k], shape[axes[k]], static_cast<int64_t>(to), has_sizes ? to / from : given[k]};
    LimitListed(stretch.to);
    if (stretch.scale != 1) stretches.push_back(stretch);
  }
  return stretches;
}

// Where an output lies in the input. ONNX Runtime works in floats, which decides the ties of the nearest modes.
template <typename Real>
Real PositionOf(const std::string& rule, const Stretch& stretch, int64_t output) {
  const auto at = static_cast<Real>(output), scale = static_cast<Real>(stretch.scale), half = static_cast<Real>(0.5);
  const auto from = static_cast<Real>(stretch.from), to = static_cast<Real>(stretch.to);
  const Real centred = (at + half) / scale - half;
  if (rule == "half_pixel") return centred;
  if (rule == "pytorch_half_pixel") return stretch.to > 1 ? centred : 0;
  if (rule == "half_pixel_symmetric") return centred + half * from * (1 - to / (scale * from));
  if (rule == "align_corners") return stretch.to > 1 ? at * (from - 1) / (to - 1) : 0;
  if (rule == "asymmetric") return at / scale;
  if (rule == "tf_half_pixel_for_nn") return (at + half) / scale;
  throw Unsupported("its coordinate_transformation_mode is '{}'", rule).Remedy("slice the input, and resize that");
}

std::string RuleOf(const Call& call) { return call.Text("coordinate_transformation_mode", "half_pixel"); }

std::vector<int64_t> NearestIndicesOf(const Call& call, const Stretch& stretch) {
  const std::string rule = RuleOf(call), mode = call.Text("nearest_mode", "round_prefer_floor");
  const bool rounds_up = mode == "ceil" || mode == "round_prefer_floor";
  Expect(rounds_up || mode == "floor" || mode == "round_prefer_ceil", "its nearest_mode '{}' is unknown", mode);
  const double shift = mode.starts_with("round") ? 0.5 : 0;
  std::vector<int64_t> indices;
  for (int64_t output = 0; output < stretch.to; ++output) {
    const double at = PositionOf<float>(rule, stretch, output);
    const double index = rounds_up ? std::ceil(at - shift) : std::floor(at + shift);
    indices.push_back(static_cast<int64_t>(std::clamp(index, 0.0, static_cast<double>(stretch.from - 1))));
  }
  return indices;
}

// A computed value as TFLite would resize it: an image, whose height and width are the two stretched axes.
struct Plane {
  Order order;
  Shape input, result;  // Of the images.
  Shape shape;          // Of the resized value.
};

std::optional<Plane> PlaneOf(const Value& x, const std::vector<Stretch>& stretches) {
  if (x.constant || x.rank() < 3 || x.rank() > 4) return std::nullopt;
  Plane plane{.order = ChannelsLast(x.rank()), .shape = x.shape};
  for (const Stretch& stretch : stretches) plane.shape[stretch.axis] = stretch.to;
  const auto stretches_axis = [&](int axis) { return std::ranges::count(stretches, axis, &Stretch::axis) > 0; };
  if (stretches_axis(1)) plane.order = PlainOrder(x.rank());
  if (stretches_axis(0) || stretches_axis(plane.order.back())) return std::nullopt;
  plane.input = Permuted(x.shape, plane.order);
  plane.result = Permuted(plane.shape, plane.order);
  for (Shape* image : {&plane.input, &plane.result}) {
    if (image->size() == 3) image->insert(image->begin() + 1, 1);
  }
  return plane;
}

Value ResizedByNearest(const Call& call, Value x, const std::vector<Stretch>& stretches) {
  Builder& b = call.b;
  if (!x.constant) x = Encoded(b, x, EncodingToPick(b, {&x, 1}, call.goal));
  const auto is_as_tflite = [&](const Stretch& stretch) {
    const float step = static_cast<float>(stretch.from) / static_cast<float>(stretch.to);
    return std::ranges::all_of(NearestIndicesOf(call, stretch), [&, output = 0.0F](int64_t index) mutable {
      return index == std::min(static_cast<int64_t>(output++ * step), stretch.from - 1);
    });
  };
  if (const std::optional<Plane> plane = PlaneOf(x, stretches); plane && std::ranges::all_of(stretches, is_as_tflite)) {
    const int image = b.Reshaped(Arranged(b, x, plane->order).tensor, plane->input);
    const int resized = b.Add("RESIZE_NEAREST_NEIGHBOR", {image, b.Ints({plane->result[1], plane->result[2]})},
                              b.EncodingOf(image), plane->result, {"ResizeNearestNeighborOptions", {}});
    return Held(resized, plane->shape, plane->order, x);
  }
  for (const Stretch& stretch : stretches) x = Taken(b, x, stretch.axis, NearestIndicesOf(call, stretch));
  return x;
}

// The positions as fractions with one small denominator, in the form of a ResizeAxis.
std::optional<Shape> FractionsOf(const std::string& rule, const Stretch& stretch) {
  // Together with the error of float32 positions in ONNX Runtime, that keeps int16 data within a step or two.
  constexpr double kTolerance = 2e-5;
  constexpr int64_t kMostParts = 4096;
  if (stretch.from == 1) return Shape{1, 1, 0};
  const double first = PositionOf<double>(rule, stretch, 0);
  const double step = stretch.to == 1 ? 1 : PositionOf<double>(rule, stretch, 1) - first;
  for (int64_t parts = 1; parts <= kMostParts; ++parts) {
    const auto error_of = [&](double real) {
      return std::abs(std::round(real * static_cast<double>(parts)) / static_cast<double>(parts) - real);
    };
    const auto in_parts = [&](double real) {
      return static_cast<int64_t>(std::llround(real * static_cast<double>(parts)));
    };
    if (error_of(first) + error_of(step) * static_cast<double>(stretch.to - 1) <= kTolerance && in_parts(step) > 0)
      return Shape{parts, in_parts(step), in_parts(first)};
  }
  return std::nullopt;
}

// Nothing unless the NPU can do it.
std::optional<Value> ResizedLinearly(const Call& call, const Value& x, const std::vector<Stretch>& stretches) {
  Builder& b = call.b;
  const std::optional<Plane> plane = PlaneOf(x, stretches);
  const Encoding encoding = EncodingToAverage(b, x, call.goal);
  if (!plane || encoding.is_float()) return std::nullopt;
  tflite::Options options{"", {{"y", Shape{1, 1, 0}}, {"x", Shape{1, 1, 0}}}};
  for (const Stretch& stretch : stretches) {
    const std::optional<Shape> fractions = FractionsOf(RuleOf(call), stretch);
    if (!fractions || (call.Int("antialias") != 0 && stretch.scale < 1)) return std::nullopt;
    options.fields[PlaceOf(stretch.axis, plane->order) == x.rank() - 2 ? "x" : "y"] = *fractions;
  }
  const int image = b.Reshaped(TensorOf(b, x, plane->order, encoding), plane->input);
  return Held(b.Add(kLinearResizeOperator, {image}, encoding, plane->result, options), plane->shape, plane->order);
}

// What each input adds to each output.
Array ResizeMatrixOf(const Call& call, const Stretch& stretch, bool is_cubic) {
  const double a = call.Float("cubic_coeff_a", -0.75);
  const auto kernel = [&](double d) {
    if (!is_cubic) return std::max(1 - d, 0.0);
    if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
  };
  const double width = call.Int("antialias") != 0 ? std::max(1 / stretch.scale, 1.0) : 1;
  const bool excludes_outside = call.Int("exclude_outside") != 0;
  const std::string rule = RuleOf(call);
  std::vector<double> row;
  double total = 0;
  return call.b.Compute(Type::kFloat32, {stretch.to, stretch.from}, [&](int64_t i) {
    if (i % stretch.from == 0) {
      row.assign(stretch.from, 0);
      total = 0;
      const double at = PositionOf<double>(rule, stretch, i / stretch.from);
      for (int64_t tap = std::llround(at - 2 * width); tap <= std::llround(at + 2 * width); ++tap) {
        const int64_t input = std::clamp<int64_t>(tap, 0, stretch.from - 1);
        const double weight =
            input != tap && excludes_outside ? 0 : kernel(std::abs(static_cast<double>(tap) - at) / width);
        row[input] += weight;
        total += weight;
      }
    }
    return row[i % stretch.from] / total;
  });
}

// Any resize is a product with a matrix along each axis. Those have floats, and so run on the CPU.
Value ResizedByMatrices(const Call& call, Value x, const std::vector<Stretch>& stretches, bool is_cubic) {
  Builder& b = call.b;
  for (const Stretch& stretch : stretches) {
    const Order order = WithLast(PlainOrder(x.rank()), {stretch.axis});
    const int64_t rows = x.elements() / stretch.from;
    const Weights weights{ConstantValue(ResizeMatrixOf(call, stretch, is_cubic))};
    const Layer layer{"FULLY_CONNECTED", {"FullyConnectedOptions", {}}, weights, {}, {rows, stretch.to}};
    Shape shape = x.shape;
    shape[stretch.axis] = stretch.to;
    x = Held(AddLayer(b, Reshaped(b, Transposed(b, x, order), {rows, stretch.from}), layer, {}), shape, order);
  }
  return x;
}

void TranslateResize(Call& call) {
  if (call.In(0).elements() == 0) throw Unsupported("its input is empty");
  const std::vector<Stretch> stretches = StretchesOf(call);
  const std::string mode = call.Text("mode", "nearest");
  if (stretches.empty()) return call.Give(call.In(0));
  if (mode == "nearest") return call.Give(ResizedByNearest(call, call.In(0), stretches));
  Expect(mode == "linear" || mode == "cubic", "its mode '{}' is unknown", mode);

  // A QOperator model resizes its integers as they are.
  Value x = call.In(0);
  const bool has_integers = !x.constant && (x.type == Type::kInt8 || x.type == Type::kUint8);
  if (has_integers) {
    call.goal = EncodingToPick(call.b, {&x, 1}, {});
    x = Encoded(call.b, x, *call.goal);
    x.type = Type::kFloat32;
  } else {
    call.Floats(0);
  }
  std::optional<Value> resized = mode == "linear" ? ResizedLinearly(call, x, stretches) : std::nullopt;
  if (!resized) resized = ResizedByMatrices(call, x, stretches, mode == "cubic");
  if (has_integers) resized = Encoded(call.b, *resized, *call.goal);
  resized->type = call.In(0).type;
  call.Give(*resized);
}

}  // namespace

std::span<const Translator> ResizeTranslators() {
  static constexpr Translator kTranslators[] = {{"Resize", TranslateResize,
                                                 "nearest along any axes, and linear along two; cubic, antialiased and "
                                                 "other linear forms on the CPU; no cropping"}};
  return kTranslators;
}

}  // namespace carina::onnx
