#pragma once

#include "core/base/bytes.h"

namespace carina {

// Reads a file that the compiler has just written, as a runtime would, and holds each of its command streams and its
// memory plan to the hardware's rules. A broken rule is the compiler's fault, so this throws InternalError.
// A file beyond the checker's limits throws InputError: nothing leaves the compiler unchecked.
void RequireLegal(ByteView artifact);

}  // namespace carina
