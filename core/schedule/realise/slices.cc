#include <algorithm>

#include "core/base/math.h"
#include "core/schedule/realise/free_sram.h"
#include "core/schedule/realise/placement.h"

namespace carina {
namespace {

// Sizes are estimates until the slices are chosen and encoded, and slices differ, so only this share of a gap is
// counted on.
constexpr double kTrustedShare = 15.0 / 16;

// About `even` channels, in whole blocks of the depth that suits the unsliced layer where that is near enough.
int64_t InWholeBlocks(int64_t even, int64_t block_depth, int64_t most) {
  const int64_t block = RoundUp(block_depth, kSliceGranule);
  if (RoundUp(even, block) <= std::min(most, even * 3 / 2)) return RoundUp(even, block);
  return even >= block ? RoundDown(even, block) : even;
}

// The depth of slices that are about as many as the path wants, and of which two fit the gaps together.
int64_t WantedDepth(const Tiled& whole, int64_t depth, int64_t wanted_slices, int64_t largest_gap, int64_t second_gap) {
  if (wanted_slices == 1 && whole.weight_bytes <= largest_gap) return depth;
  const auto room = static_cast<double>(std::max(largest_gap / 2, second_gap));
  const double share = kTrustedShare * room / static_cast<double>(whole.weight_bytes);
  const int64_t most = RoundDown(static_cast<int64_t>(share * static_cast<double>(depth)), kSliceGranule);
  const int64_t slices = std::max(wanted_slices, CeilDiv(depth, std::max(most, kSliceGranule)));
  const int64_t even = RoundUp(CeilDiv(depth, slices), kSliceGranule);
  return std::min(InWholeBlocks(even, whole.tiling.block.depth, most), depth);
}

// Adapts a request that fetches a whole layer's weights to the gaps that there are. If not even the thinnest slices
// fit, it comes to read the weights in place.
Tiler::Request FitToGaps(const Workshop& workshop, Tiler::Request request, const Path::Leg& leg,
                         std::vector<int64_t> gaps) {
  gaps.insert(gaps.end(), {0, 0});
  std::ranges::partial_sort(gaps, gaps.begin() + 2, std::greater<>());
  const npu::Layer& layer = *workshop.usage.program().layer(request.step);
  const bool may_slice = leg.choice->least_slice_bytes < leg.weights->bytes;
  if (may_slice) request.depth = WantedDepth(workshop.tiler.Best(request), request.depth, leg.slices, gaps[0], gaps[1]);
  while (true) {
    const Tiling& tiling = workshop.tiler.Best(request).tiling;
    const auto fits = [&](const EncodedSlice& slice) { return slice.size_bytes() <= gaps[0]; };
    if (std::ranges::all_of(workshop.encoder.Slices(layer, request.depth, tiling), fits)) return request;
    if (!may_slice || request.depth <= kSliceGranule) break;
    request.depth = RoundUp(request.depth / 2, kSliceGranule);
  }
  request.weights_in_sram = false;
  request.depth = layer.shape.depth;
  return request;
}

}  // namespace

void PlanSlices(const Workshop& workshop, const Path& path, Placement& placement) {
  std::vector<Rectangle> taken = MapsInSram(workshop.usage, placement);
  for (const ResidentRoom& room : placement.residents)
    taken.push_back({room.bytes, {room.steps.front(), room.steps.back() + 1}});
  std::ranges::sort(taken, {}, &Rectangle::time);
  auto unborn = taken.begin();
  FreeSram free(placement.sram_limit);
  for (const Path::Leg& leg : path.legs) {
    const Range steps = leg.choice->steps;
    const npu::Layer* layer = workshop.usage.program().layer(steps.begin);
    LayerPlan& plan = placement.plans[steps.begin];
    // Cascades and layers with resident weights have their plans.
    if (layer == nullptr || plan.request.depth > 0) continue;
    plan.request = RequestFor(workshop, placement, steps.begin, layer->shape.height, leg.weights->fetched != 0);
    if (plan.request.weights_in_sram) {
      for (; unborn != taken.end() && unborn->time.begin < steps.end; ++unborn)
        free.Occupy(unborn->bytes, unborn->time.end);
      free.ForgetBefore(steps.begin);
      plan.request = FitToGaps(workshop, plan.request, leg, free.GapSizes(steps.begin));
    }
    plan.tiling = workshop.tiler.Best(plan.request).tiling;
  }
}

}  // namespace carina
