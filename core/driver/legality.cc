#include "core/driver/legality.h"

#include "core/check/sim/fault.h"
#include "core/check/verify/artifact.h"

namespace carina {

void RequireLegal(ByteView artifact) {
  try {
    verify::CheckArtifact(verify::LoadArtifact(artifact));
  } catch (const sim::Fault& fault) {
    if (fault.rule() == sim::Rule::kLimit) throw InputError("the model is too large to check: {}", fault.what());
    throw InternalError("the compiled model breaks the rule '{}': {}", NameOf(fault.rule()), fault.what());
  } catch (const InputError& error) {
    throw InternalError("the compiled model cannot be read back: {}", error.what());
  }
}

}  // namespace carina
