// `carina compile -o model.c`, built for a Cortex-M55 and run on the stand-in.

#include "carina/v1/report.pb.h"
#include "core/check/verify/verifier.h"
#include "core/config/config.h"
#include "core/formats/firmware/c_text.h"
#include "core/formats/tflite/builder.h"
#include "tests/boards/firmware.h"
#include "tests/boards/stand_in.h"

namespace carina::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// {0} is the name, {1} the name in capitals, {2} the header, {3} and {4} the copies in and out.
constexpr std::string_view kApplication = R"(#include <string.h>
#include "{2}"
static uint8_t memory[{1}_ARENA_BYTES + 32] __attribute__((aligned({1}_ARENA_ALIGNMENT)));
static struct {0}_instance instance;
int start(int offset, int missing_bytes) {{
  memset(memory, 0x5A, sizeof memory);
  return {0}_setup(&instance, memory + offset, (size_t)({1}_ARENA_BYTES - missing_bytes));
}}
int run(void) {{ return {0}_run(&instance); }}
int infer(const uint8_t *const *inputs, uint8_t *const *outputs) {{
  int status;
{3}  status = run();
{4}  return status;
}}
)";

class COutput : public Firmware {
 protected:
  // Compiles the folder's file `model` to `stem`.c, and loads it with an application.
  void Make(const std::string& model, const std::string& board, const std::string& stem = "net") {
    Out(fmt::format("carina compile {} -o '{}.c' --board {}", model, stem, board));
    model_ = ReadBytes(folder / model);
    source_.emplace(model_);
    const std::string macro = MacroFrom(stem);
    std::string in, out;
    for (size_t k = 0; k < source_->module().entry().inputs.size(); ++k)
      in += fmt::format("  memcpy(instance.input{0}, inputs[{0}], {1}_INPUT{0}_BYTES);\n", k, macro);
    for (size_t k = 0; k < source_->module().entry().outputs.size(); ++k)
      out += fmt::format("  memcpy(outputs[{0}], instance.output{0}, {1}_OUTPUT{0}_BYTES);\n", k, macro);
    Write("app.c", fmt::format(kApplication, IdentifierFrom(stem), macro, stem + ".h", in, out));
    const std::string sources = fmt::format("app.c './{}.c'", stem);
    BuildForCortexM55(sources);
    Load(sources);
  }

  // Starts afresh, and compares successive inferences with the source model's.
  void ExpectTheSourcesOutputs(int count) const {
    ASSERT_EQ(Call("start", 0, 0), 0);
    for (const verify::Inference& expected : verify::RunSourceOnSeededInputs(*source_, 7, count)) {
      std::vector<const uint8_t*> inputs;
      inputs.reserve(expected.inputs.size());
      for (const Bytes& input : expected.inputs) inputs.push_back(input.data());
      std::vector<Bytes> outputs;
      std::vector<uint8_t*> places;
      places.reserve(expected.outputs.size());
      for (const Bytes& output : expected.outputs) places.push_back(outputs.emplace_back(output.size()).data());
      ASSERT_EQ(Call("infer", inputs.data(), places.data()), 0);
      ASSERT_EQ(outputs, expected.outputs);
    }
  }

  static Target TargetOfBoard(const std::string& board) { return ResolveTarget({.board = board}).target; }

  void CopyCase(const std::string& path, const std::string& name) const { Write(name, ReadFile(CasesDir() / path)); }

 private:
  Bytes model_;
  std::optional<Source> source_;
};

TEST_F(COutput, GivesTheSourcesOutputsOnEachFamily) {
  for (const char* board : {"himax-we2", "nxp-imx93", "corstone-320", "alif-ensemble-u85"}) {
    const StandIn npu(TargetOfBoard(board), 384 << 10);
    Make("m.tflite", board);
    ExpectTheSourcesOutputs(1);
    EXPECT_THAT(npu.complaints, IsEmpty()) << board;
    EXPECT_EQ(npu.reservations, 0) << board;
  }
}

TEST_F(COutput, CarriesStateAndStartsItAfresh) {
  const StandIn npu(TargetOfBoard("corstone-300"));
  // Variable tensors, and then resource variables with initial values.
  for (const char* name : {"lstm_int8_stacked", "variable_int8_streaming_conv", "variable_int8_read_after_write"}) {
    CopyCase(fmt::format("ops/{}/model.tflite", name), "state.tflite");
    Make("state.tflite", "corstone-300");
    EXPECT_THAT(Read("net.h"), ::testing::ContainsRegex("NET_STATE_BYTES [1-9]")) << name;
    ExpectTheSourcesOutputs(6);
    ExpectTheSourcesOutputs(2);
  }
}

