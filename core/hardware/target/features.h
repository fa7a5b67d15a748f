#pragma once

#include "core/hardware/target/accelerator.h"

namespace carina {

// What one operation of a family can do. Passes ask here, and never for the family itself.
struct Features {
  // Output.
  bool transposes_output = false;    // And reverses one axis. Without it, a copy's OFM strides may be negative instead.
  bool scales_wide_results = false;  // A multiplier applies to int32 results and to sums of int32 operands.
  bool writes_int64 = false;
  bool any_zero_point = false;          // Otherwise 16-bit data has no zero points beyond those of 8-bit data.
  bool needs_tanh_table = false;        // Otherwise tanh and sigmoid are built in.
  bool has_free_tables = false;         // Otherwise a table slows the output unit to one element a cycle.
  bool interpolates_to_int32 = false;   // An int16 table may give an unrounded result.
  int wide_accumulator_scale_bits = 0;  // Of the multiplier that follows a convolution of 16-bit data.
  int bias_bits = 0, wide_accumulator_bias_bits = 0;
  bool sums_depth_wide = false;       // A sum of 16-bit channels takes the wide accumulators.
                                      // Elementwise operations.
  bool scales_both_operands = false;  // Otherwise one operand of an ADD or SUB is scaled and the other shifted.
  bool broadcasts_both_operands = false;
  bool has_int32_scalars = false;
  bool has_logic = false;  // Comparisons, bitwise operations, division, narrow shifts and shifts that round down.
  bool chains = false;
  // Others.

  bool upscales = false;  // The IFM, twofold, on the way in.
  bool resizes = false;
  bool multiplies_feature_maps = false;
  bool has_reductions = false;  // Minimum and arg-max pools, extremes of int32 data, padded and widening sums.
  bool has_indexed_dma = false;
  bool has_weight_formats = false;  // The fast format and 2:4 sparsity.
  int dma_alignment = 1;
};

inline Features FeaturesOf(const Accelerator& accelerator) {
  if (accelerator.family() == Family::kU55) {
    return {.any_zero_point = true,
            .wide_accumulator_scale_bits = 31,
            .bias_bits = 40,
            .wide_accumulator_bias_bits = 40,
            .sums_depth_wide = true,
            .upscales = true,
            .dma_alignment = accelerator.product == Product::kU55 ? 16 : 1};
  }
  return {.transposes_output = true,
          .scales_wide_results = true,
          .writes_int64 = true,
          .needs_tanh_table = true,
          .has_free_tables = true,
          .interpolates_to_int32 = true,
          .wide_accumulator_scale_bits = 15,
          .bias_bits = 32,
          .wide_accumulator_bias_bits = 48,
          .scales_both_operands = true,
          .broadcasts_both_operands = true,
          .has_int32_scalars = true,
          .has_logic = true,
          .chains = true,

          .resizes = true,
          .multiplies_feature_maps = true,
          .has_reductions = true,
          .has_indexed_dma = true,
          .has_weight_formats = true};
}

// Limits that all sizes share.
inline constexpr int64_t kMaxExtent = 65536;  // Of a feature map, on each axis.
inline constexpr int64_t kMaxStride = 3, kMaxDilation = 2, kMaxPadding = 127;
inline constexpr int64_t kMaxConvHeight = 64, kMaxConvArea = 4096;
inline constexpr int64_t kMaxPoolHeight = 256, kMaxPoolArea = 65536;
inline constexpr int64_t kMaxDividedExtent = 8;  // Of an average that the hardware divides.
inline constexpr int64_t kSubKernelExtent = 8;

}  // namespace carina
