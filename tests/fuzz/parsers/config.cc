// Configuration files, through the resolution of the sections named A.

#include "core/config/config.h"

#include "core/base/error.h"
#include "tests/fuzz/parsers/entry.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace carina;
  const ConfigFile file{"fuzzed.ini", std::string(data, data + size)};
  try {
    ResolveTarget({.accelerator = std::string(Accelerators()[size % Accelerators().size()].name),
                   .config_files = {file},
                   .system_config = "A",
                   .memory_mode = "A"});
  } catch (const InputError&) {
    return 0;  // A refusal is no finding.
  }
  return 0;
}
