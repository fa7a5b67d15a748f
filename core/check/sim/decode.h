#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/check/sim/operation.h"
#include "core/check/sim/registers.h"
#include "core/hardware/isa/stream.h"

namespace carina::sim {

// Follows a stream's register writes, and says what each operation and transfer does. All members throw Fault.
class Decoder {
 public:
  explicit Decoder(const Accelerator& accelerator) : registers_(accelerator) {}

  // Takes every command in turn, checks its fields, and notes a register's value.
  void Accept(const isa::Command& command);
  void ForgetRegisters() { registers_.ForgetAll(); }

  // For CONV, DEPTHWISE, POOL, ELEMENTWISE and RESIZE.
  Operation Issue(const isa::Command& command);
  Transfer StartTransfer() const;

 private:
  void ForgetChainRegisters();

  Registers registers_;
  bool in_chain_ = false;
};

// As isa::Decode, but throws Fault.
std::vector<isa::Command> DecodeCommands(std::span<const uint32_t> words);

// The index of the command at which a BRANCH continues. Throws Fault if none starts there.
int64_t BranchTarget(std::span<const isa::Command> commands, const isa::Command& branch);

constexpr bool IsOperation(isa::Code code) { return code >= isa::Code::kConv && code <= isa::Code::kResize; }

// As in "word 71 (POOL MAX)".
std::string PlaceOf(const isa::Command& command, Family family);

// The parts of decoding that the two families' files share. They expect the operation's code, mode and shape.
namespace decoding {

void DecodeU55(const Registers& registers, Operation& op);
void DecodeU85(const Registers& registers, Operation& op);

// The type, the zero point and, for a map in memory, its place.
FeatureMap ReadMap(const Registers& registers, const isa::MapRegisters& codes, FeatureMap::Storage storage,
                   const Hwc& shape);
// Sets the window, and returns the IFM's shape. Needs Operation::ifm_depth.
Hwc ReadWindow(const Registers& registers, Operation& op);
// Needs the window, the IFM, the block and the micro-block.
void ReadWeights(const Registers& registers, int streams, Operation& op);
void ReadScales(const Registers& registers, int streams, Operation& op);
Hwc BroadcastShape(const Hwc& shape, uint32_t broadcast);
bool IsUnary(isa::ElementwiseMode mode);

}  // namespace decoding
}  // namespace carina::sim
