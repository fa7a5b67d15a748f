// With BLOCKDEP k, job i of an operation may start while the previous one's last k - i blocks are unwritten.

#include <algorithm>

#include "core/base/math.h"
#include "core/check/rules/operation_rules.h"
#include "core/check/rules/work.h"
#include "core/check/sim/fault.h"

namespace carina::rules {
namespace {

using sim::Box;
using sim::Operation;
using sim::Require;
using sim::Rule;

// An operation makes its blocks along the depth, then along the width, then down.
class BlockGrid {
 public:
  explicit BlockGrid(const Operation& op)
      : op_(op),
        counts_{CeilDiv(op.shape.height, op.block.height), CeilDiv(op.shape.width, op.block.width),
                CeilDiv(op.shape.depth, op.block.depth)} {}

  int64_t size() const { return counts_.volume(); }
  int64_t per_position() const { return counts_.depth; }

  Box operator[](int64_t index) const {
    const auto part = [](int64_t n, int64_t step, int64_t size) {
      return Range{n * step, std::min((n + 1) * step, size)};
    };
    const int64_t position = index / counts_.depth;
    return {part(position / counts_.width, op_.block.height, op_.shape.height),
            part(position % counts_.width, op_.block.width, op_.shape.width),
            part(index % counts_.depth, op_.block.depth, op_.shape.depth)};
  }

 private:
  const Operation& op_;
  Hwc counts_;
};

Range WindowInput(const Operation& op, const sim::WindowAxis& axis, Range outputs, int64_t size) {
  const int64_t factor = op.upscale == isa::Upscale::kNone ? 1 : 2;
  return {std::max<int64_t>(FloorDiv(outputs.begin * axis.stride - axis.pad_before, factor), 0),
          std::min(CeilDiv(axis.Span(outputs.end) - axis.pad_before, factor), size)};
}

Range ResizeInput(const sim::ResizeAxis& axis, Range outputs, int64_t size) {
  const auto index = [&](int64_t output) { return FloorDiv(output * axis.denominator + axis.offset, axis.numerator); };
  return {std::clamp<int64_t>(index(outputs.begin), 0, size - 1),
          std::clamp<int64_t>(index(outputs.end - 1) + 2, 1, size)};
}

// What a job reads of the inputs that follow its block.
Footprint JobReads(const Operation& op, const Box& block, Range channels) {
  const Hwc& ifm = op.ifm.map.shape;
  Footprint reads;
  if (op.is_resize()) {
    reads = Footprint::OfElements(op.ifm.map, {ResizeInput(op.resize_y, block.y, ifm.height),
                                               ResizeInput(op.resize_x, block.x, ifm.width), channels});
  } else if (!op.ifm.broadcast) {
    reads = Footprint::OfElements(
        op.ifm.map, {WindowInput(op, op.y, block.y, ifm.height), WindowInput(op, op.x, block.x, ifm.width), channels});
  }
  if (!op.ifm2.broadcast && !op.has_ifm2_weights()) reads.Add(Footprint::OfElements(op.ifm2.map, block));
  return reads;
}

// The two cases in which results are known to land in the order of their operations.
bool MayOverwrite(const Operation& a, const Operation& b, const Accelerator& accelerator) {
  const auto fills = [](const Operation& op) {
    return op.code == isa::Code::kPool && op.has_unit_window() && op.ifm.map.in_memory() && op.ifm.map.region == 0;
  };
  return (accelerator.family() == Family::kU85 && a.has_window() && b.has_window()) || (fills(a) && fills(b));
}

}  // namespace

void CheckBlockdep(const Task& previous, const Task& next, const Accelerator& accelerator) {
  const Operation &a = previous.members.back(), &b = next.members.front();
  if (b.blockdep == 0) return;
  const bool overwrites = previous.writes.Meet(next.writes) && !MayOverwrite(a, b, accelerator);
  if (!overwrites && !previous.writes.Meet(next.reads)) return;

  const auto require_zero = [&](bool needed, std::string_view why) {
    Require(!needed, Rule::kBlockdep, "BLOCKDEP is {}, but must be 0: {}", b.blockdep, why);
  };
  require_zero(a.permutes(), "it touches the previous result, which is transposed or reversed");
  require_zero(overwrites && b.permutes(), "it transposes or reverses onto the previous result");
  for (const sim::Input* input : {&b.ifm, &b.ifm2}) {
    const bool out_of_step = input->broadcast || (input == &b.ifm2 && b.code == isa::Code::kConv);
    require_zero(out_of_step && previous.writes.Meet(Footprint::OfElements(input->map, Box::Of(input->map.shape))),
                 "it broadcasts the previous result, or reads it as the IFM2 of a CONV");
  }

  const BlockGrid written(a), blocks(b);
  std::vector<Footprint> last_blocks;
  for (int64_t j = 0; j < std::min<int64_t>(b.blockdep, written.size()); ++j) {
    last_blocks.push_back(Footprint::OfWrite(a.ofm, written[written.size() - 1 - j]));
  }
  const int64_t slice = SliceDepth(b, accelerator), slices = b.sums_depth() ? CeilDiv(b.ifm_depth, slice) : 1;
  // A U85 may keep the input of a position for all its depth blocks.
  const int64_t step = b.sums_depth() && accelerator.family() == Family::kU85 ? blocks.per_position() : 1;
  for (int64_t job = 0; job < b.blockdep && job / slices * step < blocks.size(); ++job) {
    const Box block = blocks[job / slices * step];
    const int64_t first = job % slices * slice;
    Footprint touched =
        JobReads(b, block, b.sums_depth() ? Range{first, std::min(first + slice, b.ifm_depth)} : block.c);
    if (overwrites) touched.Add(Footprint::OfWrite(b.ofm, block));
    for (int64_t j = 0; job + j < b.blockdep && j < std::ssize(last_blocks); ++j) {
      if (const auto bytes = touched.Meet(last_blocks[j])) {
        throw sim::Fault(
            Rule::kBlockdep,
            "BLOCKDEP is {}, but its job {} touches {}, which block {} from the end of the operation at word {} writes",
            b.blockdep, job, StartOf(*bytes), j, previous.word);
      }
    }
  }
}

}  // namespace carina::rules
