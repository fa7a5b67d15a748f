#include "core/hardware/isa/stream.h"

#include "core/base/error.h"

namespace carina::isa {
namespace {

constexpr std::string_view kPoolNames[] = {"MAX",  "AVERAGE", "REDUCE_SUM", "SUM",
                                           "NONE", "MIN",     "ARGMAX_X",   "ARGMAX_Y"};
constexpr std::string_view kResizeNames[] = {"BILINEAR", "REPLICATE", "NEAREST"};
constexpr std::string_view kArithmeticNames[] = {"MUL", "ADD", "SUB", "MIN", "MAX", "LRELU",
                                                 "ABS", "CLZ", "SHR", "SHL", "LSR", "DIV"};
constexpr std::string_view kComparisonNames[] = {"CMP_EQ", "CMP_NE", "CMP_GE", "CMP_GT"};
constexpr std::string_view kLogicNames[] = {"AND", "OR", "XOR", "NOT", "", "", "", "", "", "AND_NOT"};

std::string ModeName(std::span<const std::string_view> names, size_t first, size_t mode) {
  const bool known = mode - first < names.size() && !names[mode - first].empty();
  return known ? std::string(names[mode - first]) : std::to_string(mode);
}

std::string Argument(const Command& command, Family family) {
  const uint16_t parameter = command.parameter;
  switch (command.code) {
    case Code::kPool:
      return ModeName(kPoolNames, 0, parameter);
    case Code::kResize:
      return ModeName(kResizeNames, 0, parameter);
    case Code::kElementwise:
      if (parameter >= 33) return ModeName(kLogicNames, 33, parameter);
      return parameter >= 16 ? ModeName(kComparisonNames, 16, parameter) : ModeName(kArithmeticNames, 0, parameter);
    case Code::kConv:
    case Code::kDepthwise:
    case Code::kDmaStart:
      return parameter == 0 ? "" : std::to_string(parameter);
    case Code::kOfmScale:
    case Code::kOpaScale:
    case Code::kOpbScale: {
      const std::string scale = fmt::format("{} >> {}", command.payload, parameter & 63);
      if (family == Family::kU55) return scale;
      return fmt::format("{}, dbl_rnd {}, rounding {}", scale, (parameter >> 6) & 31, parameter >> 13);
    }
    case Code::kOpScalar:
      return std::to_string(static_cast<int32_t>(command.payload));
    case Code::kBranch:
      return fmt::format("{}to word {}", parameter != 0 ? "if set " : "", command.payload / 4);
    case Code::kStop:
    case Code::kIfmPrecision:
    case Code::kIfm2Precision:
    case Code::kOfmPrecision:
    case Code::kKernelStride:
    case Code::kAccFormat:
    case Code::kActivation:
    case Code::kIfm2Broadcast:
    case Code::kWeightFormat:
    case Code::kDma0SrcRegion:
    case Code::kDma0DstRegion:
      return fmt::format("{:#06x}", parameter);
    case Code::kIfmZeroPoint:
    case Code::kIfm2ZeroPoint:
    case Code::kOfmZeroPoint:
    case Code::kIfm2Scalar:
    case Code::kActivationMin:
    case Code::kActivationMax:
      return std::to_string(static_cast<int16_t>(parameter));
    default:
      if (IsLong(command.code)) return fmt::format("{:#x}", uint64_t{parameter} << 32 | command.payload);
      return std::to_string(parameter);
  }
}

}  // namespace

std::vector<Command> Decode(std::span<const uint32_t> words) {
  std::vector<Command> commands;
  commands.reserve(words.size());
  for (uint32_t at = 0; at < words.size(); ++at) {
    Command command{static_cast<Code>(words[at] & 0xFFFF), static_cast<uint16_t>(words[at] >> 16), 0, at};
    if (IsLong(command.code)) {
      if (++at == words.size()) throw InputError("the command stream ends inside the command at word {}", command.word);
      command.payload = words[at];
    }
    commands.push_back(command);
  }
  return commands;
}

std::string ToString(const Command& command, Family family) {
  const std::string_view name = NameOf(command.code, family);
  if (name.empty()) return fmt::format("unknown command {:#06x}", static_cast<uint16_t>(command.code));
  const std::string argument = Argument(command, family);
  return fmt::format("{}{}{}", name, argument.empty() ? "" : " ", argument);
}

std::string Disassemble(std::span<const uint32_t> words, Family family) {
  std::string text;
  for (const Command& command : Decode(words)) {
    // Registers are indented, so that the operations stand out.
    text += fmt::format("{:6}  {}{}\n", command.word, IsRegister(command.code) ? "  " : "", ToString(command, family));
  }
  return text;
}

}  // namespace carina::isa
