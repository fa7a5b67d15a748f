#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "core/base/bytes.h"

namespace carina::test {

struct Case {
  std::filesystem::path folder;
  size_t number = 0;  // Among all cases.
};
void PrintTo(const Case& entry, std::ostream* out);

// Those of tests/cases, then the networks of the external folder.
std::vector<Case> ConformanceCases();

// Those of the external folder that have Vela's artifacts.
std::vector<Case> VendorCases();

// As in "ops_add_int8_basic".
std::string NameOfCase(const testing::TestParamInfo<Case>& info);

// Checks an artifact's rules, runs it on up to `max_samples` of a case's samples, and says in one line what is wrong.
// Empty if nothing is.
std::string Judge(ByteView file, const Case& entry, size_t max_samples);

}  // namespace carina::test
