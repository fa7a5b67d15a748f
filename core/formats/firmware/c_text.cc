#include "core/formats/firmware/c_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

#include "core/config/sections.h"
#include "core/config/spelling.h"
#include "core/formats/firmware/npu_facts.h"

namespace carina {
namespace {

constexpr std::string_view kTargetMacros = R"(
#define {macro}_ACCELERATOR "{accelerator}"
#define {macro}_ACCELERATOR_MACS {macs}
#define {macro}_SYSTEM_CONFIG "{system}"
#define {macro}_MEMORY_MODE "{mode}"

/* The driver refuses the model unless these suit its NPU: the version of the architecture, and the word that gives the
 * product, the MACs and the version of the command stream. */
#define {macro}_ARCHITECTURE_VERSION "{version}"
#define {macro}_CONFIG_WORD {config:#010x}u

/* Where the memory mode expects the NPU's regions. The driver's NPU_REGIONCFG_n must lead there. */
#define {macro}_MODEL_MEMORY "{constants}" /* Region 0, and the commands. */
#define {macro}_ARENA_MEMORY "{arena}" /* Region 1. */
#define {macro}_FAST_SCRATCH_MEMORY "{fast}" /* Region 2. */

/* The fast memory that ethosu_init() must be given. 0 unless the NPU has SRAM of its own. */
#define {macro}_FAST_SCRATCH_BYTES {fast_bytes}

/* An estimate, without the CPU's work. */
#define {macro}_NPU_CYCLES {cycles}
)";

bool IsAlphanumeric(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9');
}

std::string TensorsText(const std::string& prefix, const Interface& graph, std::span<const int> indices) {
  std::string text = fmt::format("\n#define {}_COUNT {}\n", prefix, indices.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    const DeclaredTensor& tensor = graph.tensors[indices[i]];
    text += fmt::format("/* {}: {}{} */\n#define {}{}_BYTES {}\n", Harmless(tensor.name), NameOf(tensor.type),
                        ShapeText(tensor.shape), prefix, i, tensor.size_bytes());
    if (!tensor.is_quantized()) continue;
    text += fmt::format("#define {0}{1}_SCALE {2:.8e}f\n#define {0}{1}_ZERO_POINT ({3})\n", prefix, i, tensor.scale(),
                        tensor.zero_point());
  }
  return text;
}

}  // namespace

std::string IdentifierFrom(std::string_view name) {
  std::string identifier;
  for (const char letter : LowerCase(name)) {
    if (IsAlphanumeric(letter)) {
      identifier += letter;
    } else if (!identifier.empty() && !identifier.ends_with('_')) {
      identifier += '_';
    }
  }
  if (identifier.ends_with('_')) identifier.pop_back();
  if (identifier.empty()) return "model";
  return identifier[0] <= '9' ? "model_" + identifier : identifier;
}

std::string MacroFrom(std::string_view name) { return boost::to_upper_copy(IdentifierFrom(name)); }

std::string Harmless(std::string_view text) {
  std::string harmless(text.substr(0, 100));
  const auto is_risky = [](char letter) {
    return !IsAlphanumeric(letter) && letter != '-' && letter != '.' && letter != ':' && letter != ' ';
  };
  std::ranges::replace_if(harmless, is_risky, '_');
  return harmless;
}

std::string ArrayText(const std::string& name, ByteView bytes, std::string_view attributes) {
  std::string text;
  WriteArray(name, bytes, attributes, [&](std::string_view piece) { text += piece; });
  return text;
}

void WriteArray(const std::string& name, ByteView bytes, std::string_view attributes, const TextSink& sink) {
  sink(fmt::format("static const uint8_t {}[] __attribute__((aligned(32), unused)){} = {{", name, attributes));
  constexpr size_t kBytesInRow = 24;
  for (size_t offset = 0; offset < bytes.size(); offset += kBytesInRow)
    sink(fmt::format("\n  {},", fmt::join(bytes.subspan(offset, std::min(kBytesInRow, bytes.size() - offset)), ",")));
  sink("\n};\n");
}

std::string TargetMacros(const HeaderFacts& facts) {
  using fmt::arg;
  const Target& target = facts.target;
  const Accelerator& accelerator = *target.accelerator;
  const auto name_of = [](const Memory& memory) { return kMemoryNames[static_cast<int>(memory.kind)]; };
  return fmt::format(kTargetMacros, arg("macro", MacroFrom(facts.name)), arg("accelerator", accelerator.name),
                     arg("macs", accelerator.macs), arg("system", Harmless(facts.system_config)),
                     arg("mode", Harmless(facts.memory_mode)), arg("version", ArchitectureVersion(accelerator.id_word)),
                     arg("config", accelerator.config_word), arg("constants", name_of(target.external)),
                     arg("arena", name_of(ArenaMemory(target))),
                     arg("fast", target.mode == MemoryMode::kDedicatedSram ? name_of(target.sram) : "None"),
                     arg("fast_bytes", facts.fast_scratch_bytes), arg("cycles", facts.cycles));
}

std::string EdgeMacros(const HeaderFacts& facts, const Interface& edges) {
  const std::string macro = MacroFrom(facts.name);
  return TensorsText(macro + "_INPUT", edges, edges.inputs) + TensorsText(macro + "_OUTPUT", edges, edges.outputs);
}

std::string TestArrays(const HeaderFacts& facts) {
  const std::string name = IdentifierFrom(facts.name);
  std::string text;
  if (!facts.test_outputs.empty()) text += "\n/* The first inference on these inputs gives these outputs. */\n";
  for (size_t i = 0; i < facts.test_inputs.size(); ++i) {
    text += ArrayText(fmt::format("{}_test_input{}", name, i), facts.test_inputs[i]);
  }
  for (size_t i = 0; i < facts.test_outputs.size(); ++i) {
    text += ArrayText(fmt::format("{}_test_output{}", name, i), facts.test_outputs[i]);
  }
  return text;
}

}  // namespace carina
