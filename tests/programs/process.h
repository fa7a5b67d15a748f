#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace carina::test {

// A new folder, removed with all that is in it.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// A shell command, with the built programs first on its PATH and no CARINA_SERVER. It is killed with this object.
class Process {
 public:
  explicit Process(const std::string& command, const std::filesystem::path& folder = ".");
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  void Signal(int signal) const;
  // The exit status, or 128 and the signal.
  int Wait();

  // What it has written so far.
  std::string out() const;
  std::string err() const;

 private:
  TempFolder streams_;
  pid_t id_ = 0;
  int status_ = -1;
};

struct Outcome {
  int status = 0;
  std::string out, err;
};

Outcome RunShell(const std::string& command, const std::filesystem::path& folder = ".");

// Throws if `condition` does not come true within half a minute.
void AwaitTrue(const std::string& what, const std::function<bool()>& condition);

}  // namespace carina::test
