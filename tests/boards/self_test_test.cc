// `carina self-test`, built for a Cortex-M55 and run on the stand-in.

#include "core/self_test/self_test.h"

#include <map>
#include <sstream>

#include "core/check/sim/decode.h"
#include "core/compile.h"
#include "core/config/config.h"
#include "tests/boards/firmware.h"
#include "tests/boards/stand_in.h"

namespace carina::test {
namespace {

using enum UnprovenUse;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;

struct ProbeLine {
  int64_t measured = 0, modelled = 0;
  std::string result;
};

class SelfTest : public Firmware {
 protected:
  void Make(const std::string& board) {
    Out("carina self-test -o probes --board " + board);
    BuildForCortexM55("probes/*.c");
    Load("probes/*.c");
  }

  // Runs its main(), and returns its lines by probe.
  std::map<std::string, ProbeLine> RunProbes(int expected_status) const {
    ::testing::internal::CaptureStdout();
    EXPECT_EQ(Call("main"), expected_status);
    std::istringstream text(::testing::internal::GetCapturedStdout());
    std::map<std::string, ProbeLine> lines;
    for (std::string line, name; std::getline(text, line);) {
      std::istringstream words(line);
      ProbeLine parsed;
      if (std::getline(words >> name >> parsed.measured >> parsed.modelled >> std::ws, parsed.result))
        lines[name] = parsed;
    }
    return lines;
  }

  std::map<std::string, std::string> Failures() const {
    std::map<std::string, std::string> failures;
    for (const auto& [name, line] : RunProbes(1)) {
      if (line.result != "ok") failures[name] = line.result;
    }
    return failures;
  }
};

// Makes each operation of a kind write nothing.
void DropOperations(std::vector<uint32_t>& words, isa::Code code) {
  for (const isa::Command& command : sim::DecodeCommands(words)) {
    if (command.code == code) words[command.word] = static_cast<uint32_t>(isa::Code::kKernelWait);
  }
}

TEST_F(SelfTest, PassesOnEachFamilyWithMeasuredBesideModelledCycles) {
  for (const char* board : {"himax-we2", "nxp-imx93", "corstone-320"}) {
    const StandIn npu(ResolveTarget({.board = board}).target, 96 << 10);
    Make(board);
    const std::map<std::string, ProbeLine> lines = RunProbes(0);
    EXPECT_GE(lines.size(), 25U) << board;
    EXPECT_EQ(std::ssize(lines), npu.runs) << board;
    for (const auto& [name, line] : lines) {
      EXPECT_EQ(line.result, "ok") << name;
      EXPECT_GT(line.modelled, 0) << name;
      EXPECT_EQ(line.measured, 2 * line.modelled) << name;
    }
    EXPECT_THAT(npu.complaints, IsEmpty());
    EXPECT_EQ(npu.reservations, 0);
  }
}

TEST_F(SelfTest, NamesTheProbesThatFailAndWhatAvoidsThem) {
  StandIn npu(ResolveTarget({.board = "corstone-300"}).target);
  Make("corstone-300");
  const auto is = [](const char* name, const char* result) { return ::testing::Pair(name, HasSubstr(result)); };

  const auto spoil = [&](UnprovenUse use, isa::Code code) {
    npu.tamper = [&npu, use, code](std::vector<uint32_t>& words) {
      if (UnprovenUsesOf(words, *npu.target.accelerator).contains(use)) DropOperations(words, code);
    };
    return Failures();
  };
  EXPECT_THAT(spoil(kWrittenWeights, isa::Code::kConv),
              ElementsAre(is("written-weights", "bytes are wrong; avoid it with --disable-pass weight-streams")));
  EXPECT_THAT(spoil(kRollingNhwc, isa::Code::kDepthwise), ElementsAre(is("rolling-nhwc", "--disable-pass cascade")));
  EXPECT_THAT(spoil(kOperandFactors, isa::Code::kElementwise),
              ElementsAre(is("operand-factors", "--disable-pass output-unit")));

  npu.tamper = [](std::vector<uint32_t>& words) { DropOperations(words, isa::Code::kDepthwise); };
  const std::map<std::string, std::string> failures = Failures();
  EXPECT_THAT(failures, Contains(is("depthwise", "--cpu-operator DEPTHWISE_CONV_2D")));
  EXPECT_FALSE(failures.contains("convolution"));

  npu.tamper = nullptr;
  npu.target.accelerator = &ResolveAccelerator("u55-256");
  EXPECT_THAT(Failures(), Contains(is("convolution", "the driver gave -1")));
}

TEST_F(SelfTest, NeedsAFolderAndAnNpu) {
  EXPECT_EQ(Shell("carina self-test --board corstone-300").status, 2);
  EXPECT_THAT(Shell("carina self-test -o probes").err, HasSubstr("say which NPU"));
}

std::set<UnprovenUse> UsesIn(const Bytes& file) {
  const verify::Artifact artifact = verify::LoadArtifact(file);
  std::set<UnprovenUse> uses;
  for (const auto& [index, npu] : artifact.subgraphs[0].npu_operators)
    uses.merge(UnprovenUsesOf(npu.payload.words, *artifact.accelerator));
  return uses;
}

TEST(Probes, ShowEachUnprovenUseOnEveryNpuThatHasItAndTheirOptionAvoidsIt) {
  Executor executor(1);
  std::set<std::string> used;
  for (const Accelerator& accelerator : Accelerators()) {
    const ResolvedTarget system = ResolveTarget({.accelerator = std::string(accelerator.name)});
    std::set<UnprovenUse> shown;
    for (const CompiledProbe& compiled :
         CompileProbes({.target = system.target, .sram_budget_bytes = system.sram_budget_bytes}, executor)) {
      const Probe& probe = compiled.probe;
      used.insert(probe.name);
      const Bytes& output = compiled.inference.outputs[0];
      EXPECT_GT(std::set<uint8_t>(output.begin(), output.end()).size(), probe.name == "compare" ? 1U : 4U)
          << probe.name;
      if (!probe.use) continue;
      shown.insert(*probe.use);
      CompileOptions avoiding{
          .target = system.target, .sram_budget_bytes = compiled.options.sram_budget_bytes, .budget_is_advisory = true};
      (probe.pass.empty() ? avoiding.cpu_operator_types
                          : avoiding.disabled_passes) = {probe.pass.empty() ? probe.operator_type : probe.pass};
      EXPECT_FALSE(UsesIn(Compile(probe.model, avoiding, executor).artifact).contains(*probe.use))
          << probe.name << " on " << accelerator.name;
    }
    EXPECT_THAT(shown, IsSupersetOf({kOverlappingPixels, kRollingNhwc})) << accelerator.name;
    if (accelerator.family() == Family::kU55) {
      EXPECT_THAT(shown, IsSupersetOf({kZeroStride, kOperandFactors, kWrittenWeights})) << accelerator.name;
    }
  }
  for (const Probe& probe : Probes()) EXPECT_THAT(used, Contains(probe.name));
}

}  // namespace
}  // namespace carina::test
