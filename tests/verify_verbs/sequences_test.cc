// Frames, data sets, changed edges and unknown operators in `carina run` and `carina verify`.

#include <gmock/gmock.h>

#include "core/check/verify/tensor_files.h"
#include "core/formats/tflite/builder.h"
#include "os/files.h"
#include "tests/programs/process.h"
#include "tests/support/files.h"

namespace carina {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Sequences : public testing::Test {
 protected:
  std::string Gives(int status, const std::string& command) const {
    const test::Outcome outcome = test::RunShell(command, folder_.path());
    EXPECT_EQ(outcome.status, status) << command << '\n' << outcome.err;
    return outcome.out + outcome.err;
  }

  template <typename T>
  void WriteArray(const std::string& name, ElementType type, const Shape& shape, const std::vector<T>& values) const {
    WriteFile(folder_ / name, TextOf(verify::ToNpy(AsBytes(values), {.type = type, .shape = shape})));
  }

  // Its output is the input of the inference before, in steps of 0.5.
  void CompileDelay() const {
    tflite::ModelBuilder b;
    const tflite::Tensor like{.shape = {1, 2}, .quantization = {{0.5}, {0}}};
    const int x = b.subgraph().inputs.emplace_back(b.AddTensor(like));
    const int handle = b.Variable(b.Constant(like, {8, 9}));
    const int y = b.Read(handle, like);
    b.Assign(handle, x);
    b[y].name = "y";
    WriteFile(folder_ / "model.tflite", TextOf(b.Finish({y})));
    Gives(0, "carina compile model.tflite -o npu.tflite");
  }

  // Two layers around a custom operator.
  void WriteCustomModel(const std::string& name, tflite::Activation first, tflite::Activation second) const {
    tflite::ModelBuilder b;
    const int before = b.Conv(b.Input({1, 4, 4, 3}), 8, {.activation = first});
    const int custom = b.Add("CUSTOM", {before}, b.Like(ElementType::kInt8, {1, 2, 2, 8}));
    b.subgraph().operators.back().custom_code = "Secret";
    b[custom].name = "hidden";
    WriteFile(folder_ / name, TextOf(b.Finish({b.Conv(custom, 4, {.activation = second})})));
  }

  test::TempFolder folder_;
};

TEST_F(Sequences, FramesCarryTheState) {
  CompileDelay();
  WriteFile(folder_ / "frames.bin", "\1\2\3\4\5\6");
  WriteArray<int8_t>("frames.npy", ElementType::kInt8, {3, 2}, {1, 2, 3, 4, 5, 6});
  WriteArray<int8_t>("expected.npy", ElementType::kInt8, {3, 1, 2}, {8, 9, 1, 2, 3, 4});
  Gives(0, "carina run npu.tflite -i frames.npy -o a.npy && cmp a.npy expected.npy");
  Gives(0, "carina run npu.tflite -i frames.bin --frames 3 -o b.npy && cmp b.npy expected.npy");
  EXPECT_THAT(Gives(0, "carina verify model.tflite npu.tflite -i frames.npy frames.npy"), HasSubstr("in 6 inferences"));
  EXPECT_THAT(Gives(1, "carina run npu.tflite -i frames.bin"), HasSubstr("if those are frames, add --frames 3"));
  EXPECT_THAT(Gives(1, "carina run npu.tflite -i frames.bin --frames 2"), HasSubstr("it has 6 bytes"));
}

TEST_F(Sequences, ADataSetGivesDifferencesAndAccuracy) {
  CompileDelay();
  WriteArray<float>("set/a.in0.npy", ElementType::kFloat32, {3, 2}, {2, 1, 0.5, 3, 0, 0});
  WriteArray<float>("set/a.out0.npy", ElementType::kFloat32, {3, 2}, {4, 4.5, 2, 1, 0.5, 2});
  WriteFile(folder_ / "set/a.labels.txt", "\uFEFF1\r\n0\r\n0\r\n");
  // Another name starts afresh.
  WriteFile(folder_ / "set/b.in0.bin", "\1\2");
  WriteFile(folder_ / "set/b.out0.bin", "\x08\x09");
  WriteArray<int64_t>("set/b.labels.npy", ElementType::kInt64, {}, {1});
  const std::string command = "carina verify model.tflite npu.tflite --data-set set";
  EXPECT_THAT(Gives(0, command), AllOf(HasSubstr("'y': 3 of 4 equal"), HasSubstr("by up to 1 (2 steps) in 'a[2]'"),
                                       HasSubstr("Accuracy: 75.00% (3 of 4)")));
  WriteFile(folder_ / "set/a.labels.txt", "1 0");
  EXPECT_THAT(Gives(1, command), HasSubstr("a.labels.txt holds 2 samples, and its first input 3"));
  WriteFile(folder_ / "set/a.in1.bin", "\1\2");
  EXPECT_THAT(Gives(1, command), HasSubstr("a.in1.bin is none of the model's 1 inputs"));
}

TEST_F(Sequences, VerifyFindsTheEdgesThatAFileWasCompiledWith) {
  WriteCustomModel("model.tflite", tflite::kNoActivation, tflite::kNoActivation);
  Gives(0, "carina compile model.tflite -o npu.tflite --input-type uint8 --output-type float32 --outputs hidden");
  EXPECT_THAT(Gives(0, "carina verify model.tflite npu.tflite"), HasSubstr("Verified"));
  EXPECT_THAT(Gives(1, "carina verify model.tflite npu.tflite --input-type int16"), HasSubstr("input 0 is"));
}

TEST_F(Sequences, VerifyChecksTheRunsAroundAnUnknownOperator) {
  WriteCustomModel("model.tflite", tflite::kNoActivation, tflite::kNoActivation);
  WriteCustomModel("first.tflite", tflite::kRelu, tflite::kNoActivation);
  WriteCustomModel("second.tflite", tflite::kNoActivation, tflite::kRelu);
  Gives(0, "carina compile model.tflite -o npu.tflite");
  EXPECT_THAT(Gives(0, "carina verify model.tflite npu.tflite"), HasSubstr("no kernel here for operator 1 Secret"));
  EXPECT_THAT(Gives(1, "carina verify first.tflite npu.tflite"),
              HasSubstr("input 0 of operator 1 Secret 'hidden' differs"));
  EXPECT_THAT(Gives(1, "carina verify second.tflite npu.tflite"), HasSubstr("output 0"));
}

}  // namespace
}  // namespace carina
