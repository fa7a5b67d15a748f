#include <fmt/format.h>

#include "client/display/table.h"
#include "proto/convert/compare.h"
#include "proto/convert/report.h"
#include "proto/convert/status.h"
#include "tests/client/command_line.h"
#include "tests/programs/servers.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

using Verdicts = CommandLine;

TEST_F(Verdicts, ASweepFindsTheSmallestNpuThatFits) {
  const auto all = Parsed<v1::Sweep>(Out("carina sweep m.tflite -a u55 --json"));
  ASSERT_EQ(all.results_size(), 4);
  const std::string limit = fmt::format("{}s", all.results(1).job().latency_seconds());

  EXPECT_THAT(Out("carina sweep m.tflite -a u55 --max-latency " + limit),
              HasSubstr("Smallest that fits: ethos-u55-64"));
  EXPECT_EQ(Shell("carina sweep m.tflite -a u55-32 --max-latency " + limit).status, 3);
  EXPECT_EQ(Shell("echo junk > bad.tflite; carina sweep bad.tflite").status, 1);
}

TEST_F(Verdicts, ASweepOfBudgetsIsTheSameThroughAServer) {
  const ServerProcess server;
  const std::string sweep = "carina sweep m.tflite --board openmv-he --arena-cache-size 1KiB,1MiB --csv";
  const std::string csv = Out(sweep);

  EXPECT_THAT(csv, AllOf(HasSubstr("Shared_Sram,1024,,,,,,false,"), HasSubstr(",0,true,,")));
  EXPECT_EQ(Out(sweep + " --server " + server.address()), csv);
  EXPECT_EQ(Shell("carina sweep m.tflite --arena-cache-size 262,144").status, 2);
}

TEST_F(Verdicts, OneBadModelFailsItsOwnEntryOfABatch) {
  Write("ci/<a> b.tflite", "junk");
  Write("ci/models.txt",
        "\uFEFF# Models\r\n\r\n"
        "../m.tflite  -o out/good.tflite --max-latency 1s  # overrides the default\r\n"
        "\"<a> b.tflite\" -o out/bad.tflite\r\n"
        "\t../m.tflite -o out/slow.tflite -a u55-32");
  EXPECT_EQ(Shell("carina batch ci/models.txt --max-latency 1us --junit junit.xml --summary summary.json").status, 1);

  const auto batch = Parsed<v1::Batch>(Read("summary.json"));
  EXPECT_EQ(std::pair(batch.passed(), batch.failed()), std::pair(1, 2));
  EXPECT_EQ(Out("ls ci/out"), "good.tflite\n");
  EXPECT_THAT(Read("junit.xml"), AllOf(HasSubstr(R"(tests="3" failures="1" errors="1")"), HasSubstr("&lt;a&gt; b")));
}

TEST_F(Verdicts, NamesStayTextInATerminalAndInXml) {
  const std::string name = "é\u009B2J\uFFFF\u202E.tflite";
  Write(name, "junk");
  Write("models.txt", name + " -o out.tflite");
  const auto outcome = Shell("carina batch models.txt --junit junit.xml");
  for (const std::string& text : {outcome.out + outcome.err, Read("junit.xml")}) {
    EXPECT_THAT(text, HasSubstr("é?2J??.tflite"));
    EXPECT_THAT(text, testing::Not(HasSubstr("\u009B")));
  }
}

