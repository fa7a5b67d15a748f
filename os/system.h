#pragma once

// The calls that differ between operating systems, and all that the command-line programs make beyond standard C++.
// os/posix and os/windows implement them. A negative result is a failure, whose reason is in errno.

#include <cstdio>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

#include "core/base/bytes.h"

namespace carina::os {

inline constexpr int kStandardOutputDescriptor = 1;

// kCreate empties a file that exists. kAppend needs one.
enum class Access : uint8_t { kRead, kCreate, kAppend };

// Returns a descriptor that passes bytes unchanged, and that child processes do not inherit.
int Open(const std::filesystem::path& path, Access access);
void Close(int descriptor);

// Each returns how many bytes it moved, which may be fewer than asked.
int64_t Read(int descriptor, std::span<char> buffer);
int64_t Write(int descriptor, std::string_view bytes);

// 0 unless it is a regular file.
int64_t RegularSizeOf(int descriptor);

// A view that outlives the descriptor. Empty if the file must be read instead.
ByteView Map(int descriptor, int64_t size_bytes);
void Unmap(ByteView mapping);

struct Stream {
  int own_descriptor = -1;  // If this process has it open already.
};

// If the path is one of the system's names for an open file or a device, such as /proc/self/fd/1 or NUL.
std::optional<Stream> StreamNamed(const std::filesystem::path& path);

// The same for all spellings of a path, whether or not a file is there yet.
std::filesystem::path NormalFormOf(const std::filesystem::path& path);

// Whether it is a terminal that understands ANSI's sequences.
bool IsTerminal(std::FILE* stream);

int64_t ProcessId();

}  // namespace carina::os
