#include "core/frontend/onnx/windows.h"

#include "core/base/math.h"
#include "core/frontend/onnx/layout.h"

namespace carina::onnx {

Value AsImage(Builder& b, const Value& value) {
  Expect(value.rank() >= 3 && value.elements() > 0, "the shape {} is no batch of channels", ShapeText(value.shape));
  if (value.rank() > 4) {
    throw Unsupported("its window has {} axes", value.rank() - 2)
        .Remedy("merge an axis into the batch or the channels, and use a 2-D operator");
  }
  const Value moved = Transposed(b, value, ChannelsLast(value.rank()));
  const Shape& s = moved.shape;
  return value.rank() == 4 ? moved : Reshaped(b, moved, {s[0], 1, s[1], s[2]});
}

Value FromImage(Builder& b, const Value& image, int rank) {
  const Shape& s = image.shape;
  return Transposed(b, rank == 4 ? image : Reshaped(b, image, {s[0], s[2], s[3]}), Inverse(ChannelsLast(rank)));
}

Shape PairOf(const Call& call, std::string_view name, int64_t otherwise, int parts, int part) {
  const int64_t axes = call.In(0).rank() - 2;
  const Shape given = call.IntList(name, Shape(parts * axes, otherwise));
  Expect(std::ssize(given) == parts * axes, "its attribute '{}' has {} values, not {}", name, given.size(),
         parts * axes);
  const Shape pair = {axes == 1 ? otherwise : given[part * axes], given[part * axes + axes - 1]};
  Expect(std::min(pair[0], pair[1]) >= otherwise, "its attribute '{}' is out of range", name);
  return pair;
}

std::optional<tflite::Padding> Sliding::padding() const {
  const Shape first = before(), last = after();
  if (first == Shape(4) && last == Shape(4)) return tflite::kValid;
  for (const int axis : {1, 2}) {
    WindowAxis unpadded = axis == 1 ? window.y : window.x;
    unpadded.pad_before = 0;
    if (result[axis] != CeilDiv(input[axis], unpadded.stride) ||
        first[axis] != unpadded.PadAfter(input[axis], result[axis]) / 2)
      return std::nullopt;
  }
  return tflite::kSame;
}

Window WindowOf(const Call& call, const Shape& kernel) {
  const Shape strides = PairOf(call, "strides", 1), dilations = PairOf(call, "dilations", 1);
  const Window window{{kernel[0], strides[0], dilations[0]}, {kernel[1], strides[1], dilations[1]}};
  Expect(std::max(window.y.extent(), window.x.extent()) <= INT32_MAX, "its window is too large");
  return window;
}

Sliding SlidingOf(const Call& call, const Shape& image, const Shape& kernel) {
  Sliding sliding{WindowOf(call, kernel), image, image, Shape(4)};
  const std::string rule = call.Text("auto_pad", "NOTSET");
  const bool is_same = rule == "SAME_UPPER" || rule == "SAME_LOWER";
  Expect(is_same || rule == "NOTSET" || rule == "VALID", "its auto_pad '{}' is unknown", rule);
  for (const int axis : {1, 2}) {
    WindowAxis& window = axis == 1 ? sliding.window.y : sliding.window.x;
    int64_t& after = sliding.declared_after[axis];
    if (is_same) {
      const int64_t total = window.PadAfter(image[axis], CeilDiv(image[axis], window.stride));
      window.pad_before = rule == "SAME_UPPER" ? total / 2 : total - total / 2;
      after = total - window.pad_before;
    } else if (rule == "NOTSET") {
      window.pad_before = PairOf(call, "pads", 0, 2, 0)[axis - 1];
      after = PairOf(call, "pads", 0, 2, 1)[axis - 1];
    }
    const int64_t room = window.pad_before + image[axis] + after - window.extent();
    int64_t steps = FloorDiv(room, window.stride);
    // A further window counts only if it starts before the padding at the end.
    if (call.Int("ceil_mode") != 0 && room % window.stride != 0 &&
        (steps + 1) * window.stride < window.pad_before + image[axis])
      ++steps;
    Expect(steps >= 0, "its window exceeds the shape {}", ShapeText(call.In(0).shape));
    sliding.result[axis] = steps + 1;
  }
  return sliding;
}

tflite::Options ConvolutionOptionsOf(const Window& window, tflite::Padding padding) {
  return {"Conv2DOptions",
          {{"padding", padding},
           {"stride_h", window.y.stride},
           {"stride_w", window.x.stride},
           {"dilation_h_factor", window.y.dilation},
           {"dilation_w_factor", window.x.dilation}}};
}

}  // namespace carina::onnx
