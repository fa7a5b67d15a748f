#pragma once

#include <string>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/declared_tensor.h"
#include "core/base/error.h"
#include "os/flags.h"

namespace carina::client {

// Calls `read`, and puts the path in front of an InputError that it throws.
template <typename Read>
auto InFile(const std::string& path, const Read& read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError("{}: {}", path, error.what());
  }
}

// The files of `--input`, as one set for each inference. Throws UsageError unless they make whole sets.
std::vector<std::vector<Bytes>> ReadInputSets(const std::vector<std::string>& paths, const Interface& graph,
                                              bool any_sign = false, int frames = 0);

struct InputFlags {
  void Declare(Flags& flags);

  std::vector<std::string> paths;
  int frames = 0;  // In each file; 0 if it is not given.
};

}  // namespace carina::client
