#include "core/check/rules/padding_lanes.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "core/base/math.h"
#include "core/check/sim/fault.h"

namespace carina::rules {
namespace {

// Calls `visit` with the address and the marks of each part of `bytes` that lies in one of the pages.
template <typename Pages, typename Visit>
void ForEachPart(Pages& pages, Range bytes, Visit visit) {
  for (auto page = pages.upper_bound(bytes.begin - PaddingLanes::kPageBytes);
       page != pages.end() && page->first < bytes.end; ++page) {
    auto& [start, marks] = *page;
    const int64_t begin = std::max(bytes.begin, start), end = std::min(bytes.end, start + PaddingLanes::kPageBytes);
    visit(begin, std::span(marks).subspan(begin - start, end - begin));
  }
}

}  // namespace

void PaddingLanes::Write(const sim::FeatureMap& ofm, const Footprint& writes) {
  Clear(writes);
  if (!ofm.bricks) return;
  sim::Box lanes = sim::Box::Of(ofm.shape);
  lanes.c = {ofm.shape.depth, RoundUp(ofm.shape.depth, isa::kBrickDepth)};
  const Footprint rubbish = Footprint::OfElements(ofm, lanes);
  for (const sim::Extent& extent : rubbish.extents()) Mark(extent);
}

void PaddingLanes::Copy(const sim::Transfer& transfer, const Footprint& writes) {
  if (!transfer.is_plain()) return Clear(writes);
  const sim::TransferSide &from = transfer.source, &to = transfer.destination;
  std::vector<sim::Extent> copied;
  ForEachPart(pages_[from.region], {from.address, from.address + transfer.length}, [&](int64_t address, auto marks) {
    const auto moved = [&](auto mark) { return address + (mark - marks.begin()) - from.address + to.address; };
    for (auto first = std::ranges::find(marks, 1); first != marks.end();) {
      const auto last = std::find(first, marks.end(), 0);
      copied.push_back({to.region, {moved(first), moved(last)}});
      first = std::find(last, marks.end(), 1);
    }
  });
  Clear(writes);
  for (const sim::Extent& extent : copied) Mark(extent);
}

void PaddingLanes::RequireNoneIn(const Footprint& footprint, std::string_view subject) const {
  for (const sim::Extent& extent : footprint.extents()) {
    ForEachPart(pages_[extent.region], extent.bytes, [&](int64_t address, auto marks) {
      const void* mark = std::memchr(marks.data(), 1, marks.size());
      if (mark == nullptr) return;
      const int64_t byte = address + (static_cast<const uint8_t*>(mark) - marks.data());
      throw sim::Fault(sim::Rule::kOverlap, "{} the padding lanes of an NHCWB16 map, at {}", subject,
                       StartOf({extent.region, {byte, byte + 1}}));
    });
  }
}

void PaddingLanes::Mark(const sim::Extent& extent) {
  Pages& pages = pages_[extent.region];
  for (int64_t start = RoundDown(extent.bytes.begin, kPageBytes); start < extent.bytes.end; start += kPageBytes)
    pages.try_emplace(start);
  ForEachPart(pages, extent.bytes, [](int64_t, auto marks) { std::ranges::fill(marks, 1); });
}

void PaddingLanes::Clear(const Footprint& footprint) {
  for (const sim::Extent& extent : footprint.extents())
    ForEachPart(pages_[extent.region], extent.bytes, [](int64_t, auto marks) { std::ranges::fill(marks, 0); });
}

}  // namespace carina::rules
