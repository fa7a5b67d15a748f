#include "core/check/sim/weight_order.h"

#include <algorithm>
#include <cstdlib>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/check/sim/weight_stream.h"

namespace carina::sim {
namespace {

// The input channels of a block, a pass and a run; the multiple to which taps are padded, and the extra padding taps.
struct TraversalSizes {
  int64_t block, pass, run, group, extra = 0;
};

TraversalSizes SizesOf(const Accelerator& accelerator, const WeightShape& shape) {
  const bool wide = shape.wide_ifm;
  if (accelerator.family() == Family::kU55) {
    if (shape.depthwise) return {1, 1, 1, 4};
    if (shape.part_kernel_first) return {16, 8, 8, wide ? 2 : 4};
    return wide ? TraversalSizes{16, 16, 8, 1} : TraversalSizes{32, 32, 8, 1};
  }
  if (shape.depthwise) {
    if (accelerator.macs <= 256) return {1, 1, 1, 10, wide ? 2 : 0};
    return {1, 1, 1, 10, accelerator.macs == 512 ? 2 : 6};
  }
  if (shape.part_kernel_first) {
    if (shape.sparse) return {16, 16, 16, 10};
    return wide ? TraversalSizes{16, 8, 8, 10} : TraversalSizes{16, 16, 8, 5};
  }
  if (shape.sparse) return wide ? TraversalSizes{64, 64, 16, 1} : TraversalSizes{128, 128, 16, 1};
  if (shape.micro_block_depth == 16 && accelerator.macs <= 256) return {32, 32, 8, 1};
  return {64, 64, 8, 1};
}

// Positions in the kernel, or -1 for padding.
using TapList = std::vector<int64_t>;

TapList TapsOfTile(const WeightShape& shape, const TraversalSizes& sizes, bool u85, int64_t top, int64_t left) {
  const int64_t rows = std::min(shape.sub_kernel_height, shape.height - top);
  const int64_t columns = std::min(shape.sub_kernel_width, shape.width - left);
  const bool strided = u85 && (shape.depthwise || shape.part_kernel_first);
  const int64_t sy = strided ? shape.stride_y : 1, sx = strided ? shape.stride_x : 1;
  TapList taps;
  int64_t in_group = 0;
  const auto add = [&](int64_t tap) {
    taps.push_back(tap);
    if (++in_group < sizes.group) return;
    taps.insert(taps.end(), sizes.extra, -1);
    in_group = 0;
  };
  for (int64_t py = 0; py < sy; ++py) {
    for (int64_t px = 0; px < sx; ++px) {
      const int64_t count = CeilDiv(columns - px, sx);
      for (int64_t row = 0; py + row * sy < rows; ++row) {
        for (int64_t n = 0; n < count; ++n) {
          const int64_t column = u85 && row % 2 == 1 ? count - 1 - n : n;
          add((top + py + row * sy) * shape.width + left + px + column * sx);
        }
      }
    }
  }
  while (in_group != 0) add(-1);
  return taps;
}

class FilterFiller {
 public:
  FilterFiller(const Accelerator& accelerator, const WeightShape& shape)
      : shape_(shape),
        sizes_(SizesOf(accelerator, shape)),
        u85_(accelerator.family() == Family::kU85),
        decoders_(u85_ ? accelerator.weight_decoders : shape.cores) {
    const int64_t tile_height = shape.sub_kernel_height, tile_width = shape.sub_kernel_width;
    for (int64_t outer = 0; outer < (u85_ ? shape.width : shape.height); outer += u85_ ? tile_width : tile_height) {
      for (int64_t inner = 0; inner < (u85_ ? shape.height : shape.width); inner += u85_ ? tile_height : tile_width) {
        tiles_.push_back(TapsOfTile(shape, sizes_, u85_, u85_ ? inner : outer, u85_ ? outer : inner));
        padded_taps_ += std::ssize(tiles_.back());
      }
    }
    filter_.resize(shape.outputs * shape.height * shape.width * shape.inputs);
  }

  int decoders() const { return decoders_; }

  // The values that the fast decoder hands each lane group in turn.
  int64_t fast_turn() const { return sizes_.group * sizes_.pass * shape_.micro_block_depth / decoders_; }

  int64_t SequenceLength(int decoder) const {
    const int64_t outputs = OutputsOf(decoder), block = BlockDepth(), micro = shape_.micro_block_depth;
    const int64_t lanes = outputs / block * RoundUp(block, micro) + RoundUp(outputs % block, micro);
    return lanes / (u85_ ? decoders_ : 1) * padded_taps_ * RoundUp(shape_.inputs, sizes_.pass);
  }

