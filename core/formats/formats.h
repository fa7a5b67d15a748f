#pragma once

#include <cstdint>

namespace carina {

enum class ArtifactFormat : uint8_t {
  kTflite,  // A TFLite file in which each NPU run is an `ethos-u` operator.
  kRaw,     // An .npz with one command stream, as ExecuTorch loads it.
  // A TFLite file that is one NPU run and nothing else, to be turned into C that needs no interpreter.
  kStandalone,
};

// The envelope in which the driver receives a command stream.
enum class PayloadFormat : uint8_t { kCop1, kCop2 };

}  // namespace carina
