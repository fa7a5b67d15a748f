#pragma once

#include <string>

#include "core/base/bytes.h"
#include "core/formats/firmware/c_text.h"

namespace carina {

// One file for C99 and C++ with the model, its sizes and target, and the calls that register its operators with TFLite
// Micro. Throws InputError unless `artifact` is a TFLite file.
std::string FirmwareHeader(ByteView artifact, const HeaderFacts& facts);

// The same text in pieces of at most 64 KiB, so that it is never held whole. It throws before the first piece.
void WriteFirmwareHeader(ByteView artifact, const HeaderFacts& facts, const TextSink& sink);

}  // namespace carina
