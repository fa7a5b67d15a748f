#pragma once

#include "core/formats/npz/npz.h"

namespace carina::verify {

using carina::IsNpz;

}  // namespace carina::verify
