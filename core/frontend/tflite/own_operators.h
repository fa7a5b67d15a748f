#pragma once

// Operators that TFLite lacks, for models that are translated from another format. No file can hold one, and so they
// have no form for the CPU. All take int8 or int16 data with one scale, and any zero point.

namespace carina {

// The entry of its second input, which has 256, for each element of its first, which is int8.
inline constexpr char kTableOperator[] = "TABLE";

// The error function, in float32. It reaches the NPU only within a float island.
inline constexpr char kErfOperator[] = "ERF";

// AVERAGE_POOL_2D, with the list "pad_before" in place of "padding". The padding after follows from the result's shape.
inline constexpr char kPaddedAverageOperator[] = "PADDED_AVERAGE_POOL";

// RESIZE_BILINEAR at exact positions, where TFLite's drift by up to 1/2048 for each output. The options "y" and "x"
// each list the members of a ResizeAxis.
inline constexpr char kLinearResizeOperator[] = "LINEAR_RESIZE";

// SOFTMAX to within a step of any scale. TFLite's int16 kernel is several steps off.
inline constexpr char kFineSoftmaxOperator[] = "FINE_SOFTMAX";

// (x - mean) / sqrt(variance + "epsilon") * gains + offsets, with the mean and the variance taken over "axes". Gains
// and offsets are constant int32 inputs with a scale, and broadcast.
inline constexpr char kNormaliseOperator[] = "NORMALISE";

}  // namespace carina
