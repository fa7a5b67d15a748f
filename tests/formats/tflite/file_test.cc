#include "core/formats/tflite/file.h"

#include <gmock/gmock.h>

#include <cmath>

#include "core/base/error.h"
#include "core/formats/tflite/builder.h"
#include "core/formats/tflite/example.h"
#include "tests/support/files.h"

namespace carina::tflite {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(TfliteFile, KeepsWhatWasWritten) {
  ModelBuilder b;
  const int conv = b.Conv(b.Input({1, 5, 7, 3}), 4, {3, 2, 1, 2, kValid, kRelu6});
  const int shaped = b.Add("RESHAPE", {conv}, b.Like(ElementType::kInt8, {36}),
                           {"ReshapeOptions", {{"new_shape", std::vector<int64_t>{-1}}}});
  const int joined = b.Add("STABLEHLO_CONCATENATE", {shaped}, b.Like(ElementType::kInt8, {36}),
                           {"StablehloConcatenateOptions", {{"dimension", int64_t{1} << 40}}});
  const Bytes note = {1, 2, 3};
  b.model().metadata.push_back({"note", note});
  b.model().signatures.push_back({"serve", 0, {{"in", 0}}, {{"out", joined}}});
  const Bytes file = b.Finish({joined});

  const Model model = Read(file);

  const Subgraph& main = model.subgraphs.at(0);
  EXPECT_EQ(main.operators.at(0).type, "CONV_2D");
  EXPECT_EQ(main.operators[0].options.Int("stride_w"), 2);
  EXPECT_EQ(main.operators[0].options.Int("dilation_h_factor"), 1);
  EXPECT_EQ(main.operators.at(1).options, b.subgraph().operators[1].options);
  EXPECT_EQ(main.operators.at(2).type, "STABLEHLO_CONCATENATE");
  EXPECT_EQ(main.operators[2].options, b.subgraph().operators[2].options);
  EXPECT_THAT(main.tensors.at(conv).shape, ElementsAre(1, 3, 3, 4));
  EXPECT_EQ(main.tensors[1].quantization, b[1].quantization);
  EXPECT_TRUE(std::ranges::equal(main.tensors[1].data, b[1].data));
  EXPECT_EQ((main.tensors[1].data.data() - file.data()) % 16, 0);
  EXPECT_TRUE(std::ranges::equal(model.metadata.at(0).data, note));
  EXPECT_EQ(model.signatures.at(0).outputs.at(0).tensor, joined);
  EXPECT_EQ(Write(model), file);
}

TEST(TfliteFile, RefusesMoreOperatorsThanTheLimit) {
  const Bytes file = ExampleNetwork();
  const auto operators = std::ssize(Read(file).subgraphs[0].operators);
  EXPECT_NO_THROW(Read(file, operators));
  EXPECT_THAT([&] { Read(file, operators - 1); }, testing::ThrowsMessage<InputError>(HasSubstr("exceeds the limit")));
}

TEST(TfliteFile, NamesEachFaultOfAModel) {
  const std::pair<std::function<void(ModelBuilder&)>, std::string> faults[] = {
      {[](ModelBuilder& b) { b[0].shape[1] = -5; }, "negative dimension"},
      {[](ModelBuilder& b) { b[0].shape = {1 << 30, 1 << 30, 1 << 30, 0}; }, "too large"},
      {[](ModelBuilder& b) { b[0].shape.resize(17, 1); }, "rank 17"},
      {[](ModelBuilder& b) { b[0].quantization.scales = {NAN}; }, "scale is nan"},
      {[](ModelBuilder& b) { b[0].quantization.zero_points = {128}; }, "zero point 128"},
      {[](ModelBuilder& b) { b[1].quantization.axis = 4; }, "4 scales for axis 4"},
      {[](ModelBuilder& b) { b[1].data = b[1].data.first(5); }, "holds 5 bytes"},
      {[](ModelBuilder& b) { b.subgraph().operators[0].inputs[0] = 9; }, "tensor 9, which does not exist"},
      {[](ModelBuilder& b) { b.subgraph().operators[0].inputs[0] = 3; }, "before it is written"},
      {[](ModelBuilder& b) { b.subgraph().operators[0].outputs[0] = 1; }, "is a constant"},
      {[](ModelBuilder& b) { b.subgraph().inputs.clear(); }, "never written"},
      {[](ModelBuilder& b) { b.subgraph().operators[0].options = {"IfOptions", {}}; }, "in a cycle"},
      {[](ModelBuilder& b) { b.model().signatures.push_back({"serve", 1}); }, "names subgraph 1"},
      {[](ModelBuilder& b) { b.model().metadata.push_back({"COMPRESSION_METADATA"}); }, "compressed tensors"},
  };
  for (const auto& [spoil, message] : faults) {
    ModelBuilder b;
    const int conv = b.Conv(b.Input({1, 5, 7, 3}), 4);
    spoil(b);
    const Bytes file = b.Finish({conv});
    EXPECT_THAT([&] { Read(file); }, testing::ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

TEST(TfliteFile, ReadsAndRewritesEveryConformanceModel) {
  for (const std::filesystem::path& folder : {test::CasesDir(), test::ExternalDir()}) {
    if (folder.empty()) continue;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (entry.path().filename() != "model.tflite" && entry.path().filename() != "u55-128.tflite") continue;
      SCOPED_TRACE(entry.path());
      const Bytes file = test::ReadBytes(entry.path());
      EXPECT_NO_THROW({
        const Bytes rewritten = Write(Read(file));
        EXPECT_TRUE(Write(Read(rewritten)) == rewritten);
      });
    }
  }
}

}  // namespace
}  // namespace carina::tflite
