#pragma once

#include "carina/v1/compiler.pb.h"
#include "core/hardware/target/cpu.h"
#include "core/hardware/target/target.h"

namespace carina {

v1::MemoryKind ToProto(MemoryKind kind);

// The target that some options name. Throws InputError.
v1::Target TargetOf(const v1::CompileOptions& options);

// Of a message that TargetOf() made.
Target FromProto(const v1::Target& message);
Cpu CpuOf(const v1::Target& message);

v1::ListTargetsResponse ListTargets();

// A warning that names the figures that were assumed. Empty if there are none.
std::string AssumptionsOf(const v1::Target& target);

}  // namespace carina
