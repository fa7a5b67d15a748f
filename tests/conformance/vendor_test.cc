// The simulator and the rule checker, proven on another compiler's artifacts.

#include "core/check/sim/fault.h"
#include "core/check/verify/artifact.h"
#include "tests/conformance/cases.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

class Vendor : public testing::TestWithParam<Case> {};

TEST_P(Vendor, IsLegalAndExact) {
  const std::filesystem::path folder = GetParam().folder / "vendor";
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    const std::string fault = Judge(ReadBytes(file), GetParam(), 2);
    if (!fault.empty())
      ADD_FAILURE() << "FAULT " << folder.parent_path().filename().string() << ' ' << file.path().stem().string() << ' '
                    << fault;
  }
}

INSTANTIATE_TEST_SUITE_P(, Vendor, testing::ValuesIn(VendorCases()), NameOfCase);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Vendor);

TEST(IllegalStreams, AreFoundUnderTheirRule) {
  CARINA_REQUIRE_EXTERNAL("illegal");
  const std::filesystem::path folder = ExternalDir() / "illegal";
  for (const auto& row : ReadTable(folder / "INDEX.tsv")) {
    try {
      const Bytes file = ReadBytes(folder / row.at("file"));
      verify::CheckArtifact(verify::LoadArtifact(file));
      ADD_FAILURE() << "FAULT " << row.at("file") << " passes despite " << row.at("what_was_changed");
    } catch (const sim::Fault& fault) {
      EXPECT_EQ(NameOf(fault.rule()), row.at("rule")) << "FAULT " << row.at("file") << ": " << fault.what();
    }
  }
}

}  // namespace
}  // namespace carina::test
