#pragma once

#include <string>

#include "core/base/bytes.h"

namespace carina {

// For a file that is of no format that Carina reads: what it seems to be, and how to get a model from it.
std::string ExplainForeignFile(ByteView file);

}  // namespace carina
