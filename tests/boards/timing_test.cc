// The time of a whole inference, from a compilation or from a compiled file's bytes.

#include <fmt/format.h>

#include "carina/v1/inspection.pb.h"
#include "carina/v1/verdicts.pb.h"
#include "core/formats/tflite/builder.h"
#include "tests/client/command_line.h"

namespace carina::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Timing : public CommandLine {
 protected:
  v1::Report ReportOf(const std::string& arguments) const {
    return Parsed<v1::Report>(Out("carina compile --json " + arguments));
  }

  std::map<std::string, v1::FigureChange> FiguresOf(const std::string& arguments) const {
    const auto comparison = Parsed<v1::Comparison>(Out("carina diff --json " + arguments));
    std::map<std::string, v1::FigureChange> figures;
    for (const v1::FigureChange& figure : comparison.figures()) figures[figure.name()] = figure;
    return figures;
  }

  // A convolution on the NPU between two conversions of floats, and then an operator that nobody knows.
  void WriteFloatModel(const std::string& name, int64_t height, bool ends_in_a_stranger = false) const {
    tflite::ModelBuilder b;
    const int input = b.Input({1, height, 32, 3}, ElementType::kFloat32);
    const int sums = b.Conv(b.Add("QUANTIZE", {input}, b.Like(ElementType::kInt8, b[input].shape)), 4);
    int output = b.Add("DEQUANTIZE", {sums}, b.Like(ElementType::kFloat32, b[sums].shape));
    if (ends_in_a_stranger) {
      output = b.Add("CUSTOM", {output}, b.Like(ElementType::kFloat32, {1}));
      b.subgraph().operators.back().custom_code = "Stranger";
    }
    Write(name, TextOf(b.Finish({output})));
  }
};

