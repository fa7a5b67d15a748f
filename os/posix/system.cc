#include "os/system.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace carina::os {

namespace fs = std::filesystem;

int Open(const fs::path& path, Access access) {
  const int writing = O_WRONLY | (access == Access::kCreate ? O_CREAT | O_TRUNC : O_APPEND);
  return open(path.c_str(), (access == Access::kRead ? O_RDONLY : writing) | O_CLOEXEC, 0666);
}

void Close(int descriptor) { close(descriptor); }

int64_t Read(int descriptor, std::span<char> buffer) { return read(descriptor, buffer.data(), buffer.size()); }

int64_t Write(int descriptor, std::string_view bytes) { return write(descriptor, bytes.data(), bytes.size()); }

int64_t RegularSizeOf(int descriptor) {
  struct stat status = {};
  return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

ByteView Map(int descriptor, int64_t size_bytes) {
  const void* address = mmap(nullptr, size_bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) return {};
  return {static_cast<const uint8_t*>(address), static_cast<size_t>(size_bytes)};
}

void Unmap(ByteView mapping) { munmap(const_cast<uint8_t*>(mapping.data()), mapping.size()); }

// On Linux, a link in /proc/PID/fd stands for an open file, such as a log that a shell appends to.
std::optional<Stream> StreamNamed(const fs::path& path) {
  std::error_code ignored;  // Opening the file will say what is wrong.
  if (!fs::is_symlink(path, ignored)) return std::nullopt;
  const fs::path folder = fs::canonical(fs::absolute(path).parent_path(), ignored);
  if (!folder.string().starts_with("/proc/") || folder.filename() != "fd") return std::nullopt;
  const bool is_own = folder == fs::canonical("/proc/self/fd", ignored);
  return Stream{is_own ? std::stoi(path.filename()) : -1};
}

fs::path NormalFormOf(const fs::path& path) {
  std::error_code ignored;  // Opening the file will say what is wrong.
  return fs::weakly_canonical(fs::absolute(path), ignored);
}

bool IsTerminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

int64_t ProcessId() { return getpid(); }

}  // namespace carina::os
