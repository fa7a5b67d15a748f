#pragma once

// What convolutions and pools share. Both are done on *images*: values whose shape is NHWC. A sequence has one row.

#include <optional>

#include "core/base/window.h"
#include "core/frontend/onnx/call.h"

namespace carina::onnx {

// Of a value that is NCHW or NCW, or of weights with the same axes. Throws Unsupported for other ranks.
Value AsImage(Builder& b, const Value& value);
// An image as NCHW, or as NCW if the rank is 3.
Value FromImage(Builder& b, const Value& image, int rank);

// An attribute with a number for the height and one for the width, of which a sequence has only the last. `part` is 1
// for the second half of the pads.
Shape PairOf(const Call& call, std::string_view name, int64_t otherwise, int parts = 1, int part = 0);

// How a node's window slides over an image.
struct Sliding {
  Window window;
  Shape input, result;   // The result has the input's channels.
  Shape declared_after;  // The node's own padding after each axis. With ceil_mode, a last window may reach beyond it.

  // What the windows reach of padding, for each axis.
  Shape before() const { return {0, window.y.pad_before, window.x.pad_before, 0}; }
  Shape after() const { return {0, window.y.PadAfter(input[1], result[1]), window.x.PadAfter(input[2], result[2]), 0}; }
  // TFLite's name for that, if it has one.
  std::optional<tflite::Padding> padding() const;
};

// Without its padding.
Window WindowOf(const Call& call, const Shape& kernel);
Sliding SlidingOf(const Call& call, const Shape& image, const Shape& kernel);

tflite::Options ConvolutionOptionsOf(const Window& window, tflite::Padding padding);

}  // namespace carina::onnx
