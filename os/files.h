#pragma once

// Failures throw InputError, with the path and the system's reason.

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "core/base/bytes.h"

namespace carina {

inline ByteView ViewOf(std::string_view text) { return {reinterpret_cast<const uint8_t*>(text.data()), text.size()}; }
inline std::string_view TextOf(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

// Owns a file descriptor, or a negative number.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept { std::swap(number_, other.number_); }
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_ = -1;
};

// The contents of a file, aligned to 8 bytes and not copied if the system can map it.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  ByteView bytes() const { return mapping_.empty() ? ViewOf(copy_) : mapping_; }

 private:
  ByteView mapping_;
  std::string copy_;
};

std::string ReadFile(const std::filesystem::path& path);

// As the path of an output.
inline constexpr std::string_view kStandardOutput = "-";

// Whether an output's path leads there, under any name.
bool IsStandardOutput(const std::string& path);

struct OutputFile {
  std::filesystem::path path;
  std::string_view contents;
};

// Each file appears whole or not at all, and none appears unless all could be written. Missing folders are made.
// Until then each is a neighbour whose name ends in kUnfinishedSuffix. A file that is replaced keeps its permissions
// and the symbolic links to it. Devices, pipes and open descriptors such as /dev/stdout are written to, not replaced.
void WriteFiles(std::span<const OutputFile> files);
void WriteFile(const std::filesystem::path& path, std::string_view contents);

inline constexpr std::string_view kUnfinishedSuffix = ".unfinished";

}  // namespace carina
