#include "core/frontend/tflite/strided_slice.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/graph/ir/builder.h"

namespace carina {

StridedSlice StridedSliceOf(const tflite::Options& options, const Shape& input, std::span<const int64_t> begins,
                            std::span<const int64_t> ends, std::span<const int64_t> steps) {
  const int entries = static_cast<int>(begins.size()), rank = static_cast<int>(input.size());
  if (ends.size() != begins.size() || steps.size() != begins.size())
    throw InputError("its begin, end and strides have different lengths");
  if (entries > 31) throw InputError("it has {} entries, more than its masks can describe", entries);
  const auto has = [&](std::string_view mask, int entry) { return (options.Int(mask) >> entry) % 2 != 0; };
  const auto reads_axis = [&](int entry) { return !has("ellipsis_mask", entry) && !has("new_axis_mask", entry); };

  StridedSlice slice{UnitLattice(input.size()), input};
  int axis = 0;
  const auto take_whole_up_to = [&](int end) {
    for (; axis < end; ++axis) slice.result.push_back(input[axis]);
  };
  for (int entry = 0; entry < entries; ++entry) {
    if (has("ellipsis_mask", entry)) {
      int later_axes = 0;
      for (int later = entry + 1; later < entries; ++later) later_axes += reads_axis(later) ? 1 : 0;
      take_whole_up_to(rank - later_axes);
      continue;
    }
    if (has("new_axis_mask", entry)) {
      slice.result.push_back(1);
      continue;
    }
    if (axis >= rank) throw InputError("it slices more axes than the shape {} has", ShapeText(input));
    const int64_t size = input[axis], step = steps[entry];
    if (step == 0) throw InputError("its stride on axis {} is 0", axis);
    const int64_t lowest = step > 0 ? 0 : -1, highest = lowest + size;
    const auto position = [&](int64_t index) { return std::clamp(index < 0 ? index + size : index, lowest, highest); };
    int64_t begin = position(begins[entry]);
    if (has("begin_mask", entry)) begin = step > 0 ? lowest : highest;
    int64_t end = position(ends[entry] + (options.Flag("offset") ? begin : 0));
    if (has("end_mask", entry)) end = step > 0 ? highest : lowest;
    if (has("shrink_axis_mask", entry)) {
      if (begin < 0 || begin >= size) throw InputError("its index {} is outside axis {}", begins[entry], axis);
      slice.counts[axis] = 1;
    } else {
      slice.counts[axis] = CeilDiv(std::max<int64_t>(step > 0 ? end - begin : begin - end, 0), std::abs(step));
      slice.result.push_back(slice.counts[axis]);
    }
    slice.at.begin[axis] = begin;
    slice.at.step[axis++] = step;
  }
  take_whole_up_to(rank);
  return slice;
}

}  // namespace carina
