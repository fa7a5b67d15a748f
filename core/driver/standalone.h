#pragma once

#include "core/check/verify/artifact.h"
#include "core/formats/firmware/standalone.h"

namespace carina {

// The parts of a compiled .tflite file that C without an interpreter needs. Throws InputError unless the file is one
// NPU run and nothing else, in a form that Arm's driver takes.
StandaloneModel StandaloneOf(const verify::Artifact& artifact);

}  // namespace carina
