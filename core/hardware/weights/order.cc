#include "core/hardware/weights/order.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/error.h"
#include "core/base/math.h"

namespace carina::weights {
namespace {

// Indices into the kernel, row by row.
using Taps = std::vector<int64_t>;
constexpr int64_t kPaddingTap = -1;

LoopSteps U55Steps(const WeightLayout& layout) {
  const int64_t bytes = layout.ifm_element_bytes;
  if (layout.traversal == Traversal::kDepthwise) return {.tap_group = 4};
  if (layout.traversal == Traversal::kPartKernelFirst) return {16, 8, 8, 4 / bytes};
  return {32 / bytes, 32 / bytes, 8};
}

LoopSteps U85Steps(int macs, const WeightLayout& layout) {
  const int64_t bytes = layout.ifm_element_bytes;
  if (layout.traversal == Traversal::kDepthwise) {
    return {.tap_group = 10, .group_gap = macs >= 1024 ? 6 : (macs == 512 || bytes == 2 ? 2 : 0)};
  }
  if (layout.traversal == Traversal::kPartKernelFirst) {
    return layout.sparse ? LoopSteps{16, 16, 16, 10} : LoopSteps{16, 16 / bytes, 8, 5 * bytes};
  }
  if (layout.sparse) return {128 / bytes, 128 / bytes, 16};
  const int64_t block = macs <= 256 && layout.micro_block_depth == 16 ? 32 : 64;
  return {block, block, 8};
}

// A U55 walks a sub-kernel row by row. A U85 takes each phase of the stride apart, and snakes through its rows.
Taps WalkSubKernel(Range rows, Range columns, int64_t kernel_width, Family family, const WeightLayout& layout) {
  const bool phased = family == Family::kU85 && layout.traversal != Traversal::kDepthFirst;
  const int64_t step_y = phased ? layout.stride_y : 1, step_x = phased ? layout.stride_x : 1;
  Taps taps;
  for (int64_t phase = 0; phase < step_y * step_x; ++phase) {
    bool backwards = false;
    for (int64_t y = rows.begin + phase / step_x; y < rows.end; y += step_y) {
      const auto row_start = std::ssize(taps);
      for (int64_t x = columns.begin + phase % step_x; x < columns.end; x += step_x) {
        taps.push_back(y * kernel_width + x);
      }
      if (backwards) std::reverse(taps.begin() + row_start, taps.end());
      backwards = family == Family::kU85 && !backwards;
    }
  }
  return taps;
}

std::vector<Taps> PaddedSubKernels(const Filter& filter, Family family, const WeightLayout& layout,
                                   const LoopSteps& steps) {
  const int64_t height = SubKernelTaps(layout.dilation_y), width = SubKernelTaps(layout.dilation_x);
  const int64_t down = CeilDiv(filter.height, height), across = CeilDiv(filter.width, width);
  std::vector<Taps> sub_kernels;
  for (int64_t tile = 0; tile < down * across; ++tile) {
    const int64_t y = (family == Family::kU55 ? tile / across : tile % down) * height;
    const int64_t x = (family == Family::kU55 ? tile % across : tile / down) * width;
    const Taps taps = WalkSubKernel({y, std::min(y + height, filter.height)}, {x, std::min(x + width, filter.width)},
                                    filter.width, family, layout);
    Taps& padded = sub_kernels.emplace_back(steps.PaddedTaps(std::ssize(taps)), kPaddingTap);
    for (int64_t t = 0; t < std::ssize(taps); ++t) padded[t + t / steps.tap_group * steps.group_gap] = taps[t];
  }
  return sub_kernels;
}

// The output channels that one decoder supplies, in the order of its lanes.
struct DecoderShare {
  std::vector<const uint8_t*> channels;  // The weights of each. Padding lanes at the end are left out.
  int64_t lanes = 0;                     // Of one micro-block.
  int64_t micro_blocks = 0, micro_blocks_per_block = 0;
};

// The two cores of a U65 take alternate channels. A U85's decoders take four channels each in turn.
DecoderShare ShareOf(const Accelerator& accelerator, const Filter& filter, Range channels, const WeightLayout& layout,
                     int decoder) {
  const bool u85 = accelerator.family() == Family::kU85;
  const int64_t decoders = accelerator.weight_decoders, turn = u85 ? 4 : 1;
  DecoderShare share;
  for (int64_t first = channels.begin + decoder * turn; first < channels.end; first += decoders * turn) {
    for (int64_t channel = first; channel < std::min(first + turn, channels.end); ++channel) {
      share.channels.push_back(filter.data + channel * filter.height * filter.width * filter.inputs);
    }
  }
  const int64_t depth = layout.micro_block_depth, block_depth = layout.block_depth / accelerator.cores;
  share.lanes = u85 ? depth / decoders : depth;
  share.micro_blocks = CeilDiv(u85 ? channels.size() : std::ssize(share.channels), depth);
  share.micro_blocks_per_block = CeilDiv(block_depth, depth);
  CARINA_CHECK(block_depth > 0 && (block_depth % depth == 0 || layout.block_depth >= channels.size()),
               "a block depth of {} is no multiple of the micro-block's {}", layout.block_depth, depth);
  return share;
}

// Copies `count` weights from the same offset of each channel to the starts of consecutive runs.
template <int64_t kRun>
void CopyRuns(std::span<const uint8_t* const> channels, int64_t offset, int64_t count, uint8_t* to) {
  if (count >= kRun) {
    for (const uint8_t* channel : channels) std::memcpy(std::exchange(to, to + kRun), channel + offset, kRun);
  } else {
    for (const uint8_t* channel : channels) std::memcpy(std::exchange(to, to + kRun), channel + offset, count);
  }
}

// Fills in the weights, and steps over the padding.
template <int64_t kRun>
void Gather(const DecoderShare& share, const std::vector<Taps>& sub_kernels, const LoopSteps& steps, int64_t inputs,
            bool alternate, uint8_t* to) {
  const int64_t ifm_blocks = CeilDiv(inputs, steps.ifm_block), channel_count = std::ssize(share.channels);
  const auto gather_pass = [&](const Taps& taps, int64_t pass, int64_t micro_block) {
    const int64_t first = std::min(micro_block * share.lanes, channel_count);
    const auto channels = std::span(share.channels).subspan(first, std::min(share.lanes, channel_count - first));
    for (const int64_t tap : taps) {
      for (int64_t i = pass; i < pass + steps.pass; i += kRun, to += share.lanes * kRun) {
        if (tap != kPaddingTap && i < inputs) CopyRuns<kRun>(channels, tap * inputs + i, inputs - i, to);
      }
    }
  };
  bool backwards = false;
  for (int64_t block = 0; block < share.micro_blocks; block += share.micro_blocks_per_block) {
    const int64_t block_end = std::min(block + share.micro_blocks_per_block, share.micro_blocks);
    for (int64_t n = 0; n < ifm_blocks; ++n) {
      const int64_t begin = (backwards ? ifm_blocks - 1 - n : n) * steps.ifm_block;
      for (const Taps& taps : sub_kernels) {
        for (int64_t pass = begin; pass < std::min(begin + steps.ifm_block, inputs); pass += steps.pass) {
          for (int64_t micro_block = block; micro_block < block_end; ++micro_block)
            gather_pass(taps, pass, micro_block);
        }
      }
    }
    backwards = alternate && !backwards;
  }
}

}  // namespace

int64_t LoopSteps::PaddedTaps(int64_t taps) const { return CeilDiv(taps, tap_group) * (tap_group + group_gap); }

LoopSteps StepsOf(const Accelerator& accelerator, const WeightLayout& layout) {
  return accelerator.family() == Family::kU55 ? U55Steps(layout) : U85Steps(accelerator.macs, layout);
}

Alphabet AlphabetOf(const Filter& filter) {
  const int max_weight = (filter.is_signed ? 127 : 255) - filter.zero_point;
  CARINA_CHECK(max_weight >= 0 && max_weight <= 255, "the weights' zero point {} is outside their type",
               filter.zero_point);
  return {max_weight};
}

Bytes OrderWeights(const Accelerator& accelerator, const Filter& filter, Range channels, const WeightLayout& layout,
                   int decoder) {
  const LoopSteps steps = StepsOf(accelerator, layout);
  const std::vector<Taps> sub_kernels = PaddedSubKernels(filter, accelerator.family(), layout, steps);
  const DecoderShare share = ShareOf(accelerator, filter, channels, layout, decoder);
  int64_t taps = 0;
  for (const Taps& sub_kernel : sub_kernels) taps += std::ssize(sub_kernel);

  const auto zero = static_cast<uint8_t>(filter.zero_point);
  Bytes symbols(share.micro_blocks * share.lanes * taps * RoundUp(filter.inputs, steps.pass), zero);
  const auto gather = steps.run == 1 ? Gather<1> : (steps.run == 8 ? Gather<8> : Gather<16>);
  gather(share, sub_kernels, steps, filter.inputs, accelerator.family() == Family::kU85, symbols.data());
  if (zero != 0) {
    for (uint8_t& symbol : symbols) symbol = static_cast<uint8_t>(symbol - zero);
  }
  return symbols;
}

Bytes OrderFastWeights(const Accelerator& accelerator, const Filter& filter, Range channels,
                       const WeightLayout& layout) {
  const LoopSteps steps = StepsOf(accelerator, layout);
  const size_t decoders = accelerator.weight_decoders;
  const size_t turn = steps.tap_group * steps.pass * layout.micro_block_depth / decoders;
  Bytes symbols;
  for (size_t decoder = 0; decoder < decoders; ++decoder) {
    const Bytes own = OrderWeights(accelerator, filter, channels, layout, static_cast<int>(decoder));
    symbols.resize(own.size() * decoders);
    for (size_t at = 0; at < own.size(); at += turn) {
      std::memcpy(&symbols[at * decoders + decoder * turn], &own[at], turn);
    }
  }
  return symbols;
}

}  // namespace carina::weights
