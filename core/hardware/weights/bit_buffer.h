#pragma once

#include <cstdint>

#include "core/base/bytes.h"

namespace carina::weights {

// Both classes move 8 bytes at a time, so their memory needs this many bytes beyond the last bit.
inline constexpr size_t kBitSlackBytes = 16;

// Writes fields from the lowest bit of each byte up, into memory that the caller has sized.
class BitWriter {
 public:
  explicit BitWriter(uint8_t* start) : start_(start), next_(start) {}

  // `value` has no bit beyond the lowest `bits`, which are at most 56.
  void Put(uint64_t value, unsigned bits) {
    pending_ |= value << pending_bits_;
    pending_bits_ += bits;
    Store(next_, pending_);
    next_ += pending_bits_ >> 3;
    pending_ >>= pending_bits_ & 56;
    pending_bits_ &= 7;
  }

  // Makes the next 64 bits read as zeros, without counting them as written.
  void ZeroAhead() {
    Store(next_, pending_);
    Store(next_ + 8, uint64_t{0});
  }

  size_t size_bits() const { return static_cast<size_t>(next_ - start_) * 8 + pending_bits_; }

 private:
  uint8_t* start_;
  uint8_t* next_;
  uint64_t pending_ = 0;
  unsigned pending_bits_ = 0;
};

// Takes back what a BitWriter wrote.
class BitQueue {
 public:
  explicit BitQueue(const uint8_t* start) : start_(start) {}

  // At most 56 bits.
  uint64_t Take(unsigned bits) {
    const uint64_t word = Load<uint64_t>(start_ + (position_ >> 3)) >> (position_ & 7);
    position_ += bits;
    return word & ((uint64_t{1} << bits) - 1);
  }

 private:
  const uint8_t* start_;
  size_t position_ = 0;
};

}  // namespace carina::weights