  void Fill(int decoder, const int16_t* next) {
    const int64_t outputs = OutputsOf(decoder), block = BlockDepth();
    const int64_t last_input_block = RoundDown(shape_.inputs - 1, sizes_.block);
    for (int64_t ob = 0; ob < outputs; ob += block) {
      for (int64_t forwards = 0; forwards <= last_input_block; forwards += sizes_.block) {
        const int64_t ib = u85_ && ob / block % 2 == 1 ? last_input_block - forwards : forwards;
        for (const TapList& taps : tiles_) {
          for (int64_t ip = ib; ip < std::min(ib + sizes_.block, shape_.inputs); ip += sizes_.pass) {
            for (int64_t ou = ob; ou < std::min(ob + block, outputs); ou += shape_.micro_block_depth) {
              for (const int64_t tap : taps) next = FillTap(decoder, ou, tap, ip, next);
            }
          }
        }
      }
    }
  }

  std::vector<int16_t> Finish() && {
    if (stray_bits_ != 0) throw InputError("the padding of a weight stream is not zero");
    return std::move(filter_);
  }

 private:
  // A core of a U65 numbers its own channels from 0.
  int64_t OutputsOf(int decoder) const { return u85_ ? shape_.outputs : CeilDiv(shape_.outputs - decoder, decoders_); }
  int64_t BlockDepth() const { return u85_ ? shape_.block_depth : CeilDiv(shape_.block_depth, decoders_); }

  const int16_t* FillTap(int decoder, int64_t ou, int64_t tap, int64_t ip, const int16_t* next) {
    const int64_t lanes = shape_.micro_block_depth / (u85_ ? decoders_ : 1), taps = shape_.height * shape_.width;
    for (int64_t ir = ip; ir < ip + sizes_.pass; ir += sizes_.run) {
      for (int64_t lane = 0; lane < lanes; ++lane, next += sizes_.run) {
        const int64_t output =
            u85_ ? ou + 4 * (decoder + lane / 4 * decoders_) + lane % 4 : (ou + lane) * decoders_ + decoder;
        const int64_t real = tap < 0 || output >= shape_.outputs ? 0 : std::min(shape_.inputs - ir, sizes_.run);
        int64_t i = 0;
        for (; i < real; ++i) filter_[(output * taps + tap) * shape_.inputs + ir + i] = next[i];
        for (; i < sizes_.run; ++i) stray_bits_ |= next[i];
      }
    }
    return next;
  }

  const WeightShape& shape_;
  TraversalSizes sizes_;
  bool u85_;
  int decoders_;
  std::vector<TapList> tiles_;
  int64_t padded_taps_ = 0;
  std::vector<int16_t> filter_;
  int stray_bits_ = 0;
};

void RequireCount(size_t found, int64_t needed) {
  if (static_cast<int64_t>(found) != needed) {
    throw InputError("a weight stream holds {} weights where {} are needed", found, needed);
  }
}

void FillFromFastStream(ByteView bytes, bool sparse, FilterFiller& filler) {
  const FastStream stream = DecodeFastStream(bytes);
  if (sparse && stream.entry_bits != 8) throw InputError("a sparse fast weight stream has a table");
  const int64_t length = filler.SequenceLength(0), turn = filler.fast_turn();
  RequireCount(stream.weights.size(), length * filler.decoders());
  std::vector<int16_t> own(length);
  for (int decoder = 0; decoder < filler.decoders(); ++decoder) {
    for (int64_t at = 0; at < length; at += turn) {
      std::copy_n(&stream.weights[at * filler.decoders() + decoder * turn], turn, &own[at]);
    }
    filler.Fill(decoder, own.data());
  }
}

void RequireSparse(std::span<const int16_t> filter, int64_t inputs) {
  for (int64_t row = 0; row < std::ssize(filter); row += inputs) {
    int in_group = 0;
    for (int64_t i = 0; i < inputs; ++i) {
      in_group = (i % 4 == 0 ? 0 : in_group) + (filter[row + i] != 0 ? 1 : 0);
      if (in_group > 2 || std::abs(filter[row + i]) > 127) throw InputError("the weights are not 2:4 sparse");
    }
  }
}

}  // namespace

std::vector<int16_t> DecodeFilter(const Accelerator& accelerator, const WeightShape& shape,
                                  std::span<const ByteView> streams) {
  // The densest stream spends a bit on eight zeros. This refuses an absurd shape before memory is taken for it.
  int64_t capacity = 0;
  for (const ByteView stream : streams) capacity += std::ssize(stream) * 64;
  if (capacity / shape.outputs / shape.inputs < shape.height * shape.width) {
    throw InputError("the weight streams are too short for the filter");
  }
  if (shape.depthwise && (shape.fast || shape.sparse)) throw InputError("depthwise weights are fast or sparse");

  FilterFiller filler(accelerator, shape);
  if (shape.fast) FillFromFastStream(streams[0], shape.sparse, filler);
  for (int decoder = shape.fast ? 1 : 0; decoder < std::ssize(streams); ++decoder) {
    const int64_t length = shape.fast ? 0 : filler.SequenceLength(decoder);
    const std::vector<int16_t> sequence = DecodeStandardStream(streams[decoder], length);
    RequireCount(sequence.size(), length);
    if (length > 0) filler.Fill(decoder, sequence.data());
  }
  std::vector<int16_t> filter = std::move(filler).Finish();
  if (shape.sparse) RequireSparse(filter, shape.inputs);
  return filter;
}

}  // namespace carina::sim
