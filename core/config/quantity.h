#pragma once

// Numbers with units, as people type them. The parsers throw InputError, which quotes the text and shows a good form.

#include <cstdint>
#include <string>
#include <string_view>

namespace carina {

// "4096", "0x1000", "4,096".
int64_t ParseCount(std::string_view text);
// A count, or "24K", "512KiB", "1.5 MB". Every unit is a power of 1024, as memories are sized.
int64_t ParseBytes(std::string_view text);
// "0.121", ".121", "0,121".
double ParseRatio(std::string_view text);
// "400e6", "400MHz".
double ParseHertz(std::string_view text);
// "5ms", "250 us", "1.5s", "2min". The unit is required.
double ParseSeconds(std::string_view text);

// "512 B", "37.5 KiB", "2.41 MiB".
std::string FormatBytes(int64_t bytes);
// "85.2 us", "5.13 ms", "1.20 s".
std::string FormatSeconds(double seconds);
// "1,234,567".
std::string FormatCount(int64_t count);

}  // namespace carina
