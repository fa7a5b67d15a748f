// `carina run`, `verify` and `inspect`, as a user meets them.

#include <gmock/gmock.h>

#include "core/check/verify/tensor_files.h"
#include "core/check/verify/verifier.h"
#include "core/formats/tflite/builder.h"
#include "core/formats/tflite/file.h"
#include "core/hardware/isa/codes.h"
#include "os/files.h"
#include "tests/programs/process.h"
#include "tests/support/files.h"

namespace carina {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class Verbs : public testing::Test {
 protected:
  Verbs() {
    WriteModel("model.tflite", 0);
    const Bytes model = test::ReadBytes(folder_ / "model.tflite");
    const Source source(model);
    const Module::Function& graph = source.module().entry();
    const verify::Inference inference = verify::RunSourceOnSeededInputs(source, 5, 1)[0];
    WriteFile(folder_ / "in.bin", TextOf(inference.inputs[0]));
    WriteFile(folder_ / "in.npy", TextOf(verify::ToNpy(inference.inputs[0], graph.tensors[graph.inputs[0]])));
    WriteFile(folder_ / "expected.bin", TextOf(inference.outputs[0]));
    WriteFile(folder_ / "expected.npy", TextOf(verify::ToNpy(inference.outputs[0], graph.tensors[graph.outputs[0]])));
    Succeeds("carina compile model.tflite -o npu.tflite --board openmv-hp");
  }

  void WriteModel(const std::string& name, int activation) const {
    tflite::ModelBuilder builder;
    const int input = builder.Input({1, 6, 5, 4});
    const int output =
        builder.Conv(input, 8, {.height = 3, .width = 3, .activation = static_cast<tflite::Activation>(activation)});
    builder[input].name = "image\x1b[2J";
    builder[output].name = "features";
    WriteFile(folder_ / name, TextOf(builder.Finish({output})));
  }

  std::string Succeeds(const std::string& command) const {
    const test::Outcome outcome = test::RunShell(command, folder_.path());
    EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.err;
    return outcome.out;
  }

  std::string Fails(int status, const std::string& command) const {
    const test::Outcome outcome = test::RunShell(command, folder_.path());
    EXPECT_EQ(outcome.status, status) << command << '\n' << outcome.err;
    return outcome.err;
  }

  test::TempFolder folder_;
};

TEST_F(Verbs, RunGivesTheSourcesOutputsInEitherForm) {
  Succeeds(
      "carina run npu.tflite --input in.bin in.npy --output a.npy b.bin && cmp a.npy expected.npy && cmp b.bin "
      "expected.bin");
  Succeeds("carina compile model.tflite -o npu.npz && carina run npu.npz -i in.npy -o c.bin && cmp c.bin expected.bin");
  EXPECT_THAT(Succeeds("carina run npu.tflite --input in.bin"),
              ContainsRegex(R"(^features int8\[1,6,5,8\]: -?[0-9]+ )"));
}

TEST_F(Verbs, RunNamesWhatIsWrongAndWritesNothing) {
  EXPECT_THAT(Fails(2, "carina run npu.tflite"), HasSubstr("the model has 1 input"));
  EXPECT_THAT(Fails(1, "carina run npu.tflite -i expected.bin -o out.bin"),
              HasSubstr("expected.bin: it has 240 bytes"));
  EXPECT_THAT(Fails(1, "carina run in.bin -i in.bin"), HasSubstr("in.bin: "));
  Fails(2, "carina run npu.tflite -i in.bin -o in.bin");
  EXPECT_FALSE(std::filesystem::exists(folder_ / "out.bin"));
}

TEST_F(Verbs, VerifyAcceptsEveryFormOfTheModel) {
  EXPECT_THAT(Succeeds("carina verify model.tflite npu.tflite"), HasSubstr("in 32 inferences"));
  EXPECT_THAT(Succeeds("carina verify model.tflite npu.tflite -i in.npy --json"), HasSubstr("\"passed\": true"));
  Succeeds(
      "carina compile model.tflite -o npu.npz -a u85-512 --input-layout nchw --output-layout nchw --cop-format COP2 "
      "--separate-io-regions && carina verify model.tflite npu.npz");
}

TEST_F(Verbs, VerifyNamesTheOutputThatDiffers) {
  WriteModel("relu.tflite", tflite::kRelu);
  EXPECT_THAT(Fails(1, "carina verify relu.tflite npu.tflite"), HasSubstr("output 0 'features' differs"));
  EXPECT_THAT(Fails(1, "carina verify npu.tflite model.tflite"), HasSubstr("name the source model first"));
}

TEST_F(Verbs, VerifyNamesTheRuleThatAFileBreaks) {
  // The stream's last word is its STOP, which becomes an interrupt.
  std::string file = ReadFile(folder_ / "npu.tflite");
  const tflite::Subgraph graph = tflite::Read(ViewOf(file)).subgraphs[0];
  const ByteView payload = graph.tensors[graph.operators[0].inputs[0]].data;
  file[payload.data() + payload.size() - 4 - ViewOf(file).data()] = static_cast<char>(isa::Code::kIrq);
  WriteFile(folder_ / "illegal.tflite", file);
  EXPECT_THAT(Fails(1, "carina verify model.tflite illegal.tflite"), HasSubstr("breaks the rule 'stream'"));
}

TEST_F(Verbs, InspectDescribesSourcesAndCompiledFiles) {
  EXPECT_THAT(Succeeds("carina inspect model.tflite"),
              AllOf(HasSubstr("not compiled"), HasSubstr("1 CONV_2D"), HasSubstr("image?[2J")));
  EXPECT_THAT(
      Succeeds("carina inspect npu.tflite --disassemble"),
      AllOf(HasSubstr("compiled for an ethos-u55-256"), ContainsRegex("CPU operators +none"), HasSubstr("  CONV\n")));
  EXPECT_THAT(Succeeds("carina inspect npu.tflite --json"), HasSubstr("\"npu_runs\": 1"));
}

TEST_F(Verbs, InspectSaysWhetherABoardRunsTheFile) {
  EXPECT_THAT(Succeeds("carina inspect npu.tflite --board openmv-hp"), HasSubstr("it will run on openmv-hp"));
  EXPECT_THAT(Fails(1, "carina inspect model.tflite --board openmv-hp"), HasSubstr("it is not compiled"));
  Succeeds("carina compile model.tflite -o small.tflite -a u55-32");
  EXPECT_THAT(Fails(1, "carina inspect small.tflite --board openmv-hp"), HasSubstr("the board has an ethos-u55-256"));
  tflite::ModelBuilder wide;
  WriteFile(folder_ / "wide.tflite", TextOf(wide.Finish({wide.Unary("TANH", wide.Input({1, 512, 256, 16}))})));
  Succeeds("carina compile wide.tflite -o wide_npu.tflite -a u55-128 --arena-cache-size 2MiB");
  EXPECT_THAT(Fails(1, "carina inspect wide_npu.tflite --board arm-reference-u55"),
              HasSubstr("bytes of SRAM, and the board has 2097152"));
  EXPECT_THAT(Fails(2, "carina inspect npu.tflite --board openmv-hpp"), HasSubstr("did you mean 'openmv-hp'"));
}

}  // namespace
}  // namespace carina