TEST_F(Verdicts, TheCodeInAnErrorStandsBelowTheTableAndInTheBodyOfTheXml) {
  Write("float.onnx", ReadFile(CasesDir() / "onnx" / "bad" / "never_quantised.onnx"));
  Write("models.txt", "float.onnx -o a.tflite\nm.tflite -o b.tflite");
  const std::string text = Shell("carina batch models.txt --junit junit.xml").out;

  EXPECT_THAT(text, HasSubstr("Quantise it:\nm.tflite -o b.tflite"));
  EXPECT_THAT(Read("junit.xml"), HasSubstr(R"(Quantise it:">)"));
  for (const std::string& whole : {text, Read("junit.xml")})
    EXPECT_THAT(whole, HasSubstr("Quantise it:\n    from onnxruntime"));
}

TEST_F(Verdicts, AFaultyManifestIsNamedBeforeAnythingIsCompiled) {
  Write("slip.txt", "m.tflite -o a.tflite\nm.tflite --bord openmv-hp\n");
  Write("twice.txt", "m.tflite -o a.tflite\nm.tflite -o ./a.tflite\n");

  EXPECT_THAT(Shell("carina batch slip.txt").err,
              HasSubstr("slip.txt:2: unknown option --bord; did you mean --board?"));
  EXPECT_THAT(Shell("carina batch twice.txt").err, HasSubstr("overwrite"));
  EXPECT_FALSE(std::filesystem::exists(folder / "a.tflite"));
}

TEST_F(Verdicts, AManifestsQuotesAndBytesAreNeverMisread) {
  Write("quoted.txt", "m.tflite -o \"#Bob's\".tflite\nm.tflite -o \"Bob's slow.tflite\" --max-latency 1us\n");
  Write("open.txt", "m.tflite -o Bob's.tflite --max-latency 1us\n");
  Write("latin.txt", "# Mod\xE8les\nm.tflite -o mod\xE8le.tflite\n");

  EXPECT_EQ(Shell("carina batch quoted.txt").status, 3);
  EXPECT_EQ(Out("ls *Bob*"), "#Bob's.tflite\n");
  EXPECT_THAT(Shell("carina batch open.txt").err, HasSubstr("open.txt:1: the quote ' is not closed"));
  EXPECT_THAT(Shell("carina batch latin.txt").err, AllOf(HasSubstr("latin.txt:2: "), HasSubstr("is not UTF-8")));
}

TEST_F(Verdicts, ABatchPassesOnTheCompilersWarnings) {
  Write("models.txt", "m.tflite --arena-cache-size 1K --advisory-budget\n");
  const Outcome outcome = Shell("carina batch models.txt --json");

  EXPECT_THAT(outcome.err, HasSubstr("m.tflite: the model needs at least"));
  EXPECT_EQ(Parsed<v1::Batch>(outcome.out).results(0).warnings_size(), 1);
}

TEST_F(Verdicts, ASweepMayBeLongerThanOneCallAndBlamesItsConfiguration) {
  const ServerProcess server;
  const std::string budgets =
      fmt::format("{}2MiB", fmt::join(std::vector<std::string>(kMaxEstimateTargets, "1MiB,"), ""));
  const auto sweep = Parsed<v1::Sweep>(
      Out("carina sweep m.tflite -a u55-128 --json --arena-cache-size " + budgets + " --server " + server.address()));

  EXPECT_EQ(sweep.results(kMaxEstimateTargets).name(), "ethos-u55-128 in 2.00 MiB");
  EXPECT_EQ(Shell("carina sweep m.tflite -a u55-128,u55-64 --arena-cache-size 8G").status, 1);
}

TEST_F(Verdicts, ADiffFailsOnlyPastItsThreshold) {
  Out("carina compile m.tflite --report fast.json");
  const Outcome slower = Shell("carina diff fast.json m.tflite -a u55-32 --threshold 2% --markdown");

  EXPECT_EQ(slower.status, 3);
  EXPECT_THAT(slower.out, AllOf(HasSubstr("| regression |"), HasSubstr("| CONV\\_2D |")));
  EXPECT_EQ(Shell("carina diff fast.json m.tflite -a u55-32 --threshold 10000%").status, 0);
  EXPECT_THAT(Out("iconv -t UTF-16 fast.json > saved.json; carina diff saved.json m.tflite --threshold 0"),
              HasSubstr("No layer changed"));
}

v1::Report ReportOfLayers(const std::vector<std::pair<std::string, int>>& names_and_depths) {
  v1::Report report;
  for (const auto& [name, depth] : names_and_depths) {
    v1::Layer& layer = *report.add_layers();
    layer.set_name(name);
    layer.add_output_shape(depth);
  }
  return report;
}

TEST(Compare, MatchesLayersByStructureWhereNamesHaveShifted) {
  const v1::Comparison comparison =
      Compare(ReportOfLayers({{"conv_0", 8}, {"conv_1", 16}, {"head", 10}, {"gone", 2}}),
              ReportOfLayers({{"conv_0", 4}, {"conv_1", 8}, {"conv_2", 16}, {"head", 12}}), {});
  std::vector<std::pair<int, int>> matches;
  for (const v1::LayerChange& layer : comparison.layers()) matches.emplace_back(layer.before(), layer.after());

  EXPECT_EQ(matches, (std::vector<std::pair<int, int>>{{-1, 0}, {0, 1}, {1, 2}, {2, 3}, {3, -1}}));
}

}  // namespace
}  // namespace carina::test
