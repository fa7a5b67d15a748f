#pragma once

#include "core/frontend/common/front_end.h"

namespace carina {

InputFormat TfliteFormat();

}  // namespace carina
