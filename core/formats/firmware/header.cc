#include "core/formats/firmware/header.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

#include "core/base/error.h"
#include "core/config/config.h"
#include "core/config/spelling.h"
#include "core/formats/firmware/arena.h"
#include "core/formats/firmware/kernels.h"
#include "core/formats/tflite/file.h"

namespace carina {
namespace {

// {0} is the name in capitals, and {1} in lower case.
constexpr std::string_view kPreamble =
    R"(/* Made by Carina. The firmware must be built for the same NPU and memory mode. */
#ifndef {0}_CARINA_H
#define {0}_CARINA_H

#include <stdint.h>

#define {0}_ACCELERATOR "{2}"
#define {0}_ACCELERATOR_MACS {3}
#define {0}_SYSTEM_CONFIG "{4}"
#define {0}_MEMORY_MODE "{5}"

/* An estimate, without the CPU's work. */
#define {0}_NPU_CYCLES {6}

/* The whole array to give TFLite Micro, aligned to 16 bytes: tensors, variables and the runtime's own structures. It
 * holds for a 32-bit target and the reference kernels. Other kernels, such as CMSIS-NN's, may ask for more. */
#define {0}_ARENA_BYTES {7}

/* Unless this is 0, the interpreter needs a table for the model's state. The arena has room for it:
 *   auto* allocator = tflite::MicroAllocator::Create(arena, sizeof arena);
 *   auto* variables = tflite::MicroResourceVariables::Create(allocator, {0}_RESOURCE_VARIABLES);
 *   tflite::MicroInterpreter interpreter(model, resolver, allocator, variables); */
#define {0}_RESOURCE_VARIABLES {9}

/* The fast memory that ethosu_init() must be given. 0 unless the NPU has SRAM of its own. */
#define {0}_FAST_SCRATCH_BYTES {8}
)";

constexpr std::string_view kPlacement = R"(
/* Define this before the #include to place the model, as in __attribute__((section("nn_model"))). */
#ifndef {0}_MODEL_ATTRIBUTES
#define {0}_MODEL_ATTRIBUTES
#endif

/* Every file that uses an array gets a copy of it, so use each in one file only. */
#define {0}_MODEL_BYTES {1}
)";

bool IsAlphanumeric(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9');
}

// Text that cannot end a comment or a string literal.
std::string Harmless(std::string_view text) {
  std::string harmless(text.substr(0, 100));
  const auto is_risky = [](char letter) {
    return !IsAlphanumeric(letter) && letter != '-' && letter != '.' && letter != ':' && letter != ' ';
  };
  std::ranges::replace_if(harmless, is_risky, '_');
  return harmless;
}

std::string ArrayText(const std::string& name, ByteView bytes, std::string_view attributes = "") {
  std::string text =
      fmt::format("static const uint8_t {}[] __attribute__((aligned(16), unused)){} = {{", name, attributes);
  constexpr size_t kBytesInRow = 24;
  for (size_t offset = 0; offset < bytes.size(); offset += kBytesInRow) {
    fmt::format_to(std::back_inserter(text), "\n  {},",
                   fmt::join(bytes.subspan(offset, std::min(kBytesInRow, bytes.size() - offset)), ","));
  }
  return text + "\n};\n";
}

std::string TensorsText(const std::string& prefix, const tflite::Subgraph& graph, const std::vector<int>& indices) {
  std::string text = fmt::format("\n#define {}_COUNT {}\n", prefix, indices.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    const tflite::Tensor& tensor = graph.tensors[indices[i]];
    text += fmt::format("/* {}: {}{} */\n#define {}{}_BYTES {}\n", Harmless(tensor.name), NameOf(tensor.type),
                        ShapeText(tensor.shape), prefix, i, tensor.size_bytes());
    if (!tensor.is_quantized()) continue;
    text += fmt::format("#define {0}{1}_SCALE {2:.8e}f\n#define {0}{1}_ZERO_POINT ({3})\n", prefix, i, tensor.scale(),
                        tensor.zero_point());
  }
  return text;
}

std::string ResolverText(const std::string& macro, const Kernels& kernels) {
  std::string text = fmt::format(
      "\n/* tflite::MicroMutableOpResolver<{0}_OPERATOR_COUNT> resolver;\n * {0}_ADD_OPERATORS(resolver); */\n"
      "#define {0}_OPERATOR_COUNT {1}\n#define {0}_ADD_OPERATORS(resolver) \\\n  do {{ \\\n",
      macro, std::ssize(kernels.calls) + kernels.unknown_operators);
  for (const std::string& call : kernels.calls) text += fmt::format("    (resolver).{}(); \\\n", call);
  text += "  } while (0)\n";
  for (const std::string& name : kernels.missing) {
    text += fmt::format("/* TFLite Micro has no kernel for {}: register your own. */\n", Harmless(name));
  }
  return text;
}

}  // namespace

std::string FirmwareHeader(ByteView artifact, const HeaderFacts& facts) {
  if (!tflite::IsTflite(artifact)) throw InputError("a header is for TFLite Micro, and the raw format is not");
  const tflite::Model model = tflite::Read(artifact);
  const tflite::Subgraph& graph = model.subgraphs[0];
  const std::string name = IdentifierFrom(facts.name);
  const std::string macro = boost::to_upper_copy(name);
  std::string text = fmt::format(kPreamble, macro, name, facts.accelerator, ResolveAccelerator(facts.accelerator).macs,
                                 Harmless(facts.system_config), Harmless(facts.memory_mode), facts.cycles,
                                 RuntimeArenaBytes(model), facts.fast_scratch_bytes, ResourceVariableCount(model));
  text += TensorsText(macro + "_INPUT", graph, graph.inputs) + TensorsText(macro + "_OUTPUT", graph, graph.outputs);
  text += ResolverText(macro, KernelsOf(model));
  text += fmt::format(kPlacement, macro, artifact.size());
  text += ArrayText(name + "_model", artifact, " " + macro + "_MODEL_ATTRIBUTES");
  if (!facts.test_outputs.empty()) text += "\n/* The first inference on these inputs gives these outputs. */\n";
  for (size_t i = 0; i < facts.test_inputs.size(); ++i) {
    text += ArrayText(fmt::format("{}_test_input{}", name, i), facts.test_inputs[i]);
  }
  for (size_t i = 0; i < facts.test_outputs.size(); ++i) {
    text += ArrayText(fmt::format("{}_test_output{}", name, i), facts.test_outputs[i]);
  }
  return text + "\n#endif\n";
}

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

}  // namespace carina
