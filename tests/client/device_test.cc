// What the command line says that a device needs, and the limits that are judged by it.

#include <fmt/format.h>

#include "core/formats/tflite/builder.h"
#include "proto/convert/compare.h"
#include "tests/client/command_line.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Device : public CommandLine {
 protected:
  v1::Report ReportOf(const std::string& arguments) const {
    return Parsed<v1::Report>(Out("carina compile --json " + arguments));
  }

  int StatusOf(const std::string& arguments) const { return Shell("carina " + arguments).status; }

  // The size that the error of a missed limit gives as the least.
  int64_t LeastSram(const std::string& arguments) const {
    const Outcome outcome = Shell("carina compile --json --sram-size 1KiB " + arguments);
    EXPECT_EQ(outcome.status, 3);
    return std::stoll(outcome.err.substr(outcome.err.find("at least ") + std::strlen("at least ")));
  }

  void WriteHybridModel() const {
    tflite::ModelBuilder b;
    const int x = b.Input({1, 4, 4, 3}), y = b.Conv(x, 4);
    for (const int tensor : {x, y}) {
      b[tensor].type = tflite::ElementType::kFloat32;
      b[tensor].quantization = {};
    }
    Write("hybrid.tflite", TextOf(b.Finish({y})));
  }
};

TEST_F(Device, TheReportTheHeaderAndInspectGiveOneArena) {
  for (const std::string target : {"-a u55-128", "--board nxp-imx93"}) {
    const v1::Report report = ReportOf("m.tflite -o npu.tflite --header net.h " + target);
    EXPECT_GT(report.runtime_arena_bytes(), std::max(report.arena_bytes(), report.sram_bytes()));
    EXPECT_THAT(Read("net.h"), HasSubstr(fmt::format("#define NET_ARENA_BYTES {}\n", report.runtime_arena_bytes())));
    EXPECT_THAT(Out("carina inspect npu.tflite"),
                HasSubstr(fmt::format("({} bytes) for TFLite Micro", report.runtime_arena_bytes())));
    EXPECT_EQ(report.artifact_bytes(), std::ssize(Read("npu.tflite")));
  }
}

TEST_F(Device, TheGatesCountEverythingInSramAndTheWholeFile) {
  const v1::Report shared = ReportOf("m.tflite"), only = ReportOf("m.tflite --memory-mode Sram_Only");
  const v1::Report dedicated = ReportOf("m.tflite -a u65-256");
  const std::tuple<std::string, int64_t> limits[] = {
      {"--max-sram", shared.runtime_arena_bytes()},
      {"--max-flash", shared.artifact_bytes()},
      {"--memory-mode Sram_Only --max-sram", only.runtime_arena_bytes() + only.artifact_bytes()},
      {"-a u65-256 --max-sram", dedicated.sram_bytes()}};
  for (const auto& [gate, bytes] : limits) {
    EXPECT_EQ(StatusOf(fmt::format("compile m.tflite {} {}", gate, bytes)), 0) << gate;
    EXPECT_EQ(StatusOf(fmt::format("compile m.tflite {} {}", gate, bytes - 1)), 3) << gate;
  }
}

TEST_F(Device, AnSramSizeLeavesRoomForTheRuntimeAndItsErrorGivesTheLeast) {
  for (const std::string model : {"m.tflite", "m.tflite --memory-mode Sram_Only", "m.tflite --cpu-operator SOFTMAX"}) {
    const int64_t least = LeastSram(model), most = ReportOf(model).total_sram_bytes();
    ASSERT_LT(least, most);
    for (const int64_t size : {least, (least + most) / 2, most - 1})
      EXPECT_LE(ReportOf(fmt::format("{} --sram-size {}", model, size)).total_sram_bytes(), size);
    EXPECT_EQ(StatusOf(fmt::format("sweep {} -a u55-256 --max-sram {}", model, least)), 0);
    EXPECT_EQ(StatusOf(fmt::format("compile --json {} --sram-size {}", model, least - 1)), 3);
    EXPECT_EQ(StatusOf(fmt::format("sweep {} -a u55-256 --max-sram {}", model, least - 1)), 3);
  }
}

