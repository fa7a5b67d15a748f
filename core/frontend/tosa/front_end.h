#pragma once

#include "core/frontend/common/front_end.h"

namespace carina {

InputFormat TosaFormat();

}  // namespace carina
