// Configuration files, through the resolution of the sections named A. A target that resolves must also compile a
// model.

#include "core/config/config.h"

#include "core/base/error.h"
#include "core/compile.h"
#include "core/formats/tflite/builder.h"
#include "tests/fuzz/parsers/entry.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace carina;
  static const Bytes kModel = [] {
    tflite::ModelBuilder b;
    return b.Finish({b.Unary("TANH", b.Conv(b.Input({1, 4, 4, 8}), 40))});
  }();
  ResolvedTarget resolved;
  try {
    resolved = ResolveTarget({.accelerator = std::string(Accelerators()[size % Accelerators().size()].name),
                              .config_files = {{"fuzzed.ini", std::string(data, data + size)}},
                              .system_config = "A",
                              .memory_mode = "A"});
  } catch (const InputError&) {
    return 0;  // A refusal is no finding.
  }
  Executor executor;
  const CompileResult result =
      Compile(kModel, {.target = resolved.target, .sram_budget_bytes = resolved.sram_budget_bytes}, executor);
  CARINA_CHECK(result.status == CompileStatus::kOk || result.status == CompileStatus::kOverBudget, "{}",
               result.message);
  return 0;
}
