#pragma once

#include <array>
#include <cstdint>

#include "core/base/window.h"
#include "core/hardware/target/features.h"

namespace carina {

// A length cut into steps: the whole ones, then a smaller remainder.
class Pieces {
 public:
  struct Piece {
    int64_t size, count;
  };

  Pieces(int64_t length, int64_t step) {
    if (length <= step) {
      pieces_[size_++] = {length, 1};
      return;
    }
    pieces_[size_++] = {step, length / step};
    if (length % step != 0) pieces_[size_++] = {length % step, 1};
  }

  const Piece* begin() const { return pieces_.data(); }
  const Piece* end() const { return pieces_.data() + size_; }
  int64_t count() const { return pieces_[0].count + size_ - 1; }

 private:
  std::array<Piece, 2> pieces_{};
  int size_ = 0;
};

// The taps of one axis, cut into the sub-kernels that the hardware takes at a time.
inline Pieces SubKernelsOf(const WindowAxis& axis) {
  return {axis.kernel, axis.dilation == 1 ? kSubKernelExtent : kSubKernelExtent / 2};
}

}  // namespace carina
