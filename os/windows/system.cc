#include "os/system.h"

#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#include <windows.h>

#include <algorithm>

namespace carina::os {
namespace {

namespace fs = std::filesystem;

// The C library counts bytes in an int.
unsigned PortionOf(size_t size_bytes) { return static_cast<unsigned>(std::min<size_t>(size_bytes, 1 << 30)); }

}  // namespace

int Open(const fs::path& path, Access access) {
  const int writing = _O_WRONLY | (access == Access::kCreate ? _O_CREAT | _O_TRUNC : _O_APPEND);
  return _wopen(path.c_str(), (access == Access::kRead ? _O_RDONLY : writing) | _O_BINARY | _O_NOINHERIT,
                _S_IREAD | _S_IWRITE);
}

void Close(int descriptor) { _close(descriptor); }

int64_t Read(int descriptor, std::span<char> buffer) {
  return _read(descriptor, buffer.data(), PortionOf(buffer.size()));
}

int64_t Write(int descriptor, std::string_view bytes) {
  return _write(descriptor, bytes.data(), PortionOf(bytes.size()));
}

int64_t RegularSizeOf(int descriptor) {
  struct _stat64 status = {};
  return _fstat64(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

// Nothing is mapped, since no other program could replace the file meanwhile.
ByteView Map(int /*descriptor*/, int64_t /*size_bytes*/) { return {}; }
void Unmap(ByteView /*mapping*/) {}

// The full form of NUL, CON and their like starts as the name of a pipe does.
std::optional<Stream> StreamNamed(const fs::path& path) {
  std::error_code ignored;  // Opening the file will say what is wrong.
  if (!fs::absolute(path, ignored).native().starts_with(LR"(\\.\)")) return std::nullopt;
  return Stream{};
}

fs::path NormalFormOf(const fs::path& path) {
  std::error_code ignored;  // Opening the file will say what is wrong.
  std::wstring name = fs::absolute(path, ignored).native();
  CharLowerW(name.data());
  return name;
}

bool IsTerminal(std::FILE* stream) {
  const auto console = reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
  DWORD mode = 0;
  return GetConsoleMode(console, &mode) && SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

int64_t ProcessId() { return GetCurrentProcessId(); }

}  // namespace carina::os
