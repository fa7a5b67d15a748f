#include "core/check/rules/operation_rules.h"

#include <algorithm>

#include "core/check/sim/fault.h"

namespace carina::rules {
namespace {

using isa::PoolMode;
using sim::Operation;
using sim::Require;
using sim::Rule;

void CheckWindow(const Operation& op, bool u85) {
  const int64_t height = op.y.extent, width = op.x.extent;
  const auto require_size = [&](bool fits, std::string_view limit) {
    Require(fits, Rule::kKernel, "its {}x{} kernel exceeds the limit of {}", height, width, limit);
  };
  Require(!op.small_sub_kernels, Rule::kKernel, "its sub-kernels are 4x4");
  for (const sim::WindowAxis& axis : {op.y, op.x}) {
    Require(axis.stride <= 3, Rule::kKernel, "it has a stride of {}", axis.stride);
    Require(op.code != isa::Code::kPool || axis.dilation == 1, Rule::kKernel, "a pool is dilated");
    Require(u85 || std::max(axis.pad_before, axis.pad_after) < axis.extent, Rule::kKernel,
            "its padding is as large as its kernel");
    Require(op.upscale == isa::Upscale::kNone || axis.stride == 1, Rule::kKernel, "it upscales with a stride");
  }
  if (op.code != isa::Code::kPool) require_size(height <= 64 && height * width <= 4096, "64 rows and 4096 taps");
  if (op.code == isa::Code::kPool && !u85)
    require_size(height <= 256 && height * width <= 65536, "256 rows and 65536 taps");
  if (op.Is(PoolMode::kAverage) && (u85 || op.is_padded())) {
    require_size(height <= 8 && width <= 8, "8x8 for an average that the hardware divides");
  }
  if (op.Is(PoolMode::kReduceSum) || op.has_ifm2_weights()) require_size(op.has_unit_window(), "1x1");
  if (op.Is(PoolMode::kArgmaxX)) require_size(height == 1 && width <= 32768, "1x32768");
  if (op.Is(PoolMode::kArgmaxY)) require_size(width == 1 && height <= 32768, "32768x1");
  Require(!op.Is(PoolMode::kReduceSum) || op.shape.depth == 1, Rule::kKernel, "a REDUCE_SUM has several channels");
}

void CheckKernel(const Operation& op, bool u85) {
  using isa::u85::Transpose;
  Require(op.upscale == isa::Upscale::kNone || (!u85 && op.has_window()), Rule::kKernel,
          "only a window on a U55 or U65 can upscale");
  Require(op.sums_depth() || op.ifm_depth == op.shape.depth, Rule::kKernel, "its IFM has {} channels and its OFM {}",
          op.ifm_depth, op.shape.depth);
  if (op.has_window()) CheckWindow(op, u85);
  if (op.is_resize()) {
    for (const sim::ResizeAxis& axis : {op.resize_y, op.resize_x}) {
      Require(axis.offset >= -axis.numerator && axis.offset < axis.numerator, Rule::kKernel,
              "its offset {} is more than a step of {}", axis.offset, axis.numerator);
    }
    Require(op.transpose == Transpose::kHwc, Rule::kKernel, "a RESIZE transposes");
  }
  if (op.is_elementwise()) {
    const bool allowed =
        op.transpose == Transpose::kHwc || op.transpose == Transpose::kHcw || op.transpose == Transpose::kChw;
    Require(allowed && op.reverse == isa::u85::Reverse::kNone, Rule::kKernel,
            "an ELEMENTWISE reverses, or exchanges height and width");
  }
}

void CheckPrecision(const Operation& op, const Accelerator& accelerator) {
  const bool u85 = accelerator.family() == Family::kU85, reduces = op.Is(PoolMode::kReduceSum);
  const int64_t bytes = op.ifm.map.element_bytes;
  const bool may_be_wide =
      op.is_elementwise() || reduces || (u85 && (op.Is(PoolMode::kMax) || op.Is(PoolMode::kMin) || op.is_resize()));
  Require(bytes <= (may_be_wide ? 4 : 2), Rule::kPrecision, "its IFM has {} bits", 8 * bytes);
  Require(u85 || op.ofm.element_bytes <= 4, Rule::kPrecision, "its OFM has 64 bits");
  if (op.is_elementwise() && op.ifm2.map.shape.volume() > 0) {
    Require(op.ifm2.map.element_bytes == bytes, Rule::kPrecision, "its operands have {} and {} bits", 8 * bytes,
            8 * op.ifm2.map.element_bytes);
  }
  Require(op.accumulator_bits != 16, Rule::kPrecision, "its accumulators are floating point");
  if (reduces) {
    Require(op.accumulator_bits == 32 || (!u85 && bytes < 4), Rule::kPrecision, "a REDUCE_SUM has wide accumulators");
    Require(!op.ifm.map.bricks || (bytes < 4 && accelerator.cores == 1), Rule::kPrecision,
            "a REDUCE_SUM reads NHCWB16 with 32 bits or two cores");
  }
  const int modes = int{op.transpose != isa::u85::Transpose::kHwc} + int{op.reverse != isa::u85::Reverse::kNone} +
                    int{op.ofm.chained()};
  Require(modes <= 1, Rule::kPrecision, "its OFM is more than one of transposed, reversed and chained");
}

void CheckMapAlignment(const sim::FeatureMap& map, std::string_view name, bool u85) {
  if (!map.in_memory()) return;
  const int64_t unit = map.bricks ? 16 : map.element_bytes;
  const bool right = map.shape.width > map.width0;
  const bool used[] = {true, right, map.shape.height > map.height0, right && map.shape.height > map.height1};
  for (size_t tile = 0; tile < 4; ++tile) {
    Require(!used[tile] || map.bases[tile] % unit == 0, Rule::kAlignment, "{}_BASE{} is no multiple of {}", name, tile,
            unit);
  }
  Require(!u85 || !right, Rule::kAlignment, "its {} is split into columns", name);
  for (const int64_t stride : {map.stride_y, map.bricks ? map.stride_c : map.stride_x}) {
    Require(stride % unit == 0, Rule::kAlignment, "its {} has the stride {}, no multiple of {}", name, stride, unit);
    Require(stride >= 0 || (name == "OFM" && !map.bricks && !u85), Rule::kAlignment, "its {} has a negative stride",
            name);
  }
  Require(!map.bricks || map.stride_x == 16 * map.element_bytes, Rule::kAlignment, "{}_STRIDE_X is not one brick",
          name);
  Require(map.bricks || !u85 || map.stride_c == map.element_bytes, Rule::kAlignment, "{}_STRIDE_C is not one element",
          name);
}

void CheckAlignment(const Operation& op, bool u85) {
  CheckMapAlignment(op.ifm.map, "IFM", u85);
  CheckMapAlignment(op.ifm2.map, "IFM2", u85);
  CheckMapAlignment(op.ofm, "OFM", u85);
  for (const auto* streams : {&op.weights, &op.scales}) {
    for (const sim::Extent& stream : *streams) {
      Require(stream.bytes.begin % 16 == 0 && stream.bytes.end % 16 == 0, Rule::kAlignment,
              "its {} from byte {} to {} are not aligned to 16", streams == &op.weights ? "weights" : "scales",
              stream.bytes.begin, stream.bytes.end);
    }
  }
  Require(op.weights.empty() || !op.weights[0].bytes.empty(), Rule::kAlignment, "its weights are empty");
}

void CheckIdleTiles(const sim::FeatureMap& map, std::string_view name) {
  if (!map.in_memory()) return;
  Require(map.width0 <= std::max(map.shape.width, isa::kLargestIdleTile) &&
              map.height0 <= std::max(map.shape.height, isa::kLargestIdleTile),
          Rule::kPrecedent, "the first tile of its {} is {}x{}, larger than both the map and {}", name, map.height0,
          map.width0, isa::kLargestIdleTile);
  Require(map.width0 < map.shape.width || map.height1 == map.height0, Rule::kPrecedent,
          "its {} is not split into columns, yet HEIGHT1 is not HEIGHT0", name);
}

// These registers should make no difference. But no manual says so, and Arm's streams never try it.
void CheckPrecedent(const Operation& op, bool u85) {
  CheckIdleTiles(op.ifm.map, "IFM");
  CheckIdleTiles(op.ifm2.map, "IFM2");
  CheckIdleTiles(op.ofm, "OFM");
  if (!u85 && op.ofm.element_bytes == 4 && op.output.table.empty()) {
    Require(op.signed_bounds == Range{INT16_MIN, INT16_MAX + 1}, Rule::kPrecedent,
            "its OFM has 32 bits, and its bounds are {} and {}, not the widest", op.signed_bounds.begin,
            op.signed_bounds.end - 1);
  }
}

}  // namespace

void CheckOperation(const Operation& op, const Accelerator& accelerator) {
  CheckKernel(op, accelerator.family() == Family::kU85);
  CheckPrecision(op, accelerator);
  CheckAlignment(op, accelerator.family() == Family::kU85);
  CheckPrecedent(op, accelerator.family() == Family::kU85);
}

void CheckTransfer(const sim::Transfer& transfer, const Accelerator& accelerator) {
  const sim::TransferSide& to = transfer.destination;
  Require(transfer.length > 0 && transfer.size0 > 0 && transfer.size1 > 0, Rule::kDma, "the transfer moves nothing");
  if (to.internal) {
    Require(transfer.is_plain() && to.region == static_cast<int>(isa::kDmaRegion.Of(isa::kDmaTableDestination)),
            Rule::kDma, "a transfer to internal memory is not a plain one to every core");
    const int64_t start = to.address - accelerator.table_address();
    Require(start >= 0 && start + transfer.length <= isa::kTableMemoryBytes, Rule::kDma,
            "a transfer to internal memory leaves the tables");
  }
  const bool narrow = accelerator.product == Product::kU55;
  const int64_t must_align =
      (narrow ? transfer.source.address : 0) | (narrow || to.internal ? to.address | transfer.length : 0);
  Require(must_align % 16 == 0, Rule::kAlignment, "the transfer's addresses and length are not multiples of 16");
}

}  // namespace carina::rules
