#include "tests/conformance/cases.h"

#include <algorithm>
#include <functional>

#include "core/check/sim/fault.h"
#include "core/check/verify/compare.h"
#include "core/check/verify/runtime.h"
#include "tests/support/files.h"

namespace carina::test {

// Sums of floats have no fixed order.
constexpr double kFloatTolerance = 1e-5;

void PrintTo(const Case& entry, std::ostream* out) { *out << entry.folder.filename().string(); }

namespace {

// Adds the case folders of one set for which `wanted` holds.
void AddSet(const std::filesystem::path& set, const std::function<bool(const std::filesystem::path&)>& wanted,
            std::vector<Case>& cases) {
  std::vector<std::filesystem::path> folders;
  for (const auto& entry : std::filesystem::directory_iterator(set)) {
    if (entry.is_directory() && wanted(entry.path())) folders.push_back(entry.path());
  }
  std::ranges::sort(folders);
  for (const auto& folder : folders) cases.push_back({folder, cases.size()});
}

}  // namespace

std::vector<Case> ConformanceCases() {
  std::vector<Case> cases;
  for (const char* set : {"ops", "tosa", "keras", "scheduling", "faults", "hot", "cliffs"})
    AddSet(CasesDir() / set, [](const auto&) { return true; }, cases);
  for (const char* set : {"models", "tosa"}) {
    const auto is_new = [&](const auto& folder) {
      return !std::filesystem::exists(CasesDir() / set / folder.filename());
    };
    if (HasExternal(set)) AddSet(ExternalDir() / set, is_new, cases);
  }
  return cases;
}

std::vector<Case> VendorCases() {
  std::vector<Case> cases;
  for (const char* set : {"ops", "tosa", "models"}) {
    const auto has_artifacts = [](const auto& folder) { return std::filesystem::exists(folder / "vendor"); };
    if (HasExternal(set)) AddSet(ExternalDir() / set, has_artifacts, cases);
  }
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
