#include "core/emit/artifact/write.h"

#include <gmock/gmock.h>

#include "core/base/error.h"
#include "core/emit/artifact/payload.h"
#include "core/formats/tflite/builder.h"
#include "core/formats/tflite/file.h"
#include "core/frontend/source.h"

namespace carina {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

template <typename T>
std::vector<T> WordsOf(ByteView bytes) {
  std::vector<T> words(bytes.size() / sizeof(T));
  std::memcpy(words.data(), bytes.data(), words.size() * sizeof(T));
  return words;
}

// A convolution on the NPU, then a pool on the CPU.
class Artifact : public testing::Test {
 protected:
  Artifact() {
    tflite::ModelBuilder b;
    input_ = b.Input({1, 5, 7, 3});
    middle_ = b.Conv(input_, 4);
    output_ = b.Pool("MAX_POOL_2D", middle_, {2, 3});
    const Bytes note = {7};
    b.model().metadata = {{"note", note}, {std::string(tflite::kMemoryPlan), note}};
    b.model().signatures = {{"serve", 0, {{"x", input_}}, {{"y", output_}}}};
    file_ = b.Finish({output_});
    model_ = {.accelerator = FindAccelerator("ethos-u55-128"), .constants = Bytes(33, 9)};
    model_.subgraphs = {{.steps = {NpuRun{{0xAB, 0xCD}, {input_}, {middle_}}, KeptOperator{1}},
                         .arena_offsets = {{input_, 32}, {middle_, 144}},
                         .scratch_offset = 32,
                         .scratch_bytes = 256}};
  }

  Bytes Written(ArtifactFormat format = ArtifactFormat::kTflite) {
    return WriteArtifact(Source(file_).module(), model_, format);
  }

