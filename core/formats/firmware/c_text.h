#pragma once

// The pieces that all generated C shares.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/declared_tensor.h"
#include "core/hardware/target/target.h"

namespace carina {

// What a header says beside what the compiled file holds.
struct HeaderFacts {
  std::string name;  // Starts every identifier.
  Target target;
  std::string system_config, memory_mode;
  int64_t fast_scratch_bytes = 0, cycles = 0;
  // Of one inference, for a self-test on the board. Both may be empty.
  std::vector<Bytes> test_inputs, test_outputs;
};

// Lower-case letters, digits and single underscores, starting with a letter.
std::string IdentifierFrom(std::string_view name);

// The same in capitals.
std::string MacroFrom(std::string_view name);

// Text that cannot end a comment or a string literal.
std::string Harmless(std::string_view text);

// The definition of a constant array that is private to its file. It is aligned for the NPU and for a cache line.
std::string ArrayText(const std::string& name, ByteView bytes, std::string_view attributes = "");

// Takes text piece by piece.
using TextSink = std::function<void(std::string_view)>;

// The same definition, a row at a time.
void WriteArray(const std::string& name, ByteView bytes, std::string_view attributes, const TextSink& sink);

// Macros for the NPU, its memories, what its driver compares, and the cycles.
std::string TargetMacros(const HeaderFacts& facts);

// Macros for the count of the inputs and of the outputs, and for the size and quantisation of each.
std::string EdgeMacros(const HeaderFacts& facts, const Interface& edges);

// The arrays of the test inputs and outputs, if there are any.
std::string TestArrays(const HeaderFacts& facts);

}  // namespace carina