TEST_F(COutput, TakesSeveralEdgesAndHostileNames) {
  tflite::ModelBuilder b;
  const int left = b.Input({1, 3, 5, 7}), right = b.Input({1, 3, 5, 7}, ElementType::kInt16);
  b.Input({2});  // Nothing reads it.
  const int first = b.Conv(left, 4), second = b.Unary("ABS", right);
  b[left].name = "*/ #error out of the comment \\";
  b[first].name = "\"\n?\?/";
  Write("edges.tflite", TextOf(b.Finish({first, second, left})));
  const StandIn npu(TargetOfBoard("corstone-300"));
  for (const char* stem : {"3 é-net%s", "int", "ethosu", "npu"}) {
    Make("edges.tflite", "corstone-300", stem);
    ExpectTheSourcesOutputs(2);
  }
  EXPECT_THAT(Read("int.h"), AllOf(HasSubstr("  int16_t *input1;"), HasSubstr("  const int8_t *output2;")));
  EXPECT_THAT(Shell("carina compile m.tflite -o 'a\"b.c'").err, HasSubstr("cannot #include"));
}

TEST_F(COutput, TakesTosaWithALoop) {
  const StandIn npu(TargetOfBoard("alif-ensemble-u85"));
  CopyCase("tosa/tosa_torch_two_heads/model.tosa", "heads.tosa");
  Make("heads.tosa", "alif-ensemble-u85");
  ExpectTheSourcesOutputs(2);
  CopyCase("tosa/tosa_while_loop/model.tosa", "loop.tosa");
  Make("loop.tosa", "alif-ensemble-u85");
  ExpectTheSourcesOutputs(2);
}

TEST_F(COutput, RefusesABadArenaAndADriverWithoutFastMemory) {
  StandIn npu(TargetOfBoard("nxp-imx93"), 96 << 10);
  Make("m.tflite", "nxp-imx93");
  EXPECT_NE(Call("start", 16, 0), 0);
  EXPECT_NE(Call("start", 0, 1), 0);
  EXPECT_NE(Call("run"), 0);
  npu.driver.fast_memory_size = 0;
  EXPECT_EQ(Call("start", 0, 0), 0);
  EXPECT_NE(Call("run"), 0);
  EXPECT_THAT(npu.complaints, IsEmpty()) << "the driver must not be called";
  EXPECT_EQ(npu.runs + npu.reservations, 0);
}

TEST_F(COutput, CountsNoInterpreterInItsSram) {
  const auto with = Parsed<v1::Report>(Out("carina compile m.tflite --json"));
  const auto without = Parsed<v1::Report>(Out("carina compile m.tflite --json -o net.c"));
  EXPECT_LT(without.total_sram_bytes(), with.total_sram_bytes());
  EXPECT_THAT(Read("net.h"), HasSubstr(fmt::format("NET_ARENA_BYTES {}\n", without.total_sram_bytes())));
}

TEST_F(COutput, PutsItsHeaderWhereToldWithTestVectorsForCppToo) {
  Write("image.bin", std::string(size_t{96} * 96 * 3, 'x'));
  Out("carina compile m.tflite -o src/net.c --header include/vision.h --test-input image.bin");
  EXPECT_THAT(Read("include/vision.h"), HasSubstr("vision_test_output0[]"));
  BuildForCortexM55("-Iinclude src/net.c");
  Out("g++ -Wall -Werror -fsyntax-only -x c++ include/vision.h");
}

TEST_F(COutput, IsRefusedWithTheReasonAndWritesNothing) {
  const Outcome cpu = Shell("carina compile m.tflite -o net.c --cpu-operator SOFTMAX");
  EXPECT_EQ(cpu.status, 1);
  EXPECT_THAT(cpu.err, AllOf(HasSubstr("wholly on the NPU"), HasSubstr("SOFTMAX stays on the CPU")));
  EXPECT_THAT(Shell("carina compile m.tflite -o net.c --cop-format COP2").err, HasSubstr("takes COP1 alone"));
  EXPECT_EQ(Shell("carina compile m.tflite -o net.c --max-flash 1KiB").status, 3);
  EXPECT_EQ(Shell("carina compile m.tflite -o net.c --report net.h").status, 2);
  EXPECT_EQ(Out("ls"), "m.tflite\n");
}

}  // namespace
}  // namespace carina::test
