#include "core/self_test/unproven_uses.h"

#include <algorithm>
#include <vector>

#include "core/check/sim/decode.h"

namespace carina {
namespace {

using enum UnprovenUse;

class UseFinder {
 public:
  explicit UseFinder(Family family) : family_(family) {}

  void Note(const sim::Transfer& transfer) {
    const sim::TransferSide& to = transfer.destination;
    if (!to.internal) writes_.push_back({{to.region, {to.address, to.address + transfer.length}}, false});
  }

  void Note(const sim::Operation& op) {
    for (const sim::FeatureMap* map : {&op.ifm.map, &op.ifm2.map, &op.ofm}) {
      if (!map->in_memory() || map->bricks) continue;
      if (map->height0 < map->shape.height) uses_.insert(kRollingNhwc);
      if (map != &op.ofm) NoteStrides(*map);
    }
    if (family_ == Family::kU55 && op.is_elementwise()) NoteFactors(op);
    if (std::ranges::any_of(op.weights, [&](const sim::Extent& stream) { return WasComputed(stream); }))
      uses_.insert(kWrittenWeights);
    if (op.ofm.in_memory()) {
      const auto& [height, width, depth] = op.ofm.shape;
      const int64_t last = op.ofm.Address(height - 1, width - 1, depth - 1);
      writes_.push_back({{op.ofm.region, {op.ofm.Address(0, 0, 0), last + op.ofm.element_bytes}}, true});
    }
  }

  const std::set<UnprovenUse>& uses() const { return uses_; }

 private:
  struct Write {
    sim::Extent extent;
    bool by_kernel = false;
  };

  void NoteStrides(const sim::FeatureMap& map) {
    for (const auto& [size, stride] : {std::pair(map.shape.height, map.stride_y), {map.shape.width, map.stride_x}}) {
      if (size > 1 && stride < map.shape.depth * map.element_bytes)
        uses_.insert(stride == 0 ? kZeroStride : kOverlappingPixels);
    }
  }

  // An operand that is rounded twice has a full 32-bit scale instead, which Arm's streams use freely.
  void NoteFactors(const sim::Operation& op) {
    const auto mode = static_cast<isa::ElementwiseMode>(op.mode);
    if (mode != isa::ElementwiseMode::kAdd && mode != isa::ElementwiseMode::kSub) return;
    if (op.ifm.scaling.double_round != 0 || op.ifm2.scaling.double_round != 0) return;
    for (const int64_t factor : {op.ifm.scaling.multiplier, op.ifm2.scaling.multiplier}) {
      if (factor != 1 && factor != 16384 && factor != 32768) uses_.insert(kOperandFactors);
    }
  }

  // Whether the latest write there was a kernel's, and not a DMA's.
  bool WasComputed(const sim::Extent& stream) const {
    const auto latest = std::find_if(writes_.rbegin(), writes_.rend(), [&](const Write& write) {
      const Range& bytes = write.extent.bytes;
      return write.extent.region == stream.region && bytes.begin < stream.bytes.end && stream.bytes.begin < bytes.end;
    });
    return latest != writes_.rend() && latest->by_kernel;
  }

  Family family_;
  std::vector<Write> writes_;
  std::set<UnprovenUse> uses_;
};

}  // namespace

std::set<UnprovenUse> UnprovenUsesOf(std::span<const uint32_t> words, const Accelerator& accelerator) {
  sim::Decoder decoder(accelerator);
  UseFinder finder(accelerator.family());
  for (const isa::Command& command : sim::DecodeCommands(words)) {
    decoder.Accept(command);
    if (sim::IsOperation(command.code)) finder.Note(decoder.Issue(command));
    if (command.code == isa::Code::kDmaStart) finder.Note(decoder.StartTransfer());
  }
  return finder.uses();
}

}  // namespace carina
