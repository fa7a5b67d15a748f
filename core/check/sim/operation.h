#pragma once

// What the registers mean at the moment when an operation or a transfer is issued, in one form for both families.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/check/sim/feature_map.h"
#include "core/check/sim/weight_order.h"
#include "core/hardware/isa/codes.h"
#include "core/hardware/isa/fields.h"

namespace carina::sim {

// A multiplication and a rounded right shift. The U85's rounding modes include the U55's.
struct Scaling {
  using Rounding = isa::u85::Rounding;

  int64_t multiplier = 1;
  int shift = 0;
  Rounding rounding = Rounding::kNatural;
  int double_round = 0;

  bool is_unit() const { return shift < 63 && multiplier == int64_t{1} << shift; }
};

struct Input {
  FeatureMap map;                 // Storage::kNone if it is a scalar or absent.
  std::optional<int64_t> scalar;  // Less the zero point.
  bool broadcast = false;
  Scaling scaling;  // ELEMENTWISE only.
};

// One axis of the window of a CONV, DEPTHWISE or POOL. Positions count after any upscaling.
struct WindowAxis {
  int64_t extent = 1, stride = 1, dilation = 1, pad_before = 0, pad_after = 0;

  int64_t taps() const { return (extent - 1) / dilation + 1; }
  int64_t Span(int64_t outputs) const { return (outputs - 1) * stride + extent; }
  int64_t InputSize(int64_t outputs) const { return Span(outputs) - pad_before - pad_after; }
};

// Output o lies at (o * denominator + offset) / numerator.
struct ResizeAxis {
  int64_t numerator = 1, denominator = 1, offset = 0;
  int64_t step_remainder = 0, block_quotient = 0, block_remainder = 0;  // As the registers repeat them.
};

// What turns a raw value into an element of the OFM.
struct OutputStage {
  using Function = isa::u85::Function;

  Scaling scaling;           // Per channel, only its rounding counts.
  bool per_channel = false;  // From scale records.
  int64_t zero_point = 0;
  std::optional<Range> clamp;
  Function function = Function::kNone;
  bool built_in = false;  // The U55's TANH and SIGMOID need no table, and come before the clamp.
  Range table;            // Bytes of table memory; empty without a table.
  bool wraps = false;     // Whether a value that the OFM cannot hold is known to keep its low bits.
};

// Bytes of one region.
struct Extent {
  int region = 0;
  Range bytes;
};

struct Operation {
  isa::Code code = isa::Code::kConv;
  uint16_t mode = 0;

  Hwc shape;  // Of the result, before any transpose.
  Input ifm, ifm2;
  FeatureMap ofm;
  int64_t ifm_depth = 0;
  bool swap_operands = false;
  isa::u85::Transpose transpose = isa::u85::Transpose::kHwc;
  isa::u85::Reverse reverse = isa::u85::Reverse::kNone;

  WindowAxis y, x;
  isa::Upscale upscale = isa::Upscale::kNone;
  bool small_sub_kernels = false;
  ResizeAxis resize_y, resize_x;

  int accumulator_bits = 32;  // 16 stands for floating point.
  isa::u85::AccumulatorInput accumulator_input = isa::u85::AccumulatorInput::kReset;
  bool has_output = true;

  WeightShape weight_shape;
  std::vector<Extent> weights, scales;  // A stream for each decoder or core.
  OutputStage output;

  Hwc block, micro_block;
  int blockdep = 0;
  int ib_end = 0, ifm2_ib_start = 0, ab_start = 0;  // U55 only.

  // Registers as they stand, whether or not they have a meaning for this operation.
  std::optional<uint16_t> ifm_depth_register;
  uint16_t accumulator_format_register = 0;
  Range signed_bounds;  // ACTIVATION_MIN up to ACTIVATION_MAX, on a U55 or U65.

  // Set if the result on hardware is not known: what the operation does, as a noun phrase.
  std::string_view unknown;

  bool Is(isa::PoolMode pool) const { return code == isa::Code::kPool && mode == static_cast<uint16_t>(pool); }
  bool is_elementwise() const { return code == isa::Code::kElementwise; }
  bool is_resize() const { return code == isa::Code::kResize; }
  bool has_window() const { return !is_elementwise() && !is_resize(); }
  bool has_unit_window() const { return y.extent == 1 && x.extent == 1; }
  bool is_padded() const { return y.pad_before + y.pad_after + x.pad_before + x.pad_after > 0; }
  bool sums_depth() const { return code == isa::Code::kConv || Is(isa::PoolMode::kReduceSum); }
  bool has_ifm2_weights() const { return code == isa::Code::kConv && mode != 0; }
  bool has_weight_streams() const { return code == isa::Code::kDepthwise || (code == isa::Code::kConv && mode == 0); }
  bool permutes() const { return transpose != isa::u85::Transpose::kHwc || reverse != isa::u85::Reverse::kNone; }
  // From the axes of the result to those of the OFM.
  Hwc Stored(const Hwc& of_result) const;
};

struct TransferSide {
  int region = 0;
  bool internal = false, indexed = false;
  int64_t address = 0, stride0 = 0, stride1 = 0;
};

// `size1` planes of `size0` runs of `length` bytes.
struct Transfer {
  TransferSide source, destination;
  int dimensions = 1;
  int64_t length = 0, size0 = 1, size1 = 1;
  int index_region = 0;
  int64_t index_address = 0, index_max = 0, index_skip = 0;

  bool indexed() const { return source.indexed || destination.indexed; }
  bool is_plain() const { return dimensions == 1 && !indexed(); }
};

}  // namespace carina::sim
