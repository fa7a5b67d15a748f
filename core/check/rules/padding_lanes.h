#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string_view>

#include "core/check/rules/footprint.h"

namespace carina::rules {

// The bytes that a write of NHCWB16 may have filled with rubbish: the lanes between a map's depth and the end of its
// last brick. Footprints must lie inside their regions.
class PaddingLanes {
 public:
  // A region can have gigabytes, so marks are kept only for the pages that have held rubbish.
  static constexpr int64_t kPageBytes = 4096;

  void Write(const sim::FeatureMap& ofm, const Footprint& writes);
  // A plain transfer takes rubbish along.
  void Copy(const sim::Transfer& transfer, const Footprint& writes);

  // Throws sim::Fault, whose message starts with `subject`.
  void RequireNoneIn(const Footprint& footprint, std::string_view subject) const;

 private:
  // By the address of their first byte. A mark is 1 for rubbish.
  using Pages = std::map<int64_t, std::array<uint8_t, kPageBytes>>;

  void Mark(const sim::Extent& extent);
  void Clear(const Footprint& footprint);

  std::array<Pages, kTableRegion + 1> pages_;
};

}  // namespace carina::rules
