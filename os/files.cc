#include "os/files.h"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <vector>

#include "core/base/error.h"
#include "os/system.h"

namespace carina {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxReadBytes = int64_t{1} << 31;

InputError FileError(std::string_view verb, const fs::path& path,
                     std::error_code error = {errno, std::generic_category()}) {
  return InputError("cannot {} {}: {}", verb, path.string(), error.message());
}

// Returns the size of a regular file, or 0.
int64_t OpenToRead(const fs::path& path, Descriptor& file) {
  file = Descriptor(os::Open(path, os::Access::kRead));
  if (file.get() < 0) throw FileError("read", path);
  const int64_t size = os::RegularSizeOf(file.get());
  if (size > kMaxReadBytes) throw InputError("cannot read {}: it is larger than 2 GiB", path.string());
  return size;
}

std::string ReadToEnd(const Descriptor& file, int64_t expected_bytes, const fs::path& path) {
  std::string contents(expected_bytes + 4096, '\0');
  for (size_t filled = 0; filled <= kMaxReadBytes;) {
    if (filled == contents.size()) contents.resize(2 * filled);
    const int64_t count = os::Read(file.get(), std::span(contents).subspan(filled));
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
  if (path == kStandardOutput) return {path, true, os::kStandardOutputDescriptor};
  constexpr int kMaxLinks = 40;  // As in Linux.
  std::error_code ignored;       // Writing the file will say what is wrong.
  for (int links = 0;; ++links) {
    if (const std::optional<os::Stream> stream = os::StreamNamed(path)) return {path, true, stream->own_descriptor};
    if (!fs::is_symlink(path, ignored)) break;
    if (links == kMaxLinks) return {path, true};
    path = fs::canonical(fs::absolute(path).parent_path(), ignored) / fs::read_symlink(path, ignored);
  }
  const fs::file_status status = fs::status(path, ignored);
  return {path, fs::exists(status) && !fs::is_regular_file(status)};
}

void WriteAll(int descriptor, const OutputFile& output) {
  if (descriptor < 0) throw FileError("write", output.path);
  for (std::string_view rest = output.contents; !rest.empty();) {
    const int64_t count = os::Write(descriptor, rest);
    if (count < 0) throw FileError("write", output.path);
    rest.remove_prefix(count);
  }
}

void WriteToStream(const Destination& stream, const OutputFile& output) {
  std::fflush(stdout);
  if (stream.own_descriptor >= 0) return WriteAll(stream.own_descriptor, output);
  WriteAll(Descriptor(os::Open(stream.path, os::Access::kAppend)).get(), output);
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
    std::error_code ignored;
    for (const auto& [unfinished, final_path] : files_) fs::remove(unfinished, ignored);
  }

  void Add(const fs::path& path, const OutputFile& output) {
    static std::atomic<uint64_t> count = 0;
    std::error_code ignored;  // Writing the file will say what is wrong.
    fs::create_directories(path.parent_path(), ignored);
    const fs::path unfinished =
        path.parent_path() / fmt::format(".{}-{}{}", os::ProcessId(), count++, kUnfinishedSuffix);
    files_.emplace_back(unfinished, path);
    const fs::file_status old = fs::status(path, ignored);
    const Descriptor file(os::Open(unfinished, os::Access::kCreate));
    if (file.get() >= 0 && fs::exists(old)) fs::permissions(unfinished, old.permissions() & fs::perms::all, ignored);
    WriteAll(file.get(), output);
  }

  void Finish() {
    for (; !files_.empty(); files_.pop_back()) {
      const auto& [unfinished, final_path] = files_.back();
      std::error_code error;
      fs::rename(unfinished, final_path, error);
      if (error) throw FileError("write", final_path, error);
    }
  }

 private:
  SignalPause pause_;
  std::vector<std::pair<fs::path, fs::path>> files_;
};

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) os::Close(number_);
}

MappedFile::MappedFile(const fs::path& path) {
  Descriptor file;
  const int64_t size = OpenToRead(path, file);
  if (size > 0) mapping_ = os::Map(file.get(), size);
  if (mapping_.empty()) copy_ = ReadToEnd(file, size, path);
}

MappedFile::~MappedFile() {
  if (!mapping_.empty()) os::Unmap(mapping_);
}

std::string ReadFile(const fs::path& path) {
  Descriptor file;
  const int64_t size = OpenToRead(path, file);
  return ReadToEnd(file, size, path);
}

bool IsStandardOutput(const std::string& path) {
  return DestinationOf(path).own_descriptor == os::kStandardOutputDescriptor;
}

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
