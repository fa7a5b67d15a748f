#include "tests/programs/process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "core/base/error.h"
#include "os/files.h"

namespace carina::test {

namespace fs = std::filesystem;

TempFolder::TempFolder() {
  std::string name = fs::temp_directory_path() / "carina-test-XXXXXX";
  CARINA_CHECK(mkdtemp(name.data()) != nullptr, "cannot make {}", name);
  path_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Process::Process(const std::string& command, const fs::path& folder) {
  WriteFile(streams_ / "out", "");
  WriteFile(streams_ / "err", "");
  std::string script = fmt::format("unset CARINA_SERVER CARINA_TOKEN; PATH='{}':$PATH; exec >'{}' 2>'{}'; cd '{}'\n{}",
                                   CARINA_BIN_DIR, streams_ / "out", streams_ / "err", folder.string(), command);
  std::string shell = "bash";
  std::string flag = "-c";
  char* arguments[] = {shell.data(), flag.data(), script.data(), nullptr};
  CARINA_CHECK(posix_spawnp(&id_, "bash", nullptr, nullptr, arguments, environ) == 0, "cannot start bash");
}

Process::~Process() {
  Signal(SIGKILL);
  Wait();
}

void Process::Signal(int signal) const {
  if (status_ < 0) kill(id_, signal);
}

int Process::Wait() {
  if (int status = 0; status_ < 0 && waitpid(id_, &status, 0) == id_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return status_;
}

std::string Process::out() const { return ReadFile(streams_ / "out"); }
std::string Process::err() const { return ReadFile(streams_ / "err"); }

Outcome RunShell(const std::string& command, const fs::path& folder) {
  Process process(command, folder);
  return {process.Wait(), process.out(), process.err()};
}

void AwaitTrue(const std::string& what, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    CARINA_CHECK(std::chrono::steady_clock::now() < deadline, "gave up waiting for {}", what);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace carina::test
