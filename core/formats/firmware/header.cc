#include "core/formats/firmware/header.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/formats/firmware/arena.h"
#include "core/formats/firmware/kernels.h"
#include "core/formats/tflite/file.h"

namespace carina {
namespace {

// {0} is the name in capitals.
constexpr std::string_view kPreamble =
    R"(/* Made by Carina. The firmware must be built for the same NPU and memory mode. */
#ifndef {0}_CARINA_H
#define {0}_CARINA_H

#include <stdint.h>
{1}
/* The whole array to give TFLite Micro, aligned to 16 bytes: tensors, variables and the runtime's own structures. It
 * holds for a 32-bit target and the reference kernels. Other kernels, such as CMSIS-NN's, may ask for more. */
#define {0}_ARENA_BYTES {2}

/* Unless this is 0, the interpreter needs a table for the model's state. The arena has room for it:
 *   auto* allocator = tflite::MicroAllocator::Create(arena, sizeof arena);
 *   auto* variables = tflite::MicroResourceVariables::Create(allocator, {0}_RESOURCE_VARIABLES);
 *   tflite::MicroInterpreter interpreter(model, resolver, allocator, variables); */
#define {0}_RESOURCE_VARIABLES {3}
)";

constexpr std::string_view kPlacement = R"(
/* Define this before the #include to place the model, as in __attribute__((section("nn_model"))). */
#ifndef {0}_MODEL_ATTRIBUTES
#define {0}_MODEL_ATTRIBUTES
#endif

/* Every file that uses an array gets a copy of it, so use each in one file only. */
#define {0}_MODEL_BYTES {1}
)";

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
  std::string text;
  WriteFirmwareHeader(artifact, facts, [&](std::string_view piece) { text += piece; });
  return text;
}

void WriteFirmwareHeader(ByteView artifact, const HeaderFacts& facts, const TextSink& sink) {
  if (!tflite::IsTflite(artifact)) throw InputError("a header is for TFLite Micro, and the raw format is not");
  const tflite::Model model = tflite::Read(artifact);
  const std::string macro = MacroFrom(facts.name);
  std::string text =
      fmt::format(kPreamble, macro, TargetMacros(facts), RuntimeArenaBytes(model), ResourceVariableCount(model));
  text += EdgeMacros(facts, model.subgraphs[0]);
  text += ResolverText(macro, KernelsOf(model));
  text += fmt::format(kPlacement, macro, artifact.size());

  constexpr size_t kPieceBytes = 64 << 10;
  const auto append = [&](std::string_view more) {
    text += more;
    size_t sent = 0;
    for (; text.size() - sent > kPieceBytes; sent += kPieceBytes)
      sink(std::string_view(text).substr(sent, kPieceBytes));
    text.erase(0, sent);
  };
  WriteArray(IdentifierFrom(facts.name) + "_model", artifact, " " + macro + "_MODEL_ATTRIBUTES", append);
  append(TestArrays(facts) + "\n#endif\n");
  sink(text);
}

}  // namespace carina
