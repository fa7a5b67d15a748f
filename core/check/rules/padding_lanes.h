#pragma once

#include <array>
#include <string_view>

#include "core/base/bytes.h"
#include "core/check/rules/footprint.h"

namespace carina::rules {

// The bytes that a write of NHCWB16 may have filled with rubbish: the lanes between a map's depth and the end of its
// last brick. Footprints must lie inside their regions.
class PaddingLanes {
 public:
  void Write(const sim::FeatureMap& ofm, const Footprint& writes);
  // A plain transfer takes rubbish along.
  void Copy(const sim::Transfer& transfer, const Footprint& writes);

  // Throws sim::Fault, whose message starts with `subject`.
  void RequireNoneIn(const Footprint& footprint, std::string_view subject) const;

 private:
  void Clear(const Footprint& footprint);
  // The part of an extent up to the last mark of its region.
  std::span<const uint8_t> MarksIn(const sim::Extent& extent) const;
  uint8_t* GrowOver(const sim::Extent& extent);

  std::array<Bytes, kTableRegion + 1> marks_;  // 1 for rubbish.
};

}  // namespace carina::rules
