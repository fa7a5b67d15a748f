#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"

namespace carina {

struct HeaderFacts {
  std::string name;  // Starts every identifier.
  std::string accelerator, system_config, memory_mode;
  int64_t fast_scratch_bytes = 0, cycles = 0;
  // Of one inference, for a self-test on the board. Both may be empty.
  std::vector<Bytes> test_inputs, test_outputs;
};

// One file for C99 and C++ with the model, its sizes and target, and the calls that register its operators with TFLite
// Micro. Throws InputError unless `artifact` is a TFLite file.
std::string FirmwareHeader(ByteView artifact, const HeaderFacts& facts);

// Lower-case letters, digits and single underscores, starting with a letter.
std::string IdentifierFrom(std::string_view name);

}  // namespace carina
