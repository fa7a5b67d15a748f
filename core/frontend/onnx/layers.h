#pragma once

// The TFLite operators that multiply by constant weights.

#include <string>
#include <vector>

#include "core/frontend/onnx/encodings.h"

namespace carina::onnx {

struct Weights {
  // A constant with the outputs on its first axis and the inputs on its last. With scales it is int16 and less its zero
  // points, so it can be moved like any other.
  Value values;
  std::vector<float> scales;  // For each output; none if the model has not quantised them to 8 bits or fewer.
};

// Of a constant with the outputs on its first axis.
Weights WeightsOf(Builder& b, const Value& constant);

struct Layer {
  std::string type;  // CONV_2D, TRANSPOSE_CONV or FULLY_CONNECTED. A convolution becomes depthwise where it can.
  tflite::Options options;
  Weights weights;
  std::vector<double> bias;  // Real numbers for each output, or empty.
  Shape result;
  Shape pad_before, pad_after;  // What is added to the input first, for each axis; or empty.
};

// The result, for an input with the shape that TFLite wants. It is in floats unless the input, the weights and the goal
// are all quantised.
int AddLayer(Builder& b, const Value& input, Layer layer, const Goal& goal);

// The input times a gain for each index of one axis, plus an offset. There may be no offsets.
Value ScaledByChannel(Builder& b, const Value& input, int axis, const Array& gains, std::vector<double> offsets,
                      const Goal& goal);

}  // namespace carina::onnx
