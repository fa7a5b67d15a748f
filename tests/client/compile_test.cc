#include "carina/v1/report.pb.h"
#include "core/formats/tflite/builder.h"
#include "tests/client/command_line.h"
#include "tests/programs/servers.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

using CompileVerb = CommandLine;

TEST_F(CompileVerb, WritesTheSameFilesInProcessAndThroughAServer) {
  const ServerProcess server;
  Write("board.ini", "[System_Config.Mine]\r\ninherit = Ethos_U55_Deep_Embedded\r\ncore_clock: 100 MHz ; slow\r\n");
  const std::string compile = "carina compile m.tflite --config board.ini --optimize size ";
  const Outcome local = Shell(compile + "-o out/a.tflite --report a.json --threads 1 --passes");
  Out("CARINA_SERVER=" + server.address() + " " + compile + "-o b.tflite");

  const auto report = Parsed<v1::Report>(Read("a.json"));
  EXPECT_EQ(report.target().core_clock_hz(), 100e6);
  EXPECT_THAT(local.out, AllOf(HasSubstr("Latency"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(local.err, HasSubstr(report.passes(0).name()));
  EXPECT_THAT(Shell(compile + "-o c.tflite").err, Not(HasSubstr(" ms")));
  EXPECT_TRUE(Read("out/a.tflite") == Read("b.tflite"));
  EXPECT_EQ(server.Metric("carina_compilations_total"), 1);
}

TEST_F(CompileVerb, ABoardsFileAndCOutputGoThroughAServerAndItsCache) {
  const ServerProcess server;
  Write("mine.ini", "[Board.mine]\ninherit = himax-we2\ncpu_clock = 100 MHz\n");
  const std::string compile = "carina compile m.tflite --board mine.ini --json ",
                    remote = " --server " + server.address();
  Out(compile + "-o here/net.c");
  for (const bool is_repeat : {false, true}) {
    const auto report = Parsed<v1::Report>(Out(compile + "-o there/net.c" + remote));
    EXPECT_EQ(report.cache_hit(), is_repeat);
    EXPECT_EQ(report.target().cpu_clock_hz(), 100e6);
    EXPECT_TRUE(Read("here/net.c") == Read("there/net.c") && Read("here/net.h") == Read("there/net.h"));
  }
  // Another core must not be served the first one's time.
  const auto cpu_seconds = [&](const char* board) {
    return Parsed<v1::Report>(Out(compile + "--cpu-operator SOFTMAX --board " + board + remote)).time().cpu_seconds();
  };
  EXPECT_NEAR(cpu_seconds("mine.ini") / cpu_seconds("himax-we2"), 4, 1e-9);
}

TEST_F(CompileVerb, EachFaultHasItsStatusAndLeavesNoArtifact) {
  Write("bad.tflite", Read("m.tflite").substr(0, 5000));
  const std::vector<std::tuple<std::string, int, std::string>> cases = {
      {"absent.tflite", 1, "absent.tflite: No such file"},
      {"bad.tflite", 1, "error: "},
      {"m.tflite --memory-mode Sram_Onyl", 1, "did you mean 'Sram_Only'?"},
      {"m.tflite --report m.tflite/report.json", 1, "cannot write"},
      {"m.tflite --optimse Size", 2, "did you mean --optimise?"},
      {"m.tflite -a u55-129", 2, "did you mean 'ethos-u55-128'?"},
      {"m.tflite --max-latency 5", 2, "5ms"},
      {"m.tflite --report ./m.tflite", 2, "overwrite"},
      {"", 2, "MODEL"},
      {"m.tflite --arena-cache-size 1KiB", 3, "error: "},
      {"m.tflite --max-latency 1us --header m.h", 3, "--max-latency allows 1.00 us"},
      {"m.tflite --max-flash 1KiB", 3, "--max-flash allows 1,024 bytes"},
      {"m.tflite --max-cpu-ops 0 --cpu-operator SOFTMAX", 3, "CPU operators: 1"},
      {"m.tflite --server unix:absent.socket", 4, "unavailable"},
  };
  for (const auto& [arguments, status, words] : cases) {
    const Outcome outcome = Shell("carina compile -o out.tflite " + arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(words));
    EXPECT_EQ(Out("ls -A"), "bad.tflite\nm.tflite\n") << arguments;
  }
}

TEST_F(CompileVerb, TheHeaderCompilesAsCAndCppAndHoldsTheModelAndASelfTest) {
  tflite::ModelBuilder builder;
  const int input = builder.Input({1, 4, 4, 3});
  builder[input].name = "*/ #error \"\n\\";
  Write("odd.tflite", TextOf(builder.Finish({builder.Unary("TANH", builder.Conv(input, 5))})));
  Write("in.bin", std::string(48, '7'));
  Out("carina compile odd.tflite -o npu.tflite --header '2 odd--name.h' --cpu-operator TANH --test-input in.bin");
  Out("carina run odd.tflite --input in.bin --output expected.bin");
  Write("main.c", R"(#include <stdio.h>
#include "2 odd--name.h"
#ifdef __cplusplus
struct Resolver { int n = 0; void AddEthosU() { ++n; } void AddTanh() { ++n; } };
#endif
int main(void) {
#ifdef __cplusplus
  Resolver resolver;
  MODEL_2_ODD_NAME_ADD_OPERATORS(resolver);
  if (resolver.n != MODEL_2_ODD_NAME_OPERATOR_COUNT) return 1;
#endif
  fwrite(model_2_odd_name_model, 1, MODEL_2_ODD_NAME_MODEL_BYTES, stdout);
  fwrite(model_2_odd_name_test_output0, 1, MODEL_2_ODD_NAME_OUTPUT0_BYTES, stdout);
  return (uintptr_t)model_2_odd_name_model % 16 != 0 || MODEL_2_ODD_NAME_INPUT0_SCALE <= 0;
}
)");
  for (const std::string compiler : {"cc -std=c99", "c++ -x c++ -std=c++17"}) {
    EXPECT_TRUE(Out(compiler + " -Wall -Wextra -pedantic -Werror main.c && ./a.out") ==
                Read("npu.tflite") + Read("expected.bin"));
  }
}

TEST_F(CompileVerb, TheShellCompletesVerbsOptionsAndNames) {
  const auto complete = [&](const std::string& words) {
    return Out("source <(carina completion bash); COMP_WORDS=(carina " + words +
               "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _carina; echo ${COMPREPLY[*]}");
  };
  EXPECT_EQ(complete("sw"), "sweep\n");
  EXPECT_EQ(complete("compile m.tflite --max-l"), "--max-latency\n");
  EXPECT_EQ(complete("compile --board openmv"), "openmv-he openmv-hp\n");
}

TEST_F(CompileVerb, AnErrorKeepsItsLinesOfCodeButANameCannotStartALine) {
  Write("float.onnx", ReadFile(CasesDir() / "onnx" / "bad" / "never_quantised.onnx"));
  EXPECT_THAT(
      Shell("carina compile float.onnx -o a.tflite").err,
      AllOf(HasSubstr("Quantise it:\n    from onnxruntime"), HasSubstr("\n    quantize_static("), Not(HasSubstr("?"))));
  EXPECT_THAT(Shell("carina compile 'a\nerror: b' -o a.tflite").err, HasSubstr("a?error: b"));
}

TEST_F(CompileVerb, TheBuiltInSectionsCanBeSavedAndUsed) {
  Out("carina targets --ini > all.ini && carina compile m.tflite -o a.tflite --board openmv-hp --config all.ini");
  Out("carina compile m.tflite -o b.tflite --board openmv-hp");
  EXPECT_TRUE(Read("a.tflite") == Read("b.tflite"));
}

TEST_F(CompileVerb, EveryCommandOfTheGuideWorks) {
  const std::string guide = ReadFile(SourceDir() / "docs/guide.md");
  std::string script = "set -e\n";
  for (size_t start = 0; (start = guide.find("```sh\n", start)) != std::string::npos;) {
    start += std::strlen("```sh\n");
    script += guide.substr(start, guide.find("```", start) - start);
  }
  EXPECT_THAT(Out(script), AllOf(HasSubstr("Smallest that fits"), HasSubstr("0 failed")));
}

TEST_F(CompileVerb, EveryCommandOfTheReleasedGuideStillWorks) {
  EXPECT_THAT(Out(ReadFile(SourceDir() / "tests/client/released_guide.sh")),
              AllOf(HasSubstr("Smallest that fits"), HasSubstr("2 passed, 0 failed")));
  for (const char* name : {"model_npu.tflite", "out/hp.tflite", "out/he.tflite", "results.xml", "comment.md"}) {
    EXPECT_NE(Read(name), "") << name;
  }
  EXPECT_THAT(Read("network.h"), AllOf(HasSubstr("NETWORK_ARENA_BYTES"), HasSubstr("NETWORK_OPERATOR_COUNT"),
                                       HasSubstr("NETWORK_ADD_OPERATORS"), HasSubstr("NETWORK_INPUT0_BYTES"),
                                       HasSubstr("NETWORK_OUTPUT0_BYTES"), HasSubstr("network_model"),
                                       HasSubstr("network_test_input0"), HasSubstr("network_test_output0")));
}

TEST_F(CompileVerb, AnAlreadyCompiledModelPassesNoGate) {
  Out("carina compile m.tflite -o npu.tflite && carina compile npu.tflite -o again.tflite && cmp npu.tflite "
      "again.tflite");
  for (const std::string command : {"compile npu.tflite --max-latency 1us", "compile npu.tflite --header npu.h",
                                    "compile npu.tflite -o a.tflite --arena-cache-size 16",
                                    "compile npu.tflite -o net.c", "sweep npu.tflite -a u55-256"}) {
    const Outcome outcome = Shell("carina " + command);
    EXPECT_EQ(outcome.status, 1) << command;
    EXPECT_THAT(outcome.err, HasSubstr("lacks the figures")) << command;
  }
}

TEST_F(CompileVerb, ACommentInAnotherEncodingSparesTheNextLine) {
  Write("slow.ini", "[System_Config.Slow]\ninherit=Ethos_U55_High_End_Embedded\n; r\xE9gl\xE9\ncore_clock=100e6\n");
  EXPECT_EQ(Parsed<v1::Report>(Out("carina compile m.tflite --config slow.ini --json")).target().core_clock_hz(),
            100e6);
}

TEST_F(CompileVerb, AnOperatorTypeMayBeSpeltLooselyButMustExist) {
  EXPECT_EQ(Parsed<v1::Report>(Out("carina compile m.tflite --cpu-operator softmax --json")).cpu_operators_size(), 1);
  EXPECT_THAT(Shell("carina compile m.tflite --cpu-operator SOFTMUX --json").err, HasSubstr("did you mean 'SOFTMAX'?"));
}

TEST_F(CompileVerb, NoOutputReplacesAnInputAndNoneIsLostSilently) {
  Out("carina targets --ini > all.ini");
  EXPECT_THAT(Shell("carina compile m.tflite --config all.ini --report all.ini").err, HasSubstr("would overwrite"));
  EXPECT_EQ(Shell("carina compile m.tflite -o /dev/null --report /dev/null").status, 0);
  EXPECT_EQ(Shell("carina example -o e.tflite && carina inspect e.tflite > /dev/full").status, 1);
}

TEST_F(CompileVerb, AnUnclearTlsSwitchIsRefused) {
  EXPECT_THAT(Shell("CARINA_TLS=off carina compile m.tflite --json --server 127.0.0.1:0").err,
              HasSubstr("CARINA_TLS is 'off'"));
}

}  // namespace
}  // namespace carina::test
