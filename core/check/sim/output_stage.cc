#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/base/math.h"
#include "core/check/sim/arithmetic.h"
#include "core/check/sim/fault.h"

namespace carina::sim {
namespace {

using Function = OutputStage::Function;

// The U55's TANH and SIGMOID are taken to be TFLite's int16 kernels, which interpolate in this table.
const std::array<int64_t, 256>& SigmoidPoints() {
  static const auto kPoints = [] {
    const auto g = [](double v) { return 65536 / (1 + std::exp(-v / 24)); };
    std::array<int64_t, 256> points{};
    for (int i = 0; i < 255; ++i) points[i] = std::llround(g(i) + (2 * g(i + 0.5) - g(i) - g(i + 1)) / 4);
    points[255] = 65535;
    return points;
  }();
  return kPoints;
}

int64_t BuiltIn(Function function, int64_t value) {
  const bool tanh = function == Function::kTanh;
  const int bits = tanh ? 8 : 9;
  const int64_t index = std::abs(value) >> bits, fraction = std::abs(value) & (Pow2(bits) - 1);
  const auto& points = SigmoidPoints();
  int64_t u = tanh ? 65535 << 8 : 32767 << 10;
  if (index < 255) u = (points[index] << bits) + fraction * (points[index + 1] - points[index]);
  if (tanh) return (value >= 0 ? u - Pow2(23) + 128 : Pow2(23) - u + 127) >> 8;
  return (value >= 0 ? u + 512 : Pow2(25) - u + 511) >> 10;
}

// In a table of 512 pairs of a base and a slope.
int64_t Interpolate(ByteView table, int64_t value, int bits) {
  const int64_t index = (value >> bits) + 256;
  Require(index >= 0 && index < 512, Rule::kUnknown, "{} lies outside its table", value);
  return Load<int16_t>(&table[4 * index]) * Pow2(bits) +
         Load<int16_t>(&table[4 * index + 2]) * (value & (Pow2(bits) - 1));
}

int64_t ShiftAwayFromZero(int64_t value, int bits) { return (value + Pow2(bits - 1) - (value < 0 ? 1 : 0)) >> bits; }

int64_t LookUp(Function function, ByteView table, int64_t value) {
  const size_t signed_index = (value + 128) & 255;
  switch (function) {
    case Function::kUint8ToUint8:
      return table[value & 255];
    case Function::kInt8ToInt8:
      return static_cast<int8_t>(table[signed_index]);
    case Function::kInt8ToInt16:
      return Load<int16_t>(&table[2 * signed_index]);
    case Function::kInt8ToInt32:
      return Load<int32_t>(&table[4 * signed_index]);
    case Function::kInt16ToInt16:
      return (Interpolate(table, value, 7) + 64) >> 7;
    case Function::kInt16ToInt32:
      return Interpolate(table, value, 7);
    case Function::kTanh:
      return ShiftAwayFromZero(Interpolate(table, std::clamp(value, 1 - Pow2(16), Pow2(16) - 1), 8), 8);
    case Function::kSigmoid: {
      const int64_t point = Interpolate(table, std::clamp(value, 1 - Pow2(17), Pow2(17) - 1), 9);
      return std::min<int64_t>(ShiftAwayFromZero(point, 10) + 16384, 32767);
    }
    case Function::kNone:
      break;
  }
  return value;
}

int64_t LoadField(const uint8_t* at, int bytes, bool is_signed) {
  int64_t value = 0;
  std::memcpy(&value, at, bytes);
  return is_signed ? value << (64 - 8 * bytes) >> (64 - 8 * bytes) : value;
}

}  // namespace

Scaler::Scaler(const Scaling& scaling) : multiplier_(scaling.multiplier), shift_(scaling.shift) {
  using enum Scaling::Rounding;
  const int64_t half = shift_ > 0 ? Pow2(shift_ - 1) : 0, below_half = shift_ > 0 ? half - 1 : 0;
  const int64_t twice = shift_ > 31 - scaling.double_round ? Pow2(30 - scaling.double_round) : 0;
  const auto set = [&](int64_t positive, int64_t negative) { addends_[0] = positive, addends_[1] = negative; };
  // clang-format off
  switch (scaling.rounding) {
    case kDoubleSymmetric:  set(half + twice, half - twice); break;
    case kNatural:          set(half, half); break;
    case kDoubleAsymmetric: set(half + twice, half + twice); break;
    case kSymmetric:        set(half, below_half); break;
    case kTruncateToZero:   set(0, half + below_half); break;
    case kTruncateToLower:  break;
  }
  // clang-format on
}

std::vector<ChannelScale> DecodeScales(const Operation& op, Family family, std::span<const ByteView> streams) {
  constexpr size_t kRecordBytes = 10;
  const bool u85 = family == Family::kU85, wide = u85 && op.accumulator_bits == 48;
  const int bias_bytes = u85 ? (wide ? 6 : 4) : 5, multiplier_bytes = wide ? 2 : 4;
  std::vector<ChannelScale> scales;
  for (size_t channel = 0; channel < static_cast<size_t>(op.shape.depth); ++channel) {
    const ByteView stream = streams[channel % streams.size()];
    const size_t start = channel / streams.size() * kRecordBytes;
    Require(start + kRecordBytes <= stream.size(), Rule::kWeights, "channel {} has no scale record", channel);
    const uint8_t* record = &stream[start];
    Scaling scaling = op.output.scaling;
    scaling.multiplier = LoadField(record + bias_bytes, multiplier_bytes, u85);
    scaling.shift = static_cast<int>(LoadField(record + bias_bytes + multiplier_bytes, u85 ? 2 : 1, false));
    Require(scaling.multiplier >= 0 && scaling.shift < 64, Rule::kWeights,
            "the scale record of channel {} has a reserved bit set", channel);
    scales.push_back({LoadField(record, bias_bytes, true), Scaler(scaling)});
  }
  return scales;
}

void ApplyOutputStage(const Operation& op, std::span<const ChannelScale> scales, ByteView table, Values& values) {
  const OutputStage& stage = op.output;
  for (size_t pixel = 0; pixel < values.size(); pixel += scales.size()) {
    for (size_t c = 0; c < scales.size(); ++c) values[pixel + c] = scales[c].scaler(values[pixel + c] + scales[c].bias);
  }
  if (stage.built_in) {
    for (int64_t& value : values) value = BuiltIn(stage.function, value);
  }
  const Range clamp = stage.clamp.value_or(Range{INT64_MIN, INT64_MAX});
  for (int64_t& value : values) value = std::clamp(value + stage.zero_point, clamp.begin, clamp.end - 1);
  if (!table.empty()) {
    for (int64_t& value : values) value = LookUp(stage.function, table, value);
  }
  if (!stage.wraps && (op.ofm.element_bytes == 4 || stage.function == Function::kInt16ToInt16)) {
    const int64_t limit = Pow2(static_cast<int>(8 * op.ofm.element_bytes) - 1);
    for (const int64_t value : values) {
      Require(value >= -limit && value < limit, Rule::kUnknown, "its result {} overflows the OFM's type", value);
    }
  }
}

}  // namespace carina::sim
