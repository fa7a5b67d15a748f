#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>

#include "core/base/bytes.h"
#include "core/base/hwc.h"
#include "core/hardware/isa/fields.h"

namespace carina::sim {

// A view of memory that knows which of its bytes hold a value. All members throw Fault outside its bounds.
class Region {
 public:
  Region() = default;
  // All defined, and never written.
  explicit Region(ByteView constants) : constants_(constants.data()), size_(std::ssize(constants)) {}

  int64_t size() const { return size_; }
  Region Part(Range bytes) const;

  // Throws Fault if a byte has no value.
  ByteView Read(Range bytes) const;
  // The caller fills all the bytes.
  std::span<uint8_t> Write(Range bytes) const;
  void Forget(Range bytes) const;
  // Bytes without a value stay so.
  void CopyFrom(const Region& source, Range bytes, int64_t to) const;

 private:
  friend class Memory;
  void CheckBounds(Range bytes, bool writes) const;

  const uint8_t* constants_ = nullptr;
  uint8_t* data_ = nullptr;
  uint8_t* defined_ = nullptr;  // 1 for each byte of `data_` that has a value.
  int64_t size_ = 0;
};

// By the number that commands use. One that the run lacks is empty.
using Regions = std::array<Region, isa::kRegionCount>;

// Writable memory in which no byte has a value at first. Pages that are never touched cost nothing.
class Memory {
 public:
  explicit Memory(int64_t size_bytes = 0);

  Region region() const;

 private:
  struct Free {
    void operator()(uint8_t* bytes) const { std::free(bytes); }
  };
  std::unique_ptr<uint8_t, Free> bytes_;
  int64_t size_;
};

}  // namespace carina::sim