TEST_F(Timing, TheTotalIsTheNpusTimeAndEachCpuOperators) {
  WriteFloatModel("small.tflite", 12);
  WriteFloatModel("large.tflite", 48);
  const v1::Report small = ReportOf("small.tflite --board openmv-hp");
  ASSERT_EQ(small.cpu_operators_size(), 2);
  EXPECT_EQ(small.time().untimed_operators(), 0);
  EXPECT_DOUBLE_EQ(small.time().cpu_seconds(),
                   small.cpu_operators(0).cpu_seconds() + small.cpu_operators(1).cpu_seconds());
  EXPECT_DOUBLE_EQ(small.time().total_seconds(), small.latency_seconds() + small.time().cpu_seconds());
  // The real kernel takes 16,359 instructions for these 1152 floats, and an M55 takes 1.3 cycles for each.
  EXPECT_NEAR(small.cpu_operators(0).cpu_seconds() * 400e6 / 1.3, 16'359, 160);
  EXPECT_NEAR(ReportOf("large.tflite --board openmv-hp").time().cpu_seconds() / small.time().cpu_seconds(), 4, 0.2);
  EXPECT_NEAR(ReportOf("small.tflite --board openmv-he").time().cpu_seconds() / small.time().cpu_seconds(), 2.5, 1e-9);
  EXPECT_THAT(Out("carina compile small.tflite --layers --board openmv-hp"),
              AllOf(HasSubstr("in all"), HasSubstr("on the cortex-m55 at 400 MHz"), Not(HasSubstr("at least")),
                    Not(HasSubstr("?"))));
}

TEST_F(Timing, WithoutABasisItSaysAtLeastAndMeetsNoGate) {
  WriteFloatModel("known.tflite", 32);
  WriteFloatModel("stranger.tflite", 32, true);
  const std::pair<std::string, int> cases[] = {
      {"stranger.tflite --board openmv-hp", 1}, {"known.tflite --board nxp-imx93", 2}, {"known.tflite", 2}};
  for (const auto& [arguments, untimed] : cases) {
    const v1::Report report = ReportOf(arguments);
    EXPECT_EQ(report.time().untimed_operators(), untimed) << arguments;
    EXPECT_FALSE(report.cpu_operators().rbegin()->has_cpu_seconds()) << arguments;
    const Outcome gated = Shell("carina compile --max-latency 1s " + arguments);
    EXPECT_EQ(gated.status, 3) << arguments;
    EXPECT_THAT(gated.out, HasSubstr("Latency  at least ")) << arguments;
  }
  EXPECT_THAT(Out("carina sweep stranger.tflite --board openmv-hp"), HasSubstr("at least "));
}

TEST_F(Timing, TheLatencyGateJudgesTheTotal) {
  WriteFloatModel("known.tflite", 32);
  const double total = ReportOf("known.tflite --board openmv-hp").time().total_seconds();
  const auto status = [&](double share) {
    return Shell(fmt::format("carina compile known.tflite --board openmv-hp --max-latency {:.9f}s", share * total))
        .status;
  };
  EXPECT_EQ(status(1.01), 0);
  EXPECT_EQ(status(0.99), 3);
}

TEST_F(Timing, InspectGivesACompilationsFiguresFromTheBytes) {
  for (const std::string file : {"npu.tflite", "npu.npz"}) {
    for (const char* target : {"--board himax-we2", "-a u65-512", "-a u85-256 --memory-mode Sram_Only"}) {
      const v1::Report report = ReportOf(fmt::format("m.tflite -o {} {}", file, target));
      EXPECT_THAT(Out(fmt::format("carina inspect {} --report r.json {}", file, target)), HasSubstr(" cycles, "));
      EXPECT_EQ(Parsed<v1::Inspection>(Read("r.json")).cycles(), report.cycles()) << target;
    }
  }
  WriteFloatModel("edges.tflite", 32);
  const v1::Report report = ReportOf("edges.tflite -o npu.tflite --board himax-we2");
  const auto inspection = Parsed<v1::Inspection>(Out("carina inspect npu.tflite --json --board himax-we2"));
  EXPECT_DOUBLE_EQ(inspection.time().total_seconds(), report.time().total_seconds());
}

TEST_F(Timing, InspectTakesTheNpuAndTheKindOfModeFromTheFile) {
  for (const char* target :
       {"-a u55-32", "-a u65-256", "-a u65-256 --memory-mode Shared_Sram", "-a u85-512 --arena-cache-size 0"}) {
    const v1::Report report = ReportOf(fmt::format("m.tflite -o npu.tflite {}", target));
    EXPECT_EQ(Parsed<v1::Inspection>(Out("carina inspect npu.tflite --json")).cycles(), report.cycles()) << target;
  }
  EXPECT_THAT(Shell("carina inspect npu.tflite -a u55-32").err, HasSubstr("compiled for an ethos-u85-512"));
  EXPECT_FALSE(Parsed<v1::Inspection>(Out("carina inspect m.tflite --json")).has_cycles());
}

TEST_F(Timing, DiffTakesCompiledFilesAndShowsWhatTheCpuCosts) {
  const std::string board = " --board himax-we2";
  const v1::Report before = ReportOf("m.tflite -o before.tflite --cpu-operator DEPTHWISE_CONV_2D" + board);
  const v1::Report after = ReportOf("m.tflite -o after.tflite --report after.json" + board);
  for (const char* other : {"after.tflite", "after.json", "m.tflite"}) {
    const std::map<std::string, v1::FigureChange> figures = FiguresOf(fmt::format("before.tflite {}{}", other, board));
    const auto expect = [&](const char* name, double old_value, double new_value) {
      EXPECT_DOUBLE_EQ(figures.at(name).before(), old_value) << name << " against " << other;
      EXPECT_DOUBLE_EQ(figures.at(name).after(), new_value) << name << " against " << other;
    };
    const auto expect_count = [&](const char* name, auto figure) {
      expect(name, static_cast<double>((before.*figure)()), static_cast<double>((after.*figure)()));
    };
    expect_count("cycles", &v1::Report::cycles);
    expect_count("sram_bytes", &v1::Report::sram_bytes);
    expect_count("total_sram_bytes", &v1::Report::total_sram_bytes);
    expect_count("artifact_bytes", &v1::Report::artifact_bytes);
    expect_count("cpu_operators", &v1::Report::cpu_operators_size);
    expect("total_seconds", before.time().total_seconds(), after.time().total_seconds());
  }
  EXPECT_EQ(Shell("carina diff after.tflite before.tflite --threshold 2%" + board).status, 3);
}

TEST_F(Timing, DiffCompilesAModelForTheOtherFilesNpu) {
  Out("carina compile m.tflite -o npu.tflite -a u65-512 --memory-mode Shared_Sram");
  const v1::FigureChange cycles = FiguresOf("m.tflite npu.tflite").at("cycles");
  EXPECT_EQ(cycles.before(), cycles.after());
}

TEST_F(Timing, DiffTimesAFileInTheSystemOfTheReportBesideIt) {
  Out("carina compile m.tflite -o npu.tflite --report npu.json --board himax-we2");
  const v1::FigureChange latency = FiguresOf("npu.tflite npu.json").at("latency_seconds");
  EXPECT_EQ(latency.before(), latency.after());
}

TEST_F(Timing, DiffWarnsOfAFileThatDoesNotFitTheBoard) {
  Out("carina compile m.tflite -o npu.tflite --board himax-we2");
  EXPECT_THAT(Shell("carina diff npu.tflite npu.tflite --board himax-we2 --sram-size 1KiB").err,
              HasSubstr("npu.tflite will not run on himax-we2: it needs"));
}

}  // namespace
}  // namespace carina::test