  int input_, middle_, output_;
  Bytes file_;
  CompiledModel model_;
};

TEST_F(Artifact, HoldsTheRunTheKeptOperatorAndThePlan) {
  const Bytes file = Written();

  const tflite::Model model = tflite::Read(file);
  const tflite::Subgraph& main = model.subgraphs.at(0);
  ASSERT_EQ(main.operators.size(), 2);
  const tflite::Operator& npu = main.operators[0];
  EXPECT_TRUE(npu.runs_on_npu());
  EXPECT_THAT(npu.custom_options, ElementsAre(1, 4, 1));
  EXPECT_THAT(npu.inputs, ElementsAre(3, 1, 2, 2, main.inputs.at(0)));
  EXPECT_THAT(WordsOf<uint32_t>(main.tensors[3].data),
              ElementsAre(0x31504F43, 0x00100001, 0x1807, 0x10066001, 5, 5, 5, 0x00020002, 0xAB, 0xCD));
  EXPECT_THAT(main.tensors[1].shape, ElementsAre(33));
  EXPECT_THAT(main.tensors[2].shape, ElementsAre(256));
  for (const int constant : {1, 3}) EXPECT_EQ((main.tensors[constant].data.data() - file.data()) % 16, 0);
  EXPECT_EQ(main.operators[1].options, tflite::Read(file_, INT32_MAX).subgraphs[0].operators[1].options);
  EXPECT_EQ(main.operators[1].inputs, npu.outputs);
  ASSERT_EQ(model.metadata.size(), 2);
  EXPECT_EQ(model.metadata[0].name, "note");
  EXPECT_THAT(WordsOf<int32_t>(model.metadata[1].data), ElementsAre(0, 1, 6, 32, -1, 32, -1, 144, -1));
  EXPECT_EQ(model.signatures.at(0).outputs.at(0).tensor, main.outputs.at(0));
}

TEST_F(Artifact, ShowsFoldedTensorsAndTheApplicationsLayout) {
  model_.subgraphs[0] = {
      .steps = {KeptOperator{1}}, .folded_tensors = {{middle_, Bytes(140, 3)}}, .nchw_tensors = {input_}};
  const Bytes file = Written();

  const tflite::Subgraph main = tflite::Read(file).subgraphs.at(0);
  EXPECT_THAT(main.tensors[main.inputs.at(0)].shape, ElementsAre(1, 3, 5, 7));
  EXPECT_THAT(main.tensors[main.operators.at(0).inputs.at(0)].data, testing::Each(3));
  EXPECT_EQ(main.tensors.size(), 3);
}

TEST_F(Artifact, Cop2NamesTheRegionsAndTheFastScratch) {
  model_.payload_format = PayloadFormat::kCop2;
  model_.separate_io_regions = model_.dedicated_sram = true;
  model_.subgraphs[0].fast_scratch_bytes = 96;

  const Bytes payload = WritePayload(model_, model_.subgraphs[0], std::vector<uint32_t>{0xAB});

  EXPECT_THAT(WordsOf<uint32_t>(payload), ElementsAre(0x32504F43, 1, 52, 0, 1, 44, 36, 0x4D554556, 1, 20, 0x1807,
                                                      0x10066001, 2, 96, 0, 0xFFFFFFFF, 0xAB));
  EXPECT_EQ(AcceleratorOfPayload(payload), model_.accelerator);
}

TEST_F(Artifact, LongStreamsSplitTheirLengthAndTooLongOnesAreRefused) {
  EXPECT_EQ(WordsOf<uint32_t>(WritePayload(model_, {}, std::vector<uint32_t>(0x12345)))[7], 0x23450102);
  EXPECT_THAT([&] { WritePayload(model_, {}, std::vector<uint32_t>((1 << 22) + 1)); },
              ThrowsMessage<InputError>(HasSubstr("16 MiB")));
}

TEST_F(Artifact, PassesThroughOnlyForItsAccelerator) {
  const Bytes file = Written();
  const Source source(file);
  const Module& compiled = source.module();

  EXPECT_EQ(PassThroughCompiled(file_, Source(file_).module(), *model_.accelerator, ArtifactFormat::kTflite),
            std::nullopt);
  EXPECT_EQ(PassThroughCompiled(file, compiled, *model_.accelerator, ArtifactFormat::kTflite), file);
  EXPECT_THAT([&] { PassThroughCompiled(file, compiled, *FindAccelerator("ethos-u85-256"), ArtifactFormat::kTflite); },
              ThrowsMessage<InputError>(HasSubstr("already compiled for ethos-u55-128")));
}

TEST_F(Artifact, TheRawFormatRefusesCpuOperators) {
  EXPECT_THAT([&] { Written(ArtifactFormat::kRaw); }, ThrowsMessage<InputError>(HasSubstr("operator 1 MAX_POOL_2D")));
}

TEST_F(Artifact, TheRawFormatGivesOffsetsWithinTheScratch) {
  model_.subgraphs[0].steps = {NpuRun{{0xAB}, {input_}, {output_}}};
  model_.subgraphs[0].arena_offsets[output_] = 176;
  const Bytes file = Written(ArtifactFormat::kRaw);

  const std::string text(file.begin(), file.end());
  const auto ints = [&](const std::string& key, size_t count) {
    const size_t data = text.find('\n', text.find("'descr'", text.find(key + ".npy"))) + 1;
    return WordsOf<int64_t>(ByteView(file).subspan(data, 8 * count));
  };
  EXPECT_THAT(text, testing::StartsWith("PK\x03\x04"));
  EXPECT_THAT(ints("input_shape", 6), ElementsAre(1, 1, 1, 5, 7, 3));
  EXPECT_THAT(ints("input_offset", 1), ElementsAre(0));
  EXPECT_THAT(ints("output_offset", 1), ElementsAre(144));
  EXPECT_THAT(ints("output_region", 1), ElementsAre(1));
  EXPECT_THAT(ints("scratch_shape", 1), ElementsAre(256));
}

}  // namespace
}  // namespace carina
