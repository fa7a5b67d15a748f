#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

#include "core/base/hwc.h"

namespace carina {

// How a window slides along one axis: tap t of output o reads position o * stride + t * dilation - pad_before.
// Positions outside the input are padding, so the padding after follows from the sizes of input and output.
struct WindowAxis {
  int64_t kernel = 1, stride = 1, dilation = 1;
  int64_t pad_before = 0;  // At least 0.

  constexpr int64_t extent() const { return (kernel - 1) * dilation + 1; }

  // The positions that some outputs read, padding included. This is the only place that knows: splitting, cascading,
  // hazard analysis and the cost model all ask here.
  constexpr Range Reach(Range outputs) const {
    return {outputs.begin * stride - pad_before, (outputs.end - 1) * stride + extent() - pad_before};
  }
  // The same without the padding. Empty if the windows lie wholly in it.
  constexpr Range Reads(Range outputs, int64_t input_size) const {
    const Range reach = Reach(outputs);
    return {std::clamp<int64_t>(reach.begin, 0, input_size), std::clamp<int64_t>(reach.end, 0, input_size)};
  }
  constexpr int64_t PadAfter(int64_t input_size, int64_t output_size) const {
    return std::max<int64_t>(Reach({0, output_size}).end - input_size, 0);
  }
  auto operator<=>(const WindowAxis&) const = default;
};

struct Window {
  WindowAxis y, x;

  constexpr int64_t taps() const { return y.kernel * x.kernel; }
  auto operator<=>(const Window&) const = default;
};

// Output o of an axis lies at position (o * denominator + offset) / numerator of the input, between elements i and
// i + 1, which are clamped to the input.
struct ResizeAxis {
  int64_t numerator = 1, denominator = 1, offset = 0;
  bool operator==(const ResizeAxis&) const = default;
};

}  // namespace carina
