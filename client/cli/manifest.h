#pragma once

#include <string>
#include <vector>

#include "client/cli/build.h"

namespace carina::client {

struct ManifestEntry {
  std::string line;
  Build build;
};

// Each line is the arguments of a `carina compile`, on top of `defaults`. Paths start from the manifest's folder.
// Throws InputError, with the line at fault.
std::vector<ManifestEntry> ReadManifest(const std::string& path, const Build& defaults);

}  // namespace carina::client
