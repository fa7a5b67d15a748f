// Conv and ConvTranspose.

#include <algorithm>

#include "core/base/math.h"
#include "core/frontend/onnx/call.h"
#include "core/frontend/onnx/layers.h"
#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/moves.h"
#include "core/frontend/onnx/windows.h"

namespace carina::onnx {
namespace {

std::vector<double> BiasOf(const Call& call, int64_t outputs) {
  std::vector<double> bias(outputs);
  if (!call.Has(2)) return bias;
  const Array given = call.Known(2, "bias");
  Expect(given.size() == outputs, "it has {} biases for {} output channels", given.size(), outputs);
  for (int64_t k = 0; k < outputs; ++k) bias[k] = given[k];
  return bias;
}

void ExpectSuitableWeights(const Call& call, bool holds) {
  Expect(holds && call.In(0).rank() == call.In(1).rank(), "its weights {} do not suit its input {} in {} groups",
         ShapeText(call.In(1).shape), ShapeText(call.In(0).shape), call.Int("group", 1));
}

void TranslateConv(Call& call) {
  Builder& b = call.b;
  const Value image = AsImage(b, call.Floats(0));
  Weights weights = WeightsOf(b, call.Floats(1, 3));
  weights.values = AsImage(b, weights.values);
  const Shape taps = weights.values.shape;
  const int64_t groups = call.Int("group", 1);
  ExpectSuitableWeights(call, image.shape[3] == taps[3] * groups && taps[0] % groups == 0);

  const Sliding sliding = SlidingOf(call, image.shape, {taps[1], taps[2]});
  Layer layer{"CONV_2D", ConvolutionOptionsOf(sliding.window, sliding.padding().value_or(tflite::kValid)), weights,
              BiasOf(call, taps[0]), sliding.result};
  layer.result[3] = taps[0];
  if (!sliding.padding()) std::tie(layer.pad_before, layer.pad_after) = std::pair(sliding.before(), sliding.after());
  call.Give(FromImage(b, Held(AddLayer(b, image, layer, call.goal), layer.result, PlainOrder(4)), call.In(0).rank()));
}

// The part of a transposed convolution's whole result that it keeps along one axis.
struct Kept {
  int64_t first, count;
  int64_t whole;
};

Kept KeptAlong(const Call& call, const WindowAxis& window, int64_t size, int axis) {
  const int64_t whole = (size - 1) * window.stride + window.extent();
  const int64_t padded = whole + PairOf(call, "output_padding", 0)[axis];
  const std::string rule = call.Text("auto_pad", "NOTSET");
  Kept kept{0, padded, whole};
  if (call.Numbers("output_shape") || rule == "SAME_UPPER" || rule == "SAME_LOWER") {
    kept.count =
        call.Numbers("output_shape") ? PairOf(call, "output_shape", 1)[axis] : std::min(size * window.stride, padded);
    const int64_t cut = std::max<int64_t>(padded - kept.count, 0);
    kept.first = rule == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
  } else if (rule == "NOTSET") {
    kept.first = PairOf(call, "pads", 0, 2, 0)[axis];
    kept.count -= kept.first + PairOf(call, "pads", 0, 2, 1)[axis];
  }
  Expect(kept.count >= 1 && kept.count <= INT32_MAX, "its padding leaves {} elements of an axis", kept.count);
  return kept;
}

// TFLite's operator has neither groups nor dilation. So the weights of `count` groups, from `first` on, are spread over
// one kernel that has zeros elsewhere. `weights` is [outputs of a group, height, width, all inputs].
Weights SpreadWeights(Builder& b, const Weights& weights, const Window& window, int64_t depth, int64_t first,
                      int64_t count) {
  const Array& dense = weights.values.constant.value();
  const Shape& from = dense.shape();
  const Shape to = {count * from[0], window.y.extent(), window.x.extent(), count * depth};
  const Array spread = b.Compute(dense.type(), to, [&](int64_t i) {
    const int64_t input = i % to[3], x = i / to[3] % to[2], y = i / to[3] / to[2] % to[1];
    const int64_t output = i / to[3] / to[2] / to[1];
    if (input / depth != output / from[0] || y % window.y.dilation != 0 || x % window.x.dilation != 0) return 0.0;
    const int64_t tap = (output % from[0] * from[1] + y / window.y.dilation) * from[2] + x / window.x.dilation;
    return dense[tap * from[3] + first * depth + input];
  });
  Weights result{ConstantValue(spread)};
  for (int64_t group = 0; group < count; ++group)
    result.scales.insert(result.scales.end(), weights.scales.begin(), weights.scales.end());
  return result;
}

void TranslateConvTranspose(Call& call) {
  Builder& b = call.b;
  const Value image = AsImage(b, call.Floats(0));
  Order outputs_first = PlainOrder(call.Floats(1, 3).rank());
  std::swap(outputs_first[0], outputs_first[1]);
  Weights weights = WeightsOf(b, Transposed(b, call.In(1), outputs_first));
  weights.values = AsImage(b, weights.values);
  const Shape taps = weights.values.shape, &input = image.shape;
  const int64_t groups = call.Int("group", 1);
  ExpectSuitableWeights(call, groups >= 1 && taps[3] == input[3] && taps[3] % groups == 0);
  const std::vector<double> bias = BiasOf(call, groups * taps[0]);

  const Window window = WindowOf(call, {taps[1], taps[2]});
  const Kept y = KeptAlong(call, window.y, input[1], 0), x = KeptAlong(call, window.x, input[2], 1);
  const auto is_as_same = [](const Kept& kept, int64_t size, int64_t stride) {
    return kept.count == size * stride && kept.first == std::max<int64_t>(kept.whole - kept.count, 0) / 2;
  };
  // Any other padding is cut off the whole result afterwards.
  const bool is_same = is_as_same(y, input[1], window.y.stride) && is_as_same(x, input[2], window.x.stride);
  const auto made = [&](const Kept& kept) {
    return is_same ? kept.count : std::max(kept.whole, kept.first + kept.count);
  };
  const tflite::Options options{"TransposeConvOptions",
                                {{"padding", is_same ? tflite::kSame : tflite::kValid},
                                 {"stride_h", window.y.stride},
                                 {"stride_w", window.x.stride}}};

  // Small groups are taken together, up to a depth that keeps the NPU's multipliers busy.
  constexpr int64_t kUsefulDepth = 16;
  const int64_t depth = input[3] / groups, at_once = CeilDiv(kUsefulDepth, depth);
  std::vector<Value> pieces;
  for (int64_t first = 0; first < groups; first += at_once) {
    const int64_t count = std::min(at_once, groups - first);
    const Layer layer{"TRANSPOSE_CONV",
                      options,
                      SpreadWeights(b, weights, window, depth, first, count),
                      {bias.begin() + first * taps[0], bias.begin() + (first + count) * taps[0]},
                      {input[0], made(y), made(x), count * taps[0]}};
    const Value channels = SlicedAlong(b, image, 3, first * depth, count * depth);
    const Value whole = Held(AddLayer(b, channels, layer, call.goal), layer.result, PlainOrder(4));
    pieces.push_back(Sliced(b, whole, {{0, is_same ? 0 : y.first, is_same ? 0 : x.first, 0}, {1, 1, 1, 1}},
                            {input[0], y.count, x.count, layer.result[3]}));
  }
  call.Give(FromImage(b, Concatenated(b, pieces, 3), call.In(0).rank()));
}

}  // namespace

std::span<const Translator> ConvolutionTranslators() {
  static constexpr std::string_view kNote = "1-D and 2-D; any padding, stride, dilation and groups; constant weights";
  static constexpr Translator kTranslators[] = {{"Conv", TranslateConv, kNote},
                                                {"ConvTranspose", TranslateConvTranspose, kNote}};
  return kTranslators;
}

}  // namespace carina::onnx
