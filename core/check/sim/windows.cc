// CONV, DEPTHWISE and POOL.

#include <algorithm>
#include <cstdlib>

#include "core/check/sim/arithmetic.h"
#include "core/check/sim/fault.h"

namespace carina::sim {
namespace {

// The IFM as the windows see it: upscaled, and with zeros for padding.
template <typename T>
std::vector<T> PadInput(const Operation& op, const Elements& ifm) {
  const Hwc& shape = op.ifm.map.shape;
  const int64_t width = op.x.Span(op.shape.width);
  std::vector<T> padded(op.y.Span(op.shape.height) * width * shape.depth);
  const int halve = op.upscale == isa::Upscale::kNone ? 0 : 1;
  const int64_t step = op.upscale == isa::Upscale::kZeros ? 2 : 1;
  for (int64_t y = 0; y < op.y.InputSize(op.shape.height); y += step) {
    for (int64_t x = 0; x < op.x.InputSize(op.shape.width); x += step) {
      const int32_t* from = &ifm[((y >> halve) * shape.width + (x >> halve)) * shape.depth];
      T* to = &padded[((y + op.y.pad_before) * width + x + op.x.pad_before) * shape.depth];
      for (int64_t c = 0; c < shape.depth; ++c) to[c] = static_cast<T>(from[c]);
    }
  }
  return padded;
}

// Adds the product of `input` with each of `rows` consecutive rows of weights. Four at a time share their loads.
template <typename Sum, typename T, typename Weight>
void AddProducts(const T* input, const Weight* weights, int64_t length, int64_t rows, int64_t* to) {
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4, weights += 4 * length) {
    Sum a = 0, b = 0, c = 0, d = 0;
    for (int64_t i = 0; i < length; ++i) {
      a += Sum{input[i]} * weights[i];
      b += Sum{input[i]} * weights[length + i];
      c += Sum{input[i]} * weights[2 * length + i];
      d += Sum{input[i]} * weights[3 * length + i];
    }
    to[row] += a, to[row + 1] += b, to[row + 2] += c, to[row + 3] += d;
  }
  for (; row < rows; ++row, weights += length) {
    Sum sum = 0;
    for (int64_t i = 0; i < length; ++i) sum += Sum{input[i]} * weights[i];
    to[row] += sum;
  }
}

// `Sum` holds the sum over any window.
template <typename T, typename Sum>
void ConvolveAs(const Operation& op, const Elements& ifm, std::span<const int16_t> weights, Values& accumulators) {
  const std::vector<T> padded = PadInput<T>(op, ifm);
  const int64_t depth = op.ifm.map.shape.depth, row = op.x.Span(op.shape.width) * depth;
  std::vector<int64_t> tap_offsets;
  for (int64_t y = 0; y < op.y.extent; y += op.y.dilation) {
    for (int64_t x = 0; x < op.x.extent; x += op.x.dilation) tap_offsets.push_back(y * row + x * depth);
  }
  const int64_t taps = std::ssize(tap_offsets);

  const bool depthwise = op.code == isa::Code::kDepthwise;
  std::vector<int16_t> by_tap(depthwise ? weights.size() : 0);
  for (int64_t i = 0; i < std::ssize(by_tap); ++i) by_tap[i % taps * depth + i / taps] = weights[i];
  std::vector<T> window(taps * depth);
  std::vector<Sum> sums(depth);

  int64_t* to = accumulators.data();
  for (int64_t y = 0; y < op.shape.height; ++y) {
    for (int64_t x = 0; x < op.shape.width; ++x, to += op.shape.depth) {
      const T* corner = &padded[y * op.y.stride * row + x * op.x.stride * depth];
      if (depthwise) {
        std::ranges::fill(sums, 0);
        for (int64_t tap = 0; tap < taps; ++tap) {
          const T* input = corner + tap_offsets[tap];
          for (int64_t c = 0; c < depth; ++c) sums[c] += Sum{input[c]} * by_tap[tap * depth + c];
        }
        for (int64_t c = 0; c < depth; ++c) to[c] += sums[c];
      } else {
        for (int64_t tap = 0; tap < taps; ++tap) std::copy_n(corner + tap_offsets[tap], depth, &window[tap * depth]);
        AddProducts<Sum>(window.data(), weights.data(), taps * depth, op.shape.depth, to);
      }
    }
  }
}

// The positions of a window that are not padding, counted in the padded input.
Range RealPart(const WindowAxis& axis, int64_t output, int64_t outputs) {
  const int64_t start = output * axis.stride;
  return {std::max(start, axis.pad_before), std::min(start + axis.extent, axis.pad_before + axis.InputSize(outputs))};
}

// Folds one more pixel of a window into its results. `extremes` serves ARGMAX.
void PoolPixel(const Operation& op, const int32_t* pixel, int64_t index, Values& extremes, int64_t* to) {
  using enum isa::PoolMode;
  const int64_t depth = op.ifm.map.shape.depth;
  switch (static_cast<isa::PoolMode>(op.mode)) {
    case kMax:
      for (int64_t c = 0; c < depth; ++c) to[c] = std::max<int64_t>(to[c], pixel[c]);
      break;
    case kMin:
      for (int64_t c = 0; c < depth; ++c) to[c] = to[c] == kNoExtreme ? pixel[c] : std::min<int64_t>(to[c], pixel[c]);
      break;
    case kReduceSum:
      for (int64_t c = 0; c < depth; ++c) to[0] += pixel[c];
      break;
    case kArgmaxX:
    case kArgmaxY:
      for (int64_t c = 0; c < depth; ++c) {
        if (pixel[c] > extremes[c]) to[c] = index << 16;
        extremes[c] = std::max<int64_t>(extremes[c], pixel[c]);
      }
      break;
    default:
      for (int64_t c = 0; c < depth; ++c) to[c] += pixel[c];
  }
}

}  // namespace

