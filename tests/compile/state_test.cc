// Streaming models, whose state is in resource variables.

#include <gmock/gmock.h>

#include "core/check/verify/runtime.h"
#include "core/formats/tflite/builder.h"
#include "core/formats/tflite/file.h"
#include "tests/compile/compiling.h"

namespace carina {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using tflite::ModelBuilder;

// Its output is the variable's contents and then the input; the variable keeps the end of that.
Bytes DelayModel(const std::vector<int64_t>& initial, int64_t frame, ElementType type = ElementType::kInt8) {
  ModelBuilder b;
  const int x = b.Input({1, frame}, type);
  const tflite::Tensor like{.type = type, .shape = {1, std::ssize(initial)}, .quantization = b[x].quantization};
  const int handle = b.Variable(b.Constant(like, initial));
  const int whole = b.Concatenate({b.Read(handle, like), x}, 1);
  b.Assign(handle, b.Slice(whole, {0, frame}, like.shape));
  return b.Finish({whole});
}

TEST(State, StartsFromItsInitialValuesAndCarriesOver) {
  for (const ArtifactFormat format : {ArtifactFormat::kTflite, ArtifactFormat::kRaw}) {
    for (const Bytes& initial : {Bytes{0, 0, 0}, Bytes{9, 9, 9}, Bytes{7, 0, 100}}) {
      CompileOptions options = OptionsFor("ethos-u55-128");
      options.format = format;
      const CompileResult result = Sound(DelayModel({initial.begin(), initial.end()}, 1), options);
      EXPECT_THAT(result.report.cpu_operators, IsEmpty());
      const verify::Artifact artifact = verify::LoadArtifact(result.artifact);
      EXPECT_EQ(artifact.model.subgraphs.size(), 1U);
      EXPECT_EQ(artifact.model.subgraphs[0].operators.size(), 1U);
      verify::Runtime runtime(artifact);
      const auto invoke = [&](uint8_t input) { return runtime.Invoke(std::vector<Bytes>{Bytes{input}})[0]; };
      EXPECT_THAT(invoke(1), ElementsAre(initial[0], initial[1], initial[2], 1));
      EXPECT_THAT(invoke(2), ElementsAre(initial[1], initial[2], 1, 2));
      EXPECT_THAT(invoke(3), ElementsAre(initial[2], 1, 2, 3));
      runtime.Reset();
      EXPECT_THAT(invoke(4), ElementsAre(initial[0], initial[1], initial[2], 4));
    }
  }
}

TEST(State, OfWiderTypesStartsFromItsInitialValues) {
  for (const char* accelerator : {"ethos-u55-128", "ethos-u85-256"}) {
    for (const ElementType type : {ElementType::kUint8, ElementType::kInt16}) {
      const int64_t largest = type == ElementType::kUint8 ? 255 : -32768;
      EXPECT_THAT(Sound(DelayModel({largest, 1, 128}, 2, type), OptionsFor(accelerator)).report.cpu_operators,
                  IsEmpty());
    }
  }
}

TEST(State, ALongHistoryIsReadWhereItLies) {
  constexpr int64_t kFrameBytes = 64 * 64, kFrames = 4;
  ModelBuilder b;
  const int x = b.Input({1, 1, 64, 64});
  const tflite::Tensor like{.shape = {1, kFrames, 64, 64}, .quantization = b[x].quantization};
  const int handle = b.Variable(b.Constant(like, std::vector<int64_t>(like.elements(), like.zero_point())));
  const int whole = b.Concatenate({b.Read(handle, like), x}, 1);
  b.Assign(handle, b.Slice(whole, {0, 1, 0, 0}, like.shape));
  const int y = b.Conv(whole, 4, {.height = kFrames + 1, .padding = tflite::kValid});
  CompileOptions options = OptionsFor("ethos-u55-128");
  options.optimise = Optimise::kSize;
  const Report report = Sound(b.Finish({y}), options).report;
  // Two copies of the history would take nine frames, and write as many.
  EXPECT_LT(report.sram_bytes, (kFrames + 3) * kFrameBytes);
  EXPECT_LT(report.sram.feature_map_write_bytes, (kFrames + 2) * kFrameBytes);
}

TEST(State, IsWrittenBackAfterItsLastReaderOrIfSmallAtTheEnd) {
  const auto layers_of = [](int64_t bytes) {
    ModelBuilder b;
    const tflite::Tensor like = b.Like(ElementType::kInt8, {1, bytes});
    const int handle = b.Variable(b.Constant(like, std::vector<int64_t>(bytes, like.zero_point())));
    const int before = b.Read(handle, like);
    const int after = b.Binary("ADD", b.Binary("MUL", b.Input({1, bytes}), before), before);
    b.Assign(handle, after);
    const int y = b.Pool("MAX_POOL_2D", b.Reshape(b.FullyConnected(after, 32), {1, 2, 2, 8}), {2, 2});
    const Report report = Sound(b.Finish({y}), OptionsFor("ethos-u55-128")).report;
    std::vector<std::string> types;
    for (const LayerReport& layer : report.layers) types.push_back(layer.source_type);
    return types;
  };
  // The copy counts as a part of the operator that makes the new contents.
  EXPECT_THAT(layers_of(64), ElementsAre("MUL", "ADD", "FULLY_CONNECTED", "MAX_POOL_2D", "ADD"));
  EXPECT_THAT(layers_of(80), ElementsAre("MUL", "ADD", "FULLY_CONNECTED", "ADD", "MAX_POOL_2D"));
}

TEST(State, InFloatsBetweenConversionsIsKeptAsIntegers) {
  ModelBuilder b;
  const int x = b.Input({1, 8});
  const tflite::Tensor real{.type = ElementType::kFloat32, .shape = {1, 8}};
  const int handle = b.Variable(b.Constant(real, std::vector<int64_t>(8)));
  const int sum = b.Binary("ADD", x, b.Add("QUANTIZE", {b.Read(handle, real)}, b.Like(ElementType::kInt8, {1, 8})));
  b.Assign(handle, b.Add("DEQUANTIZE", {sum}, real));
  EXPECT_THAT(Sound(b.Finish({sum}), OptionsFor("ethos-u55-128")).report.cpu_operators, IsEmpty());
}

TEST(State, ThatIsComputedInFloatsStaysWithTheRuntime) {
  ModelBuilder b;
  const int x = b.Input({1, 8});
  const tflite::Tensor real{.type = ElementType::kFloat32, .shape = {1, 8}};
  const int floats = b.Variable(b.Constant(real, std::vector<int64_t>(8)));
  const int integers = b.Variable(b.RandomConstant({1, 8}));
  const int sum = b.Add("ADD", {b.Read(floats, real), b.Add("DEQUANTIZE", {x}, real)}, real, {"AddOptions"});
  b.Assign(floats, sum);
  const int delayed = b.Read(integers, b.Like(ElementType::kInt8, {1, 8}));
  b.Assign(integers, x);
  const Report report = Sound(b.Finish({sum, delayed}), OptionsFor("ethos-u55-128")).report;
  EXPECT_EQ(std::ranges::count(report.cpu_operators, "READ_VARIABLE", &OperatorNote::type), 1);
  // Operators keep the numbers that they have in the file.
  EXPECT_THAT(report.cpu_operators, Contains(AllOf(Field(&OperatorNote::type, "ADD"), Field(&OperatorNote::index, 5))));
}

TEST(State, IsInUseUntilTheLastOperator) {
  CompileOptions options = OptionsFor("ethos-u55-128");
  options.edges.output_type = EdgeType::kFloat32;
  const CompileResult result = Sound(DelayModel({0, 0, 0}, 1), options);
  EXPECT_TRUE(tflite::Read(result.artifact).subgraphs[0].operators.back().runs_on_npu());
}

TEST(State, KeepsItsLayoutWhenTheInputThatItStoresIsNchw) {
  for (const EdgeType type : {EdgeType::kAsInModel, EdgeType::kFloat32}) {
    ModelBuilder b;
    const int x = b.Input({1, 2, 3, 4}), handle = b.Variable(b.RandomConstant({1, 2, 3, 4}));
    const int delayed = b.Read(handle, b.Like(ElementType::kInt8, {1, 2, 3, 4}));
    b.Assign(handle, x);
    CompileOptions options = OptionsFor("ethos-u55-128");
    options.input_layout = EdgeLayout::kNchw;
    options.edges.input_type = type;
    EXPECT_THAT(Sound(b.Finish({delayed}), options).report.inputs.at(0).shape, ElementsAre(1, 4, 2, 3));
  }
}

TEST(State, ThatAnOrdinaryOperatorWritesIsVerifiedWithItsNewContents) {
  ModelBuilder b;
  const int written = b.Unary("TANH", b.Conv(b.Input({1, 2, 2, 8}), 8));
  const int read = b.Unary("ABS", written);
  b[written].is_variable = true;
  EXPECT_THAT(Sound(b.Finish({written, read}), OptionsFor("ethos-u55-128")).report.cpu_operators,
              ElementsAre(Field(&OperatorNote::type, "TANH"), Field(&OperatorNote::type, "ABS")));
}

TEST(State, ThatIsAlsoAnInputIsVerifiedWithThatInput) {
  ModelBuilder b;
  const int x = b.Input({1, 2, 2, 8});
  const int y = b.Conv(b.Unary("ABS", x), 8);
  b[x].is_variable = true;
  EXPECT_THAT(Sound(b.Finish({y, x}), OptionsFor("ethos-u55-128")).report.cpu_operators,
              ElementsAre(Field(&OperatorNote::type, "ABS")));
}

TEST(State, StaysWithTheRuntimeOnRequest) {
  CompileOptions options = OptionsFor("ethos-u55-128");
  options.disabled_passes = {"state"};
  EXPECT_THAT(Sound(DelayModel({1, 2, 3}, 1), options).report.cpu_operators,
              Contains(Field(&OperatorNote::type, "ASSIGN_VARIABLE")));
}

TEST(State, IsCutOffWithWhatAloneNeedsIt) {
  ModelBuilder b;
  int x = b.Input({1, 8});
  std::vector<int> sums;
  for (int layer = 0; layer < 2; ++layer) {
    const int handle = b.Variable(b.RandomConstant({1, 8}));
    x = sums.emplace_back(b.Binary("ADD", x, b.Read(handle, b.Like(ElementType::kInt8, {1, 8}))));
    b.Assign(handle, x);
  }
  CompileOptions options = OptionsFor("ethos-u55-128");
  options.edges.outputs = {b[sums[0]].name};
  options.disabled_passes = {"state"};
  const Report report = Sound(b.Finish({x}), options).report;
  const auto assigns_in_entry = [](const OperatorNote& op) { return op.type == "ASSIGN_VARIABLE" && op.subgraph == 0; };
  EXPECT_EQ(std::ranges::count_if(report.cpu_operators, assigns_in_entry), 1);
}

}  // namespace
}  // namespace carina
