#include "core/check/rules/work.h"

#include "core/base/math.h"
#include "core/check/sim/fault.h"

namespace carina::rules {
namespace {

using sim::Box;
using sim::Extent;
using sim::FeatureMap;
using sim::Operation;
using sim::Require;
using sim::Rule;

Footprint FootprintOf(const sim::Transfer& transfer, const sim::TransferSide& side, int64_t table_address) {
  if (side.internal) {
    return Footprint(
        Extent{kTableRegion, {side.address - table_address, side.address - table_address + transfer.length}});
  }
  int64_t runs = side.indexed ? transfer.index_max + 1 : transfer.size0, length = transfer.length;
  if (side.stride0 <= length) {
    length += (runs - 1) * side.stride0;
    runs = 1;
  }
  Require(runs * transfer.size1 <= 1 << 24, Rule::kLimit, "the transfer has too many runs to check");
  std::vector<Extent> extents;
  for (int64_t plane = 0; plane < transfer.size1; ++plane) {
    for (int64_t run = 0; run < runs; ++run) {
      const int64_t start = side.address + plane * side.stride1 + run * side.stride0;
      extents.push_back({side.region, {start, start + length}});
    }
  }
  return Footprint(std::move(extents));
}

bool HaveSameElements(const FeatureMap& a, const FeatureMap& b) {
  if (a.region != b.region || a.shape != b.shape || a.element_bytes != b.element_bytes) return false;
  // Within a tile addresses are linear, so the positions at the borders of both maps' tiles settle those between.
  const auto borders = [](int64_t size, std::initializer_list<int64_t> splits) {
    std::vector<int64_t> positions = {0, size - 1};
    for (const int64_t split : splits) {
      if (split < size) positions.insert(positions.end(), {split - 1, split});
    }
    return positions;
  };
  for (const int64_t y : borders(a.shape.height, {a.height0, a.height1, b.height0, b.height1})) {
    for (const int64_t x : borders(a.shape.width, {a.width0, b.width0})) {
      // They are also linear in a brick and from brick to brick.
      for (const int64_t c : {int64_t{0}, a.shape.depth - 1}) {
        if (a.Address(y, x, c) != b.Address(y, x, c)) return false;
      }
    }
  }
  return true;
}

// Whether each element of the input is read only for the result at its own position.
bool IsPointwise(const Operation& op, const sim::Input& input) {
  if (op.is_elementwise()) return true;
  if (&input == &op.ifm2) return !op.has_ifm2_weights();
  return op.has_window() && !op.sums_depth() && op.has_unit_window() && op.y.stride == 1 && op.x.stride == 1;
}

}  // namespace

std::optional<Extent> Access::Conflict(const Access& other) const {
  if (const auto bytes = writes.Meet(other.reads)) return bytes;
  if (const auto bytes = writes.Meet(other.writes)) return bytes;
  return reads.Meet(other.writes);
}

Task TaskOf(const Operation& op, uint32_t word, const Accelerator& accelerator) {
  Task task{{word}, {op}};
  task.coefficients = Footprint(op.weights);
  task.coefficients.Add(Footprint(op.scales));
  task.reads = Footprint::OfElements(op.ifm.map, Box::Of(op.ifm.map.shape));
  task.reads.Add(Footprint::OfElements(op.ifm2.map, Box::Of(op.ifm2.map.shape)));
  task.reads.Add(task.coefficients);
  // Where the tables' banks also serve as buffers, loading a table disturbs any operation.
  const Range tables = accelerator.shram.tables_share_buffers() ? Range{0, isa::kTableMemoryBytes} : op.output.table;
  task.reads.Add(Footprint(Extent{kTableRegion, tables}));

  task.writes = Footprint::OfWrite(op.ofm, Box::Of(op.ofm.shape));
  const int64_t lanes = RoundUp(op.ofm.shape.depth, op.ofm.bricks ? isa::kBrickDepth : 1);
  Require(!op.ofm.in_memory() || task.writes.size_bytes() == op.ofm.shape.area() * lanes * op.ofm.element_bytes,
          Rule::kOverlap, "elements of its OFM share an address");
  return task;
}

Access AccessOf(const sim::Transfer& transfer, uint32_t word, const Accelerator& accelerator) {
  Access access{word, FootprintOf(transfer, transfer.source, 0),
                FootprintOf(transfer, transfer.destination, accelerator.table_address())};
  if (transfer.indexed()) {
    const sim::Transfer indices{.length = 4 * transfer.size0, .size1 = transfer.size1};
    const sim::TransferSide side{.region = transfer.index_region,
                                 .address = transfer.index_address,
                                 .stride1 = indices.length + transfer.index_skip};
    access.reads.Add(FootprintOf(indices, side, 0));
  }
  const bool in_place = transfer.is_plain() && transfer.source.address == transfer.destination.address;
  if (const auto bytes = access.reads.Meet(access.writes); bytes && !in_place) {
    throw sim::Fault(Rule::kOverlap, "the transfer both reads and writes {}", StartOf(*bytes));
  }
  return access;
}

void CheckSelfOverlap(const Task& task) {
  if (!task.writes.Meet(task.reads)) return;
  if (const auto bytes = task.writes.Meet(task.coefficients)) {
    throw sim::Fault(Rule::kOverlap, "its OFM lies on its weights or scales at {}", StartOf(*bytes));
  }
  const Operation& last = task.members.back();
  for (const Operation& member : task.members) {
    for (const sim::Input* input : {&member.ifm, &member.ifm2}) {
      const auto bytes = task.writes.Meet(Footprint::OfElements(input->map, Box::Of(input->map.shape)));
      if (bytes && (last.permutes() || !IsPointwise(member, *input) || !HaveSameElements(input->map, last.ofm))) {
        throw sim::Fault(Rule::kOverlap, "its OFM lies on its {} at {}, and not element for element",
                         input == &member.ifm ? "IFM" : "IFM2", StartOf(*bytes));
      }
    }
  }
}

}  // namespace carina::rules
