#pragma once

// The leading terms of the cycle model, for rules that choose between forms of an operation before there are layers.

#include <cstdint>

#include "core/hardware/target/accelerator.h"

namespace carina::legalise {

// Like operations with a window.
struct WindowWork {
  int64_t operations = 1;
  Hwc outputs;  // Of each.
  int64_t taps_y = 1, taps_x = 1;
  int64_t summed_depth = 0;  // The input channels of a convolution; 0 where each channel stands alone.
  int64_t element_bytes = 1;
  bool has_weights = false;
  int64_t fetched_bytes =
      0;  // Of weights and scales that do not compress to nothing. Each operation may fetch them anew.
};

double RoughCycles(const WindowWork& work, const Accelerator& accelerator);

// Of one copy of pixels that do not lie side by side.
double RoughCopyCycles(int64_t pixels, int64_t depth, const Accelerator& accelerator);

}  // namespace carina::legalise