TEST_F(Device, AModelMustFitItsBoard) {
  tflite::ModelBuilder wide, heavy;
  // Its one tensor fills the 2 MiB exactly, and leaves the runtime nothing.
  Write("wide.tflite", TextOf(wide.Finish({wide.Unary("TANH", wide.Input({1, 512, 256, 16}))})));
  Write("heavy.tflite", TextOf(heavy.Finish({heavy.FullyConnected(heavy.Input({1, 1200}), 1200)})));

  EXPECT_EQ(StatusOf("compile wide.tflite -o npu.tflite -a u55-128 --arena-cache-size 2MiB"), 0);
  EXPECT_EQ(StatusOf("compile wide.tflite --json --board arm-reference-u55"), 3);
  EXPECT_EQ(StatusOf("compile npu.tflite --json --board arm-reference-u55"), 3);
  EXPECT_THAT(Shell("carina compile wide.tflite --json --board arm-reference-u55 --advisory-budget").err,
              HasSubstr("warning: the model needs at least"));
  EXPECT_THAT(Shell("carina compile heavy.tflite --json --board openmv-he").err,
              HasSubstr("bytes of flash, and there are 1048576"));
}

TEST_F(Device, NoLatencyGateIsMetByLeavingOutWork) {
  WriteHybridModel();
  Write("loop.tosa", ReadFile(CasesDir() / "tosa/tosa_while_loop/model.tosa"));
  for (const std::string model : {"m.tflite --cpu-operator SOFTMAX", "loop.tosa -a u85-256"}) {
    EXPECT_EQ(StatusOf("compile " + model + " --max-latency 1s"), 3) << model;
    EXPECT_EQ(StatusOf("compile " + model + " --max-npu-latency 1s"), 0) << model;
    EXPECT_EQ(StatusOf("compile " + model + " --max-npu-latency 0.01us"), 3) << model;
  }
  EXPECT_EQ(StatusOf("compile hybrid.tflite --max-npu-latency 1s"), 3);
  EXPECT_THAT(Shell("carina sweep hybrid.tflite --max-flash 1MiB").out,
              AllOf(HasSubstr("nothing runs on the NPU"), HasSubstr("No target fits")));
}

TEST_F(Device, WhatTfliteMicroCannotRunIsNamed) {
  WriteHybridModel();
  const Outcome outcome = Shell("carina compile hybrid.tflite --json --quiet --max-sram 1MiB");

  EXPECT_THAT(Parsed<v1::Report>(outcome.out).missing_kernels(),
              ElementsAre("CONV_2D with float32 data and int8 weights"));
  EXPECT_THAT(outcome.err, HasSubstr("warning: TFLite Micro has no kernel for CONV_2D with float32 data"));
  EXPECT_EQ(outcome.status, 3);
}

TEST_F(Device, AReportWithoutTotalsIsComparedByWhatItHas) {
  const v1::Report now = ReportOf("m.tflite");
  v1::Report stored = now, grown = now;
  stored.clear_total_sram_bytes();
  stored.clear_artifact_bytes();
  grown.set_total_sram_bytes(2 * now.total_sram_bytes());

  EXPECT_FALSE(Compare(stored, now, 0).regressed());
  EXPECT_TRUE(Compare(now, grown, 0.5).regressed());
}

TEST_F(Device, AdviceIsOnlyWhatCanStillBeDone) {
  tflite::ModelBuilder b;
  Write("dense.tflite", TextOf(b.Finish({b.FullyConnected(b.Input({1, 512}), 256)})));
  const auto advice = [&](const std::string& arguments) {
    const v1::Report report = ReportOf(arguments);
    std::string text;
    for (const v1::Advice& item : report.advice()) text += item.message() + "\n";
    return text;
  };
  EXPECT_THAT(advice("dense.tflite"), AllOf(HasSubstr("faster memory"), Not(HasSubstr("more SRAM"))));
  EXPECT_THAT(advice("dense.tflite --memory-mode Sram_Only"), Not(HasSubstr("faster memory")));
  EXPECT_THAT(advice("m.tflite -a u55-32"), Not(HasSubstr("smaller NPU")));
  EXPECT_THAT(advice("m.tflite --optimise Size"), HasSubstr("with --optimise Performance, a budget of"));
  EXPECT_THAT(advice(fmt::format("m.tflite --sram-size {}", LeastSram("m.tflite"))), Not(HasSubstr("would save")));
}

}  // namespace
}  // namespace carina::test
