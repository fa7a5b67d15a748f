#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/base/bytes.h"

namespace carina::test {

// The root of the checkout.
std::filesystem::path SourceDir();

// The conformance cases beside the checkout. They are optional: see CARINA_REQUIRE_CONFORMANCE.
std::filesystem::path ConformanceDir();

Bytes ReadBytes(const std::filesystem::path& path);

// The rows of a tab-separated file with a header, each by column name.
std::vector<std::map<std::string, std::string>> ReadTable(const std::filesystem::path& path);

struct Sample {
  std::vector<Bytes> inputs, outputs;
};

// The sample<S>.in<K>.bin and sample<S>.out<K>.bin files of a conformance case.
std::vector<Sample> ReadSamples(const std::filesystem::path& case_dir);

}  // namespace carina::test

#define CARINA_REQUIRE_CONFORMANCE() \
  if (!std::filesystem::exists(::carina::test::ConformanceDir())) GTEST_SKIP() << "../shared/conformance is absent"
