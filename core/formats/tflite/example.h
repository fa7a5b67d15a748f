#pragma once

#include "core/base/bytes.h"

namespace carina {

// A TFLite file of a small int8 classifier in the style of MobileNetV2: 96x96 RGB in, 10 classes out. Its weights are
// generated, so it compiles like a trained network but recognises nothing.
Bytes ExampleNetwork();

}  // namespace carina
