#pragma once

// The NPU's arithmetic, on dense maps of exact integers that are already less their zero points. Results are raw: they
// have the operation's shape, and have yet to pass its output stage. All functions throw Fault where the hardware's
// result is unknown.

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/bytes.h"
#include "core/check/sim/operation.h"

namespace carina::sim {

using Elements = std::vector<int32_t>;
using Values = std::vector<int64_t>;

// A Scaling with its rounding worked out.
class Scaler {
 public:
  explicit Scaler(const Scaling& scaling);

  // A result beyond 62 bits saturates, which no OFM can tell from the true one.
  int64_t operator()(int64_t value) const {
    constexpr int64_t kLimit = int64_t{1} << 62;
    const __int128 result = (static_cast<__int128>(value) * multiplier_ + addends_[value < 0 ? 1 : 0]) >> shift_;
    return static_cast<int64_t>(std::clamp<__int128>(result, -kLimit, kLimit));
  }

 private:
  int64_t multiplier_, addends_[2] = {};
  int shift_;
};

// What the accumulators of a MAX or MIN hold before they have seen an element.
inline constexpr int64_t kNoExtreme = INT64_MIN;

// These combine each window with `accumulators`. Weights are OHWI.
void Convolve(const Operation& op, const Elements& ifm, std::span<const int16_t> weights, Values& accumulators);
void MultiplyByIfm2(const Operation& op, const Elements& ifm, const Elements& ifm2, Values& accumulators);
// With `divides`, an AVERAGE divides by the number of elements; otherwise it sums.
void Pool(const Operation& op, const Elements& ifm, bool divides, Values& accumulators);

// A scalar operand has one element.
Values Elementwise(const Operation& op, const Elements& ifm, const Elements& ifm2);
Values Resize(const Operation& op, const Elements& ifm);

struct ChannelScale {
  int64_t bias;
  Scaler scaler;
};
// One for each channel, from the operation's scale streams.
std::vector<ChannelScale> DecodeScales(const Operation& op, Family family, std::span<const ByteView> streams);

// Turns raw values into those whose low bits are stored. `scales` has one entry for each channel.
void ApplyOutputStage(const Operation& op, std::span<const ChannelScale> scales, ByteView table, Values& values);

}  // namespace carina::sim
