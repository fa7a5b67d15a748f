#include "core/check/sim/memory.h"

#include <cstring>

#include "core/check/sim/fault.h"

namespace carina::sim {

void Region::CheckBounds(Range bytes, bool writes) const {
  Require(bytes.begin >= 0 && bytes.end <= size_, Rule::kOverlap, "bytes {} to {} lie outside a region of {}",
          bytes.begin, bytes.end, size_);
  Require(!writes || data_ != nullptr, Rule::kOverlap, "it writes to the constants");
}

Region Region::Part(Range bytes) const {
  CheckBounds(bytes, true);
  Region part = *this;
  part.data_ += bytes.begin;
  part.defined_ += bytes.begin;
  part.size_ = bytes.size();
  return part;
}

ByteView Region::Read(Range bytes) const {
  if (bytes.empty()) return {};
  CheckBounds(bytes, false);
  const auto size = static_cast<size_t>(bytes.size());
  if (data_ == nullptr) return {constants_ + bytes.begin, size};
  if (const void* hole = std::memchr(defined_ + bytes.begin, 0, size)) {
    throw Fault(Rule::kUndefined, "it reads byte {}, which holds no value",
                static_cast<const uint8_t*>(hole) - defined_);
  }
  return {data_ + bytes.begin, size};
}

std::span<uint8_t> Region::Write(Range bytes) const {
  CheckBounds(bytes, true);
  std::memset(defined_ + bytes.begin, 1, bytes.size());
  return {data_ + bytes.begin, static_cast<size_t>(bytes.size())};
}

void Region::Forget(Range bytes) const {
  CheckBounds(bytes, true);
  std::memset(defined_ + bytes.begin, 0, bytes.size());
}

void Region::CopyFrom(const Region& source, Range bytes, int64_t to) const {
  if (bytes.empty()) return;
  source.CheckBounds(bytes, false);
  CheckBounds({to, to + bytes.size()}, true);
  if (source.data_ == nullptr) {
    std::memcpy(Write({to, to + bytes.size()}).data(), source.constants_ + bytes.begin, bytes.size());
  } else {
    std::memmove(data_ + to, source.data_ + bytes.begin, bytes.size());
    std::memmove(defined_ + to, source.defined_ + bytes.begin, bytes.size());
  }
}

Memory::Memory(int64_t size_bytes) : bytes_(static_cast<uint8_t*>(std::calloc(size_bytes + 1, 2))), size_(size_bytes) {
  Require(bytes_ != nullptr, Rule::kLimit, "there is no room to simulate {} bytes of memory", size_bytes);
}

Region Memory::region() const {
  Region region;
  region.data_ = bytes_.get();
  region.defined_ = bytes_.get() + size_;
  region.size_ = size_;
  return region;
}

}  // namespace carina::sim
