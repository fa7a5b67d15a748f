#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/hardware/isa/codes.h"
#include "core/hardware/target/accelerator.h"

namespace carina::isa {

struct Command {
  Code code = Code::kStop;
  uint16_t parameter = 0;
  uint32_t payload = 0;  // 0 unless the command is long.
  uint32_t word = 0;     // The index of its first word in the stream.
};

// Cuts a stream into commands, known or not. Throws InputError if it ends inside a long one.
std::vector<Command> Decode(std::span<const uint32_t> words);

// Arm's name for a command, as in "IFM_PAD_TOP". Empty if the family has no such command.
std::string_view NameOf(Code code, Family family);

// One command as text, as in "POOL AVERAGE" or "IFM_BASE0 0x1240".
std::string ToString(const Command& command, Family family);

// A line for each command, after the index of its first word. Throws as Decode does.
std::string Disassemble(std::span<const uint32_t> words, Family family);

}  // namespace carina::isa
