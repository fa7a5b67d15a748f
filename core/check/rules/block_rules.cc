// Whether an operation's block has an allowed shape, and fits the NPU's buffers.

#include <algorithm>

#include "core/base/math.h"
#include "core/check/rules/operation_rules.h"
#include "core/check/sim/fault.h"

namespace carina::rules {
namespace {

using isa::PoolMode;
using sim::Operation;
using sim::Require;
using sim::Rule;

// The input behind one job of `outputs` along an axis.
int64_t JobSpan(const Operation& op, const sim::WindowAxis& axis, int64_t outputs) {
  const int64_t span = (outputs - 1) * axis.stride + std::min<int64_t>(axis.extent, 8);
  if (op.upscale == isa::Upscale::kNone) return span;
  return CeilDiv(span + (op.upscale == isa::Upscale::kNearest ? 1 : 0), 2);
}

void RequireShape(bool condition, const Operation& op, std::string_view fault) {
  Require(condition, Rule::kBlock, "its block of {}x{}x{}, with micro-blocks of {}x{}x{}, {}", op.block.height,
          op.block.width, op.block.depth, op.micro_block.height, op.micro_block.width, op.micro_block.depth, fault);
}

void CheckShram(const Operation& op, const Accelerator& accelerator) {
  const Shram& shram = accelerator.shram;
  const Hwc &block = op.block, &micro = op.micro_block;
  const int64_t element = op.ifm.map.element_bytes;
  const auto banks = [](int64_t bytes, int granule) { return RoundUp(2 * CeilDiv(bytes, 1024), granule); };
  const int top = shram.tables_share_buffers() && op.output.table.empty() ? shram.banks : shram.banks - 2;

  const int64_t depth = op.sums_depth()
                            ? RoundUp(std::min(op.ifm_depth, SliceDepth(op, accelerator)), element == 2 ? 4 : 8)
                            : block.depth;
  const int input_granule = element == 4 ? shram.granule_32 : shram.granule_16;
  const int64_t input = banks(RoundUp(JobSpan(op, op.y, block.height), micro.height) *
                                  RoundUp(JobSpan(op, op.x, block.width), micro.width) * RoundUp(depth * element, 8),
                              input_granule);
  const auto require_banks = [](int64_t given, int64_t needed, int granule, std::string_view use) {
    Require(given >= needed, Rule::kShram, "it has {} banks for its {}, which needs {}", given, use, needed);
    Require(given % granule == 0, Rule::kShram, "its {} banks for the {} are no multiple of {}", given, use, granule);
  };
  Require(op.ib_end <= op.ab_start && op.ab_start <= top, Rule::kShram,
          "its input buffer ends at bank {} and its accumulators start at {}, of {}", op.ib_end, op.ab_start, top);

  if (op.is_elementwise()) {
    Require(op.ib_end == top, Rule::kShram, "its input buffer ends at bank {}, not at {}", op.ib_end, top);
    if (op.ifm2.map.in_memory()) require_banks(op.ifm2_ib_start - 2, input, input_granule, "IFM");
    require_banks(op.ib_end - (op.ifm2.map.in_memory() ? op.ifm2_ib_start : 2), input, 1, "last input");
    return;
  }
  const bool one_row = micro.height == 2 && op.shape.height == 1 && op.y.extent == 1;
  const int granule = op.accumulator_bits == 40 ? shram.granule_40 : shram.granule_32;
  const int64_t sums = (one_row ? 1 : block.height) * block.width * RoundUp(block.depth, 8);
  require_banks(op.ib_end - 2, input, input_granule, "IFM");
  require_banks(top - op.ab_start, banks(sums * op.accumulator_bits / 8, granule), granule, "accumulators");
}

bool SuitsMicroBlock(const Operation& op, const Accelerator& accelerator) {
  if (std::ranges::count(accelerator.micro_blocks, op.micro_block) == 0) return false;
  if (op.is_elementwise() || (op.Is(PoolMode::kNone) && !op.has_output) || accelerator.macs == 512) return true;
  const bool deep = op.micro_block.depth == 16, conv = op.code == isa::Code::kConv;
  if (accelerator.macs >= 1024) return conv ? !(op.has_ifm2_weights() && deep) : deep;
  if (op.is_resize()) return true;
  const int64_t element = op.ifm.map.element_bytes;
  if (conv) {
    return !deep ||
           (element == 2 && op.has_unit_window() && op.has_weight_streams() && !op.weight_shape.part_kernel_first);
  }
  return deep == (element == 1 && !op.Is(PoolMode::kReduceSum));
}

void CheckResizeBlock(const Operation& op, const Accelerator& accelerator) {
  const int64_t columns = accelerator.buffers.chain_slot_bytes / (16 * op.ifm.map.element_bytes) - 2;
  const int64_t widest =
      std::max<int64_t>(1, CeilDiv(columns * op.resize_x.numerator + 1, std::max<int64_t>(op.resize_x.denominator, 1)));
  RequireShape(op.block.height == 1 && op.block.depth == 16, op, "is not one row of one brick");
  RequireShape(op.block.width <= widest && op.block.width % std::min(op.micro_block.width, widest) == 0, op,
               "has a width that does not suit the resize");
}

void CheckU85Shape(const Operation& op, const Accelerator& accelerator) {
  const Hwc &block = op.block, &micro = op.micro_block;
  RequireShape(SuitsMicroBlock(op, accelerator), op, "has a micro-block that does not suit the operation");
  if (op.is_resize()) {
    CheckResizeBlock(op, accelerator);
  } else {
    RequireShape(block.height % micro.height == 0 && block.width % micro.width == 0, op, "cuts through micro-blocks");
    const int64_t unit = micro.depth == 8 && block.depth >= op.shape.depth ? 8 : 16;
    RequireShape(block.depth % unit == 0 && (op.code != isa::Code::kConv || block.depth % micro.depth == 0), op,
                 "cuts through bricks or micro-blocks");
  }
  const Hwc stored = op.Stored(block);
  RequireShape(stored.height <= 128 && stored.width <= 128, op, "is too large after its transpose");
  const bool depth_moves = op.Stored({0, 0, 1}).depth == 0;
  RequireShape(!depth_moves || !op.ofm.bricks || stored.depth % 16 == 0, op, "is transposed into parts of bricks");
  RequireShape(op.reverse != isa::u85::Reverse::kDepth || (!op.ofm.bricks && block.depth <= 16), op,
               "reverses more than 16 channels, or bricks");
  if (!op.has_output || op.accumulator_input == isa::u85::AccumulatorInput::kKeep) {
    RequireShape(op.shape.height <= block.height && op.shape.width <= block.width && op.shape.depth <= block.depth, op,
                 "does not cover an OFM whose accumulators are kept");
  }
}

// The input buffer is handed out in these rows, columns and bytes.
Hwc InputUnit(int macs, int64_t bytes, bool flat) {
  constexpr Hwc kUnits[][3] = {{{1, 2, 16}, {1, 1, 32}, {1, 1, 32}},
                               {{2, 2, 16}, {1, 2, 32}, {1, 1, 64}},
                               {{2, 2, 16}, {1, 2, 32}, {1, 1, 64}},
                               {{2, 4, 16}, {2, 2, 32}, {1, 2, 64}},
                               {{4, 4, 16}, {2, 4, 32}, {2, 2, 64}}};
  const Hwc unit = kUnits[BitLength(macs / 256)][bytes <= 16 ? 0 : (bytes <= 32 ? 1 : 2)];
  return flat && unit.height == 2 && unit.width == 2 ? Hwc{1, 4, unit.depth} : unit;
}

void CheckBuffers(const Operation& op, const Accelerator& accelerator) {
  const BlockBuffers& buffers = accelerator.buffers;
  const Hwc &block = op.block, &micro = op.micro_block;
  const bool conv = op.code == isa::Code::kConv;
  const int64_t element = op.ifm.map.element_bytes, slice = SliceDepth(op, accelerator);
  const int64_t job_bytes = (op.sums_depth() ? slice : block.depth) * element;
  const Hwc unit = InputUnit(accelerator.macs, job_bytes, micro.width == 4 && micro.height == 1);
  const auto in_units = [&](int64_t rows, int64_t columns, int64_t bytes) {
    return RoundUp(rows, unit.height) * RoundUp(columns, unit.width) * RoundUp(bytes, unit.depth);
  };
  const auto input_of = [&](int64_t height, int64_t width) {
    return in_units(JobSpan(op, op.y, height), JobSpan(op, op.x, width),
                    conv ? std::min(op.ifm_depth, slice) * element : job_bytes);
  };

  int64_t input = input_of(block.height, block.width);
  int64_t sums = block.area() * RoundUp(block.depth, 16) * (op.accumulator_bits == 48 ? 8 : 4);
  if (op.Is(PoolMode::kNone)) {
    input = 0;
  } else if (conv) {
    const int64_t copies = 2 * input_of(micro.height, micro.width) > buffers.input_bytes ? 1 : 2;
    input *= copies;
    sums *= copies;
  } else if (op.shape.height > block.height || op.shape.width > block.width || op.shape.depth > block.depth) {
    input += input_of(micro.height, block.width);
  } else {
    const Hwc& ifm = op.ifm.map.shape;
    input = std::min(input, in_units(ifm.height, ifm.width, ifm.depth * element));
  }
  Require(input <= buffers.input_bytes, Rule::kBuffers, "its block needs {} bytes of an input buffer of {}", input,
          buffers.input_bytes);
  Require(sums <= buffers.accumulator_bytes, Rule::kBuffers, "its block needs {} bytes of accumulators, of {}", sums,
          buffers.accumulator_bytes);
}

}  // namespace

int64_t SliceDepth(const Operation& op, const Accelerator& accelerator) {
  const int64_t element = op.ifm.map.element_bytes;
  if (op.weight_shape.part_kernel_first) return 16;
  if (accelerator.family() == Family::kU55) return element == 2 ? 16 : 32;
  if (op.weight_shape.sparse) return 128 / element;
  return element == 4 || (op.micro_block.depth == 16 && accelerator.macs <= 256) ? 32 : 64;
}

void CheckBlock(const Operation& op, const Accelerator& accelerator) {
  if (accelerator.family() == Family::kU85) {
    CheckU85Shape(op, accelerator);
    if (op.has_window()) CheckBuffers(op, accelerator);
    return;
  }
  const Hwc &block = op.block, &micro = op.micro_block;
  RequireShape(block.height % micro.height == 0 && block.width % micro.width == 0 && block.depth % micro.depth == 0, op,
               "cuts through micro-blocks");
  RequireShape(block.depth % 16 == 0 || block.depth >= op.shape.depth, op, "cuts through bricks");
  CheckShram(op, accelerator);
}

}  // namespace carina::rules
