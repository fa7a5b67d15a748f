#pragma once

#include <dlfcn.h>
#include <fmt/format.h>

#include <memory>

#include "core/base/error.h"
#include "tests/client/command_line.h"
#include "tests/support/files.h"

namespace carina::test {

// Builds generated C, as a user's firmware would.
class Firmware : public CommandLine {
 protected:
  static std::string Flags() {
    return fmt::format("-std=c99 -pedantic -Wall -Wextra -Wshadow -Wconversion -Werror -I'{}'",
                       (SourceDir() / "tests/boards/driver").string());
  }

  void BuildForCortexM55(const std::string& sources) const {
    Out(fmt::format("arm-none-eabi-gcc -mcpu=cortex-m55 -mfloat-abi=hard -O2 {} -c {}", Flags(), sources));
  }

  // Builds for this machine, and loads the result in place of any before.
  void Load(const std::string& sources) {
    library_.reset();
    const std::string path = folder / fmt::format("firmware{}.so", ++builds_);
    Out(fmt::format("gcc -shared -fPIC {} {} -o '{}'", Flags(), sources, path));
    library_.reset(dlopen(path.c_str(), RTLD_NOW));
    if (!library_) throw InternalError("{}", dlerror());  // NOLINT(concurrency-mt-unsafe)
  }

  template <typename... Arguments>
  int Call(const char* function, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(library_.get(), function))(arguments...);
  }

 private:
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
  int builds_ = 0;
};

}  // namespace carina::test
