#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/base/bytes.h"

namespace carina::test {

// The root of the checkout.
std::filesystem::path SourceDir();

// The generated cases of tests/cases.
std::filesystem::path CasesDir();

// The folder that CARINA_TEST_DATA names, with networks, Vela's artifacts and other data that the project does not
// hold; docs/testing.md has its layout. Empty if the variable is not set.
std::filesystem::path ExternalDir();
// Whether it has this part, as in "models".
bool HasExternal(const std::string& part);

Bytes ReadBytes(const std::filesystem::path& path);

// The rows of a tab-separated file with a header, each by column name.
std::vector<std::map<std::string, std::string>> ReadTable(const std::filesystem::path& path);

struct Sample {
  std::vector<Bytes> inputs, outputs;
};

// The sample<S>.in<K>.bin and sample<S>.out<K>.bin files of a conformance case.
std::vector<Sample> ReadSamples(const std::filesystem::path& case_dir);

}  // namespace carina::test

// Skips a test unless the external folder has the part that it needs.
#define CARINA_REQUIRE_EXTERNAL(part) \
  if (!::carina::test::HasExternal(part)) GTEST_SKIP() << "CARINA_TEST_DATA names no folder with " << (part)
