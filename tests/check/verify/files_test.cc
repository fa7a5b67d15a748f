#include <gmock/gmock.h>

#include "core/base/error.h"
#include "core/check/verify/deployment.h"
#include "core/check/verify/tensor_files.h"
#include "core/check/verify/verifier.h"
#include "core/compile.h"
#include "core/config/config.h"
#include "core/formats/npz/npy.h"
#include "core/formats/tflite/builder.h"

namespace carina::verify {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

auto Refuses(const std::string& text) { return testing::ThrowsMessage<InputError>(HasSubstr(text)); }

tflite::Tensor Int8Matrix() { return {.name = "x", .shape = {1, 2, 3}, .quantization = {{0.5F}, {-3}}}; }

TEST(TensorFile, IsTheSameRawOrAsNpy) {
  const Bytes data = {1, 2, 3, 4, 5, 6};
  EXPECT_EQ(ReadTensorFile(data, Int8Matrix()), data);
  EXPECT_EQ(ReadTensorFile(ToNpy(data, Int8Matrix()), Int8Matrix()), data);
  EXPECT_EQ(ReadTensorFile(WriteNpy({"|i1", {2, 3}, data}), Int8Matrix()), data);
  EXPECT_EQ(ReadTensorFile(WriteNpy({"|u1", {6}, data}), Int8Matrix(), true), data);
}

// NumPy saves a transposed array so.
TEST(TensorFile, MayBeColumnMajor) {
  const Bytes file = WriteNpy({"|i1", {2, 3}, Bytes{1, 4, 2, 5, 3, 6}, /*column_major=*/true});
  EXPECT_THAT(ReadTensorFile(file, Int8Matrix()), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(TensorFile, NamesWhatDoesNotFit) {
  const auto reading = [](const Bytes& file) { return [file] { ReadTensorFile(file, Int8Matrix()); }; };
  EXPECT_THAT(reading(Bytes(5)), Refuses("it has 5 bytes, but 'x' is int8[1,2,3], which takes 6"));
  EXPECT_THAT(reading(WriteNpy({"<f4", {2, 3}, Bytes(24)})), Refuses("store round(x / 0.5) + -3"));
  EXPECT_THAT(reading(WriteNpy({"|u1", {2, 3}, Bytes(6)})), Refuses("its dtype is '|u1'"));
  EXPECT_THAT(reading(WriteNpy({"|i1", {3, 2}, Bytes(6)})), Refuses("its shape is [3,2]"));
  EXPECT_THAT(reading(WriteNpy({"|i1", {2, 3}, Bytes(4)})), Refuses("4 bytes of data"));
}

Bytes SmallModel(int64_t depth = 8) {
  tflite::ModelBuilder builder;
  return builder.Finish({builder.Conv(builder.Conv(builder.Input({1, 12, 12, 8}), 32, {3, 3}), depth, {3, 3})});
}

Bytes CompileSmall(const TargetRequest& request, ArtifactFormat format = ArtifactFormat::kTflite) {
  Executor executor;
  return Compile(SmallModel(), {.target = ResolveTarget(request).target, .format = format}, executor).artifact;
}

TEST(CompiledFile, IsRefusedWhereverItIsCut) {
  for (const ArtifactFormat format : {ArtifactFormat::kTflite, ArtifactFormat::kRaw}) {
    const Bytes file = CompileSmall({.accelerator = "ethos-u55-128"}, format);
    EXPECT_EQ(LoadArtifact(file).accelerator, FindAccelerator("ethos-u55-128"));
    for (size_t size = 0; size + 32 < file.size(); size += 97) {
      const Bytes cut(file.data(), file.data() + size);
      EXPECT_THROW(LoadArtifact(cut), InputError) << size;
    }
  }
}

TEST(CompiledFile, OfAnotherModelIsRefused) {
  const Bytes file = CompileSmall({}), other = SmallModel(4);
  EXPECT_THAT([&] { FindMismatch(Source(other), LoadArtifact(file), {}); },
              Refuses("output 0 is int8[1,12,12,4] in the model"));
}

TEST(CompiledFile, KeepsPerChannelScalesOnTheChannelsOfAnNchwInput) {
  tflite::ModelBuilder builder;
  const int output = builder.Depthwise(builder.Input({1, 2, 3, 4}), {2, 2});
  const int weights = builder.subgraph().operators[0].inputs[1];
  builder[weights].data = {};
  builder.subgraph().inputs.push_back(weights);
  Executor executor;
  const CompileOptions options{.target = ResolveTarget({}).target, .input_layout = EdgeLayout::kNchw};
  const Bytes file = Compile(builder.Finish({output}), options, executor).artifact;
  const tflite::Subgraph graph = LoadArtifact(file).model.subgraphs[0];
  EXPECT_EQ(graph.tensors[graph.inputs[1]].quantization.axis, 1);
}

TEST(ObstaclesOn, NamesEachReason) {
  const TargetRequest shared{
      .accelerator = "ethos-u65-256", .system_config = "Ethos_U65_High_End", .memory_mode = "Shared_Sram"};
  TargetRequest dedicated = shared;
  dedicated.memory_mode = "Dedicated_Sram";
  const auto obstacles = [](const TargetRequest& compiled_for, const TargetRequest& board, int64_t sram_bytes) {
    const Bytes file = CompileSmall(compiled_for);
    return ObstaclesOn(LoadArtifact(file), ResolveTarget(board).target, sram_bytes);
  };
  EXPECT_THAT(obstacles(shared, shared, 1 << 20), ElementsAre());
  EXPECT_THAT(obstacles(dedicated, dedicated, 1 << 20), ElementsAre());
  EXPECT_THAT(obstacles(shared, {.accelerator = "ethos-u55-64"}, 100),
              ElementsAre(HasSubstr("the board has an ethos-u55-64")));
  EXPECT_THAT(obstacles(dedicated, shared, 1 << 20), ElementsAre(HasSubstr("needs dedicated SRAM")));
  EXPECT_THAT(obstacles(shared, dedicated, 100), ElementsAre(HasSubstr("bytes of fast memory")));
}

}  // namespace
}  // namespace carina::verify
