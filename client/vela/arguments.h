#pragma once

// Vela's command line.

#include <optional>
#include <string>
#include <vector>

#include "carina/v1/options.pb.h"

namespace carina::vela {

// The parts of the output that have to be asked for.
struct Extras {
  bool layers = false, debug_database = false, operators = false, cycles = false, weights = false, config = false;
  bool passes = false, buffers = false;
};

struct Arguments {
  std::string network;
  std::string output_dir = "output";
  v1::CompileOptions options;
  Extras extras;
  std::vector<std::string> warnings;
};

// Nothing if the words asked for something that needs no network, such as the version, which has then been given.
// Throws UsageError, or InputError for a configuration file that cannot be read.
std::optional<Arguments> ParseArguments(std::vector<std::string> words);

}  // namespace carina::vela
