#include "tests/bench/measure.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <regex>

#include "core/base/error.h"

namespace carina::test {
namespace {

namespace fs = std::filesystem;

void AddModels(const fs::path& path, std::map<std::string, std::string>& models) {
  if (fs::exists(path / "model.tflite")) {
    models[path.filename()] = path / "model.tflite";
  } else if (fs::is_directory(path)) {
    for (const fs::path& entry : fs::directory_iterator(path)) AddModels(entry, models);
  } else if (path.extension() == ".tflite") {
    models[path.stem()] = path;
  }
}

}  // namespace

void Measure(std::vector<std::string> command, Cost& cost) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  const auto start = std::chrono::steady_clock::now();
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw InputError("cannot start {}", command[0]);
  int status = 0;
  rusage usage = {};
  wait4(child, &status, 0, &usage);
  cost.seconds =
      std::min(cost.seconds, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  cost.peak_bytes = std::max(cost.peak_bytes, 1024 * usage.ru_maxrss);
  cost.failed |= status != 0;
}

double GeometricMean(const std::vector<double>& values) {
  double logs = 0;
  for (const double value : values) logs += std::log(value);
  return std::exp(logs / static_cast<double>(values.size()));
}

std::map<std::string, std::string> FindModels(const std::string& folder, const std::string& pattern) {
  std::map<std::string, std::string> models;
  AddModels(fs::canonical(folder), models);
  std::erase_if(models, [&](const auto& model) { return !std::regex_search(model.first, std::regex(pattern)); });
  return models;
}

}  // namespace carina::test
