// TFLite and TOSA files, through compilation. Whatever compiles must also keep the rules.

#include "core/base/error.h"
#include "core/compile.h"
#include "core/config/config.h"
#include "core/sim/fault.h"
#include "core/verify/artifact.h"
#include "tests/fuzz/parsers/entry.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace carina;
  static const Target kTargets[] = {ResolveTarget({.accelerator = "ethos-u55-64"}).target,
                                    ResolveTarget({.accelerator = "ethos-u65-512"}).target,
                                    ResolveTarget({.accelerator = "ethos-u85-256"}).target};
  Executor executor;
  const Bytes aligned(data, data + size);
  const CompileResult result = Compile(aligned, {.target = kTargets[size / 4 % 3]}, executor);
  CARINA_CHECK(result.status != CompileStatus::kInternalError, "{}", result.message);
  // A file that was compiled before passes through as it is.
  if (result.status != CompileStatus::kOk || result.artifact == aligned) return 0;
  try {
    verify::CheckArtifact(verify::LoadArtifact(result.artifact));
  } catch (const sim::Fault& fault) {
    if (fault.rule() != sim::Rule::kLimit) throw;
  }
  return 0;
}
