#include "core/check/rules/padding_lanes.h"

#include <algorithm>
#include <cstring>

#include "core/base/math.h"
#include "core/check/sim/fault.h"

namespace carina::rules {

void PaddingLanes::Write(const sim::FeatureMap& ofm, const Footprint& writes) {
  Clear(writes);
  if (!ofm.bricks) return;
  sim::Box lanes = sim::Box::Of(ofm.shape);
  lanes.c = {ofm.shape.depth, RoundUp(ofm.shape.depth, isa::kBrickDepth)};
  const Footprint rubbish = Footprint::OfElements(ofm, lanes);
  for (const sim::Extent& extent : rubbish.extents()) std::fill_n(GrowOver(extent), extent.bytes.size(), 1);
}

void PaddingLanes::Copy(const sim::Transfer& transfer, const Footprint& writes) {
  const sim::TransferSide &from = transfer.source, &to = transfer.destination;
  const ByteView marks =
      MarksIn({from.region, {from.address, from.address + (transfer.is_plain() ? transfer.length : 0)}});
  const Bytes copied(marks.begin(), marks.end());
  Clear(writes);
  if (!copied.empty()) std::ranges::copy(copied, GrowOver({to.region, {to.address, to.address + std::ssize(copied)}}));
}

void PaddingLanes::RequireNoneIn(const Footprint& footprint, std::string_view subject) const {
  for (const sim::Extent& extent : footprint.extents()) {
    const ByteView marks = MarksIn(extent);
    if (const void* mark = marks.empty() ? nullptr : std::memchr(marks.data(), 1, marks.size())) {
      const int64_t byte = static_cast<const uint8_t*>(mark) - marks_[extent.region].data();
      throw sim::Fault(sim::Rule::kOverlap, "{} the padding lanes of an NHCWB16 map, at {}", subject,
                       StartOf({extent.region, {byte, byte + 1}}));
    }
  }
}

void PaddingLanes::Clear(const Footprint& footprint) {
  for (const sim::Extent& extent : footprint.extents()) {
    const size_t size = MarksIn(extent).size();
    if (size > 0) std::fill_n(&marks_[extent.region][extent.bytes.begin], size, 0);
  }
}

ByteView PaddingLanes::MarksIn(const sim::Extent& extent) const {
  const Bytes& marks = marks_[extent.region];
  const int64_t end = std::min(extent.bytes.end, std::ssize(marks));
  return extent.bytes.begin < end ? ByteView(marks).subspan(extent.bytes.begin, end - extent.bytes.begin) : ByteView();
}

uint8_t* PaddingLanes::GrowOver(const sim::Extent& extent) {
  Bytes& marks = marks_[extent.region];
  if (std::ssize(marks) < extent.bytes.end) marks.resize(extent.bytes.end);
  return &marks[extent.bytes.begin];
}

}  // namespace carina::rules
