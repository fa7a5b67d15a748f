// Compiles each case, checks the artifact's rules, simulates it, and compares with the case's samples. It also
// times the artifact from its bytes.
//
// CARINA_PROFILES is a regular expression that picks rows of profiles.tsv, as in "u[56]5" or "." for all. Without it
// each case takes a few, in rotation. To write the artifacts that fail to a folder, name it in CARINA_KEEP.

#include "core/compile.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "core/check/verify/verifier.h"
#include "core/config/config.h"
#include "core/driver/replay/artifact_cycles.h"
#include "tests/conformance/cases.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

using Profile = std::map<std::string, std::string>;

std::vector<Profile> ProfilesFor(const Case& entry) {
  static const std::vector<Profile> kAll = ReadTable(CasesDir() / "profiles.tsv");
  std::vector<Profile> chosen;
  if (const char* pattern = std::getenv("CARINA_PROFILES")) {
    std::ranges::copy_if(kAll, std::back_inserter(chosen), [&](const Profile& profile) {
      return testing::Value(profile.at("profile"), testing::ContainsRegex(pattern));
    });
    return chosen;
  }
  // Steps of this size reach both families.
  for (size_t step = 0; step < 3; ++step) chosen.push_back(kAll[(entry.number + 4 * step) % kAll.size()]);
  return chosen;
}

CompileOptions OptionsOf(const Profile& profile) {
  const ResolvedTarget resolved = ResolveTarget({.accelerator = profile.at("accelerator"),
                                                 .system_config = profile.at("system_config"),
                                                 .memory_mode = profile.at("memory_mode")});
  return {.target = resolved.target,
          .optimise = profile.at("optimise") == "Size" ? Optimise::kSize : Optimise::kPerformance,
          .sram_budget_bytes = resolved.sram_budget_bytes};
}

// What Carina cannot compile, and must say so.
struct KnownRefusal {
  const char *name, *accelerators, *reason;
};
constexpr KnownRefusal kKnownRefusals[] = {
    {"person_detect_precompiled", "u55-(32|64|128)|u[68]5", "already compiled"},
    {"tosa_intdiv", "u[56]5", "divides only by constants"},
    {"tosa_while_loop", "u[56]5", "needs an Ethos-U85"},
};

const KnownRefusal* RefusalOf(const std::string& name, const std::string& accelerator) {
  for (const KnownRefusal& refusal : kKnownRefusals) {
    if (refusal.name == name && testing::Value(accelerator, testing::ContainsRegex(refusal.accelerators)))
      return &refusal;
  }
  return nullptr;
}

bool HasEveryKernel(ByteView model, const std::filesystem::path& folder) {
  const std::vector<Bytes> inputs = ReadSamples(folder).at(0).inputs;
  return verify::RunSource(Source(model), {&inputs, 1}).at(0).skipped.empty();
}

// The cycles that the report gives must be those of the bytes that were written.
std::string MistakenCycles(const CompileResult& result, const Target& target) {
  // The report times each piece between branches alone.
  const bool branches = std::ranges::count(result.report.layers, "branch", &LayerReport::operation) > 0;
  if (branches || result.report.passed_through) return "";
  const int64_t cycles = ArtifactCycles(verify::LoadArtifact(result.artifact), target);
  return cycles == result.report.cycles
             ? ""
             : fmt::format("takes {} cycles, not the {} of its report", cycles, result.report.cycles);
}

class Compiled : public testing::TestWithParam<Case> {};

TEST_P(Compiled, IsLegalAndExact) {
  const std::filesystem::path& folder = GetParam().folder;
  const bool is_tosa = std::filesystem::exists(folder / "model.tosa");
  const Bytes model = ReadBytes(folder / (is_tosa ? "model.tosa" : "model.tflite"));
  Executor executor;
  bool was_run = true;
  for (const Profile& profile : ProfilesFor(GetParam())) {
    CompileOptions options = OptionsOf(profile);
    options.format = is_tosa ? ArtifactFormat::kRaw : ArtifactFormat::kTflite;
    const CompileResult result = Compile(model, options, executor);
    if (const KnownRefusal* refusal = RefusalOf(folder.filename(), profile.at("accelerator"))) {
      EXPECT_EQ(result.status, CompileStatus::kBadInput) << profile.at("profile");
      EXPECT_THAT(result.message, testing::HasSubstr(refusal->reason));
      continue;
    }
    // Its streams are another compiler's, and need not have the precedent that ours must.
    if (result.report.passed_through) {
      EXPECT_TRUE(result.artifact == model) << profile.at("profile");
      continue;
    }
    std::string fault = "does not compile: " + result.message;
    if (result.status == CompileStatus::kOk) fault = Judge(result.artifact, GetParam(), 2);
    // With an operator that the interpreter lacks, not even the source runs here. The rules are checked all the same.
    if (fault.starts_with("cannot run") && !HasEveryKernel(model, folder)) {
      fault = Judge(result.artifact, GetParam(), 0);
      was_run = false;
    }
    if (fault.empty()) fault = MistakenCycles(result, options.target);
    if (fault.empty()) continue;
    const std::string name = folder.filename(), &target = profile.at("profile");
    ADD_FAILURE() << fmt::format("FAULT {} {} {}", name, target, fault);
    if (const char* keep = std::getenv("CARINA_KEEP")) {
      std::ofstream(fmt::format("{}/{}.{}.{}", keep, name, target, is_tosa ? "npz" : "tflite"), std::ios::binary)
          .write(reinterpret_cast<const char*>(result.artifact.data()), std::ssize(result.artifact));
    }
  }
  if (!was_run && !HasFailure()) GTEST_SKIP() << "legal, but it has a CPU operator without a kernel here";
}

INSTANTIATE_TEST_SUITE_P(, Compiled, testing::ValuesIn(ConformanceCases()), NameOfCase);

}  // namespace
}  // namespace carina::test
