#pragma once

// The two bitstreams. Each function takes symbols in the order in which they are decoded.

#include "core/hardware/weights/symbols.h"

namespace carina::weights {

// A multiple of 16 bytes; empty if there are no symbols.
Bytes EncodeStandardStream(ByteView symbols, Alphabet alphabet);

inline constexpr int64_t kFastHeaderBytes = 32;

// The bits of an entry in the fast format that can hold this many different weights.
constexpr int FastEntryBits(int64_t distinct) { return distinct <= 4 ? 2 : (distinct <= 16 ? 4 : 8); }

// A multiple of 32 bytes. Sparse weights must have 8-bit entries, which `raw` asks for.
Bytes EncodeFastStream(ByteView symbols, Alphabet alphabet, bool raw);

}  // namespace carina::weights
