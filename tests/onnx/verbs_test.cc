// ONNX models on the command line, with their external data.

#include <gmock/gmock.h>

#include "tests/client/command_line.h"
#include "tests/onnx/writer.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class OnnxVerbs : public CommandLine {
 protected:
  void SetUp() override {
    for (const std::string name : {"model.onnx", "model.onnx.data"})
      Write("net/" + name, ReadFile(CasesDir() / "onnx" / "onnx_external_data" / name));
  }

  // Of a copy of the model whose external data has `value` for `key`.
  Outcome CompileWith(const std::string& key, const std::string& value) const {
    onnx::wire::ModelProto model = onnx::Parse(ViewOf(Read("net/model.onnx")));
    for (onnx::wire::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
      for (onnx::wire::StringStringEntryProto& entry : *tensor.mutable_external_data()) {
        if (entry.key() == key) entry.set_value(value);
      }
    }
    Write("net/changed.onnx", model.SerializeAsString());
    return Shell("carina compile net/changed.onnx -o out.tflite");
  }

  static auto IsRefusal(const std::string& words) {
    return AllOf(testing::Field(&Outcome::status, 1), testing::Field(&Outcome::err, HasSubstr(words)));
  }
};

TEST_F(OnnxVerbs, TakeAModelWithItsDataBesideIt) {
  Out("carina compile net/model.onnx -o npu.tflite --input-layout nhwc");
  EXPECT_THAT(Out("carina verify net/model.onnx npu.tflite"), HasSubstr("Verified"));
  EXPECT_THAT(Out("cd net && carina inspect model.onnx --json"),
              AllOf(HasSubstr("\"onnx\""), HasSubstr("\"Gemm\": 1")));
  EXPECT_THAT(Out("carina sweep net/model.onnx -a u55-64 --csv"), HasSubstr("ethos-u55-64"));
  Out("carina compile net/model.onnx -o npu.c --input-type quantised --output-type quantised");
  EXPECT_THAT(Read("npu.c"), HasSubstr("ethosu_invoke"));
  EXPECT_THAT(Shell("carina verify npu.tflite net/model.onnx"), IsRefusal("an ONNX model, not a compiled file"));
}

TEST_F(OnnxVerbs, ReadNoDataOutsideTheModelsFolder) {
  Write("secret", Read("net/model.onnx.data"));
  Write("net/below/data", Read("secret"));
  std::filesystem::create_symlink("../secret", folder / "net/link");
  EXPECT_EQ(CompileWith("location", "below/data").status, 0);
  for (const std::string& location : {std::string("../secret"), folder / "secret", std::string("link")})
    EXPECT_THAT(CompileWith("location", location), IsRefusal("outside the model's folder")) << location;
}

TEST_F(OnnxVerbs, SayWhatIsWrongWithExternalData) {
  EXPECT_THAT(CompileWith("location", "lost.data"), IsRefusal("'lost.data', which must be beside the model"));
  EXPECT_THAT(CompileWith("location", "."), IsRefusal("not a file"));
  EXPECT_THAT(CompileWith("offset", "999999"), IsRefusal("truncated"));
  EXPECT_THAT(CompileWith("length", "-1"), IsRefusal("not a number of bytes"));
  EXPECT_THAT(CompileWith("length", "4"), IsRefusal("it holds 4 bytes"));
}

}  // namespace
}  // namespace carina::test