void Convolve(const Operation& op, const Elements& ifm, std::span<const int16_t> weights, Values& accumulators) {
  int32_t largest = 0;
  for (const int32_t element : ifm) largest = std::max(largest, element < 0 ? ~element : element);
  const int64_t products = std::ssize(weights) / op.shape.depth;
  const bool narrow = largest <= INT16_MAX && (int64_t{largest} + 1) * 255 * products <= INT32_MAX;
  (narrow ? ConvolveAs<int16_t, int32_t> : ConvolveAs<int32_t, int64_t>)(op, ifm, weights, accumulators);
}

void MultiplyByIfm2(const Operation& op, const Elements& ifm, const Elements& ifm2, Values& accumulators) {
  Require(op.has_unit_window(), Rule::kKernel, "weights from IFM2 need a 1x1 kernel");
  const Elements padded = PadInput<int32_t>(op, ifm);
  for (int64_t x = 0; x < op.shape.width; ++x) {
    AddProducts<int64_t>(&padded[x * op.x.stride * op.ifm_depth], ifm2.data(), op.ifm_depth, op.shape.depth,
                         &accumulators[x * op.shape.depth]);
  }
}

void Pool(const Operation& op, const Elements& ifm, bool divides, Values& accumulators) {
  const Elements padded = PadInput<int32_t>(op, ifm);
  const int64_t depth = op.ifm.map.shape.depth, width = op.x.Span(op.shape.width);
  Values extremes(op.Is(isa::PoolMode::kArgmaxX) || op.Is(isa::PoolMode::kArgmaxY) ? depth : 0);
  int64_t* to = accumulators.data();
  for (int64_t y = 0; y < op.shape.height; ++y) {
    for (int64_t x = 0; x < op.shape.width; ++x, to += op.shape.depth) {
      const Range rows = RealPart(op.y, y, op.shape.height), columns = RealPart(op.x, x, op.shape.width);
      std::ranges::fill(extremes, kNoExtreme);
      int64_t count = 0;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t column = columns.begin; column < columns.end; ++column) {
          PoolPixel(op, &padded[(row * width + column) * depth], count++, extremes, to);
        }
      }
      if (!divides) continue;
      Require(count > 0, Rule::kUnknown, "it averages a window that lies wholly in padding");
      for (int64_t c = 0; c < depth; ++c) to[c] = (2 * to[c] + (to[c] < 0 ? -count : count)) / (2 * count);
    }
  }
}

}  // namespace carina::sim
