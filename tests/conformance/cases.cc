#include "tests/conformance/cases.h"

#include <algorithm>

#include "core/check/sim/fault.h"
#include "core/check/verify/compare.h"
#include "core/check/verify/runtime.h"
#include "tests/support/files.h"

namespace carina::test {

// Sums of floats have no fixed order.
constexpr double kFloatTolerance = 1e-5;

void PrintTo(const Case& entry, std::ostream* out) { *out << entry.folder.filename().string(); }

std::vector<Case> ConformanceCases() {
  if (!std::filesystem::exists(ConformanceDir())) return {};
  std::vector<std::filesystem::path> folders;
  for (const char* set : {"ops", "tosa", "models"}) {
    for (const auto& entry : std::filesystem::directory_iterator(ConformanceDir() / set)) {
      if (entry.is_directory()) folders.push_back(entry.path());
    }
  }
  std::ranges::sort(folders);
  std::vector<Case> cases;
  for (const auto& folder : folders) cases.push_back({folder, cases.size()});
  return cases;
}

std::string NameOfCase(const testing::TestParamInfo<Case>& info) {
  const std::string set = info.param.folder.parent_path().filename(), name = info.param.folder.filename();
  return name.starts_with(set) ? name : set + "_" + name;
}

std::string Judge(ByteView file, const Case& entry, size_t max_samples) {
  try {
    const verify::Artifact artifact = verify::LoadArtifact(file);
    verify::CheckArtifact(artifact);
    verify::Runtime runtime(artifact);
    const std::vector<Sample> samples = ReadSamples(entry.folder);
    for (size_t s = 0; s < std::min(samples.size(), max_samples); ++s) {
      runtime.Reset();
      const auto difference = verify::FirstDifference(artifact.model.subgraphs[0], samples[s].outputs,
                                                      runtime.Invoke(samples[s].inputs), kFloatTolerance);
      if (difference) return fmt::format("differs: sample {}: {}", s, *difference);
    }
    return "";
  } catch (const sim::Fault& fault) {
    return fmt::format("breaks the rule '{}': {}", NameOf(fault.rule()), fault.what());
  } catch (const Error& error) {
    return fmt::format("cannot run: {}", error.what());
  }
}

}  // namespace carina::test
