#include "os/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <vector>

#include "core/base/error.h"

namespace carina {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxReadBytes = int64_t{1} << 31;

InputError FileError(std::string_view verb, const fs::path& path) {
  return InputError("cannot {} {}: {}", verb, path.string(), std::generic_category().message(errno));
}

// Returns the size of a regular file, or 0.
int64_t OpenToRead(const fs::path& path, Descriptor& file) {
  file = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) throw FileError("read", path);
  if (status.st_size > kMaxReadBytes) throw InputError("cannot read {}: it is larger than 2 GiB", path.string());
  return S_ISREG(status.st_mode) ? status.st_size : 0;
}

std::string ReadToEnd(const Descriptor& file, int64_t expected_bytes, const fs::path& path) {
  std::string contents(expected_bytes + 4096, '\0');
  for (size_t filled = 0; filled <= kMaxReadBytes;) {
    if (filled == contents.size()) contents.resize(2 * filled);
    const ssize_t count = read(file.get(), contents.data() + filled, contents.size() - filled);
    if (count < 0) throw FileError("read", path);
    if (count == 0) {
      contents.resize(filled);
      return contents;
    }
    filled += count;
  }
  throw InputError("cannot read {}: it is larger than 2 GiB", path.string());
}

// Where the bytes for an output's path go.
struct Destination {
  fs::path path;            // Past any symbolic links, whether or not a file is there yet.
  bool is_stream = false;   // It is written to as it is, and never replaced.
  int own_descriptor = -1;  // If this process has it open already.
};

Destination DestinationOf(fs::path path) {
  if (path == kStandardOutput) return {path, true, STDOUT_FILENO};
  constexpr int kMaxLinks = 40;  // As in Linux.
  std::error_code ignored;       // Writing the file will say what is wrong.
  for (int links = 0; fs::is_symlink(path, ignored); ++links) {
    // A link in /proc/PID/fd stands for an open file, such as a log that a shell appends to.
    const fs::path folder = fs::canonical(fs::absolute(path).parent_path(), ignored);
    if (folder.string().starts_with("/proc/") && folder.filename() == "fd") {
      const bool is_own = folder == fs::canonical("/proc/self/fd", ignored);
      return {path, true, is_own ? std::stoi(path.filename()) : -1};
    }
    if (links == kMaxLinks) return {path, true};
    path = folder / fs::read_symlink(path, ignored);
  }
  const fs::file_status status = fs::status(path, ignored);
  return {path, fs::exists(status) && !fs::is_regular_file(status)};
}

void WriteAll(int descriptor, const OutputFile& output) {
  if (descriptor < 0) throw FileError("write", output.path);
  for (std::string_view rest = output.contents; !rest.empty();) {
    const ssize_t count = write(descriptor, rest.data(), rest.size());
    if (count < 0) throw FileError("write", output.path);
    rest.remove_prefix(count);
  }
}

void WriteToStream(const Destination& stream, const OutputFile& output) {
  std::fflush(stdout);
  if (stream.own_descriptor >= 0) return WriteAll(stream.own_descriptor, output);
  WriteAll(Descriptor(open(stream.path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)).get(), output);
}

// While any of these lives, Ctrl-C and SIGTERM wait. A mask would not do, since any thread can take them.
class SignalPause {
 public:
  SignalPause() {
    const std::lock_guard lock(mutex_);
    if (count_++ > 0) return;
    for (auto& [signal, handler] : handlers_) handler = std::signal(signal, [](int caught) { caught_ = caught; });
  }
  ~SignalPause() {
    const std::lock_guard lock(mutex_);
    if (--count_ > 0) return;
    for (const auto& [signal, handler] : handlers_) std::signal(signal, handler);
    if (const int signal = caught_.exchange(0); signal != 0) std::raise(signal);
  }

 private:
  static inline std::mutex mutex_;
  static inline int count_ = 0;
  static inline std::atomic<int> caught_ = 0;
  static inline std::pair<int, void (*)(int)> handlers_[] = {{SIGINT, SIG_DFL}, {SIGTERM, SIG_DFL}};
};

// Unfinished files and their final names. None is left behind.
class Staging {
 public:
  ~Staging() {
    for (const auto& [unfinished, final_path] : files_) unlink(unfinished.c_str());
  }

  void Add(const fs::path& path, const OutputFile& output) {
    static std::atomic<uint64_t> count = 0;
    std::error_code ignored;  // Writing the file will say what is wrong.
    fs::create_directories(path.parent_path(), ignored);
    files_.emplace_back(path.parent_path() / fmt::format(".{}-{}{}", getpid(), count++, kUnfinishedSuffix), path);
    const Descriptor file(open(files_.back().first.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (struct stat old = {}; file.get() >= 0 && stat(path.c_str(), &old) == 0) fchmod(file.get(), old.st_mode & 0777);
    WriteAll(file.get(), output);
  }

  void Finish() {
    for (; !files_.empty(); files_.pop_back()) {
      const auto& [unfinished, final_path] = files_.back();
      if (rename(unfinished.c_str(), final_path.c_str()) != 0) throw FileError("write", final_path);
    }
  }

 private:
  SignalPause pause_;
  std::vector<std::pair<fs::path, fs::path>> files_;
};

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

MappedFile::MappedFile(const fs::path& path) {
  Descriptor file;
  const int64_t size = OpenToRead(path, file);
  if (size == 0) {
    copy_ = ReadToEnd(file, 0, path);
    return;
  }
  const void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) throw FileError("read", path);
  mapping_ = {static_cast<const uint8_t*>(address), static_cast<size_t>(size)};
}

MappedFile::~MappedFile() {
  if (!mapping_.empty()) munmap(const_cast<uint8_t*>(mapping_.data()), mapping_.size());
}

std::string ReadFile(const fs::path& path) {
  Descriptor file;
  const int64_t size = OpenToRead(path, file);
  return ReadToEnd(file, size, path);
}

bool IsStandardOutput(const std::string& path) { return DestinationOf(path).own_descriptor == STDOUT_FILENO; }

void WriteFiles(std::span<const OutputFile> files) {
  std::vector<std::pair<fs::path, const OutputFile*>> regular;
  for (const OutputFile& file : files) {
    // A stream may block, so it is written while Ctrl-C still works.
    const Destination destination = DestinationOf(file.path);
    if (destination.is_stream) {
      WriteToStream(destination, file);
    } else {
      regular.emplace_back(destination.path, &file);
    }
  }
  Staging staging;
  for (const auto& [path, file] : regular) staging.Add(path, *file);
  staging.Finish();
}

void WriteFile(const fs::path& path, std::string_view contents) {
  const OutputFile file{path, contents};
  WriteFiles({&file, 1});
}

}  // namespace carina
