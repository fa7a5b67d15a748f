#pragma once

#include "core/frontend/common/front_end.h"

namespace carina {

InputFormat OnnxFormat();

}  // namespace carina
