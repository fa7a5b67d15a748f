#pragma once

#include "core/base/bytes.h"
#include "core/hardware/operation/layer.h"

namespace carina {

// A stage's table as table memory holds it.
Bytes EncodeTable(const npu::Stage& stage);

}  // namespace carina
