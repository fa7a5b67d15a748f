#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "proto/convert/text.h"

namespace carina::client {

enum class Tint : uint8_t { kBold = 1, kFaint = 2, kRed = 31, kGreen = 32, kYellow = 33 };

// Coloured if `stream` is a terminal and NO_COLOR is unset.
std::string Tinted(std::FILE* stream, Tint tint, std::string_view text);

// The lines of a message, each printable; there is always a first. A message may go on in indented lines, as with code.
// No other line break is kept, so that a name in a model cannot start a line that looks like a message of its own.
std::vector<std::string> LinesOf(std::string_view message);

// "error: ...", "warning: ..." and "note: ..." on standard error.
void PrintError(std::string_view message);
void PrintWarning(std::string_view message);
void PrintNote(std::string_view message);

// Throws InputError if what was printed could not all be written.
void FinishStandardOutput();

// On standard error, if that is a terminal. The bar vanishes when all is done.
void PrintProgressBar(int done, int total);

}  // namespace carina::client
