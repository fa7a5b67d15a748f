// MaxPool and AveragePool.

#include <algorithm>

#include "core/frontend/onnx/call.h"
#include "core/frontend/onnx/elementwise.h"
#include "core/frontend/onnx/layers.h"
#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/moves.h"
#include "core/frontend/onnx/windows.h"
#include "core/frontend/tflite/own_operators.h"

namespace carina::onnx {
namespace {

Sliding SlidingOfPool(const Call& call, const Value& image) {
  if (image.constant) throw Unsupported("its input is constant").Remedy("export with constant folding");
  Expect(call.Numbers("kernel_shape").has_value(), "it has no kernel_shape");
  return SlidingOf(call, image.shape, PairOf(call, "kernel_shape", 1));
}

bool IsDilated(const Window& window) {
  return window.y.extent() != window.y.kernel || window.x.extent() != window.x.kernel;
}

// `image` is held as the pool is to read it. Its padding is that of `sliding`.
Value Pooled(Builder& b, std::string type, const Value& image, const Sliding& sliding) {
  const auto& [y, x] = sliding.window;
  tflite::Options options{
      "Pool2DOptions",
      {{"filter_height", y.kernel}, {"filter_width", x.kernel}, {"stride_h", y.stride}, {"stride_w", x.stride}}};
  if (const std::optional<tflite::Padding> padding = sliding.padding()) {
    options.fields["padding"] = *padding;
  } else {
    type = kPaddedAverageOperator;
    options.fields["pad_before"] = Shape{y.pad_before, x.pad_before};
  }
  const int tensor = Arranged(b, image, PlainOrder(4)).tensor;
  return Held(b.Add(type, {tensor}, b.EncodingOf(tensor), sliding.result, options), sliding.result, PlainOrder(4),
              image);
}

// Puts all the padding before, and some of that after, into the image itself.
void PadImage(Builder& b, Value& image, Sliding& sliding, const Shape& after, double fill) {
  image = Arranged(b, image, PlainOrder(4));
  image = Padded(b, image, sliding.before(), after, Scalar(fill, image.type), b.EncodingOf(image.tensor));
  sliding.input = image.shape;
  sliding.window.y.pad_before = sliding.window.x.pad_before = 0;
}

void TranslateMaxPool(Call& call) {
  Builder& b = call.b;
  Value image = AsImage(b, call.In(0));
  Sliding sliding = SlidingOfPool(call, image);
  image = Encoded(b, image, EncodingToPick(b, {&image, 1}, call.goal));
  const bool is_dilated = IsDilated(sliding.window);
  if (is_dilated || !sliding.padding()) PadImage(b, image, sliding, sliding.after(), FactsOf(image.type).lowest);
  if (!is_dilated) return call.Give(FromImage(b, Pooled(b, "MAX_POOL_2D", image, sliding), call.In(0).rank()));
  // No pool has a dilation, so each tap is a slice.
  for (const int axis : {1, 2}) {
    const WindowAxis& window = axis == 1 ? sliding.window.y : sliding.window.x;
    const auto tap = [&, whole = image](int64_t k) {
      return SlicedAlong(b, whole, axis, k * window.dilation, sliding.result[axis], window.stride);
    };
    image = tap(0);
    for (int64_t k = 1; k < window.kernel; ++k) image = Apply(b, "MAXIMUM", {image, tap(k)});
  }
  call.Give(FromImage(b, image, call.In(0).rank()));
}

// Where every window has the same divisor, an average is a depthwise layer, which takes any padding, dilation and
// scale.
Value AveragedByWeights(Builder& b, const Value& image, const Sliding& sliding, const Goal& goal) {
  const Window& window = sliding.window;
  const int64_t channels = image.shape[3];
  const Array taps =
      b.Compute(Type::kInt16, {channels, window.y.kernel, window.x.kernel, 1}, [](int64_t) { return 1; });
  const Layer layer{"CONV_2D",
                    ConvolutionOptionsOf(window, tflite::kValid),
                    {ConstantValue(taps), std::vector(channels, 1 / static_cast<float>(window.taps()))},
                    {},
                    sliding.result,
                    sliding.before(),
                    sliding.after()};
  return Held(AddLayer(b, image, layer, goal), sliding.result, PlainOrder(4));
}

// The CPU has no pool with any padding that does not count. So it does count, and each result is then corrected.
Value AveragedFloats(Builder& b, Value image, Sliding sliding) {
  const auto& [y, x] = sliding.window;
  const Array gains = b.Compute(Type::kFloat32, {sliding.result[1], sliding.result[2], 1}, [&](int64_t i) {
    const int64_t row = i / sliding.result[2], column = i % sliding.result[2];
    const int64_t count =
        y.Reads({row, row + 1}, image.shape[1]).size() * x.Reads({column, column + 1}, image.shape[2]).size();
    return static_cast<double>(sliding.window.taps()) / static_cast<double>(count);
  });
  PadImage(b, image, sliding, sliding.after(), 0);
  return Apply(b, "MUL", {Pooled(b, "AVERAGE_POOL_2D", image, sliding), ConstantValue(gains)});
}

void TranslateAveragePool(Call& call) {
  Builder& b = call.b;
  Value image = AsImage(b, call.Floats(0));
  Sliding sliding = SlidingOfPool(call, image);
  const bool counts_padding = call.Int("count_include_pad") != 0, is_padded = sliding.padding() != tflite::kValid;
  // Before opset 19 and in QLinearAveragePool, ONNX Runtime also counts what a last window reaches beyond the padding.
  if (call.Int("opset", call.opset) < 19) sliding.declared_after = sliding.after();
  const bool has_one_divisor =
      !is_padded || (counts_padding && std::ranges::equal(sliding.after(), sliding.declared_after, std::less_equal()));
  const std::optional<Encoding> grid = GridOf(b, image);
  const bool weights_are_quicker = grid && call.goal && (is_padded || grid != call.goal);
  if (has_one_divisor && (weights_are_quicker || IsDilated(sliding.window)))
    return call.Give(FromImage(b, AveragedByWeights(b, image, sliding, call.goal), call.In(0).rank()));
  if (IsDilated(sliding.window))
    throw Unsupported("it has a dilation, and padding that does not count").Remedy("count the padding");

  image = Encoded(b, image, EncodingToAverage(b, image, call.goal));
  if (counts_padding && is_padded) PadImage(b, image, sliding, sliding.declared_after, 0);
  for (const int axis : {1, 2}) {
    const int64_t kernel = axis == 1 ? sliding.window.y.kernel : sliding.window.x.kernel;
    Expect(std::max(sliding.before()[axis], sliding.after()[axis]) < kernel, "a window lies wholly in its padding");
  }
  const bool has_kernel = sliding.padding() || !b.EncodingOf(image.tensor).is_float();
  const Value averages = has_kernel ? Pooled(b, "AVERAGE_POOL_2D", image, sliding) : AveragedFloats(b, image, sliding);
  call.Give(FromImage(b, averages, call.In(0).rank()));
}

}  // namespace

std::span<const Translator> PoolTranslators() {
  static constexpr Translator kTranslators[] = {
      {"AveragePool", TranslateAveragePool, "1-D and 2-D; any padding, `ceil_mode` and `count_include_pad`"},
      {"MaxPool", TranslateMaxPool, "1-D and 2-D; any padding, dilation and `ceil_mode`; without indices", 1},
  };
  return kTranslators;
}

}  // namespace carina::onnx
