// What the compiler as a whole promises. Every artifact here is also rule-checked and simulated against its source.

#include "core/compile.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/check/verify/runtime.h"
#include "core/check/verify/verifier.h"
#include "core/driver/legality.h"
#include "core/formats/tflite/builder.h"
#include "core/formats/tflite/example.h"
#include "core/hardware/isa/fields.h"
#include "core/hardware/isa/stream.h"
#include "tests/compile/compiling.h"
#include "tests/frontend/tosa_writer.h"

namespace carina {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::SizeIs;
using tflite::ModelBuilder;

// An inverted residual, whose widest map is six times its input.
Bytes Bottleneck() {
  ModelBuilder b;
  const int x = b.Input({1, 48, 24, 16});
  return b.Finish({b.Binary("ADD", x, b.Conv(b.Depthwise(b.Conv(x, 96), {3, 3}), 16))});
}
constexpr int64_t kEdgeBytes = int64_t{48} * 24 * 16;

// Whether any write of a register has the field set.
bool Sets(const Bytes& file, isa::Code code, isa::Field field) {
  const verify::Artifact artifact = verify::LoadArtifact(file);
  return std::ranges::any_of(
      isa::Decode(artifact.subgraphs[0].npu_operators.begin()->second.payload.words),
      [&](const isa::Command& command) { return command.code == code && field.Of(command.parameter) != 0; });
}

class OnEachFamily : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, OnEachFamily, testing::Values("ethos-u55-64", "ethos-u65-512", "ethos-u85-256"));

TEST_P(OnEachFamily, TheBytesDoNotDependOnTheThreads) {
  const Bytes model = ExampleNetwork();
  EXPECT_EQ(Sound(model, OptionsFor(GetParam())).artifact, Try(model, OptionsFor(GetParam()), 5).artifact);
}

TEST_P(OnEachFamily, EveryOptionalPassCanBeLeftOut) {
  for (const std::string_view pass : OptionalPasses()) {
    CompileOptions options = OptionsFor(GetParam(), "Dedicated_Sram");
    options.disabled_passes = {std::string(pass)};
    EXPECT_THAT(Sound(Bottleneck(), options).report.passes, testing::Not(Contains(Field(&PassReport::name, pass))));
  }
}

TEST_P(OnEachFamily, SizeCascadesThroughAResidualAndWritesOverItsInput) {
  CompileOptions options = OptionsFor(GetParam());
  options.optimise = Optimise::kSize;
  const Report report = Sound(Bottleneck(), options).report;
  EXPECT_LT(report.sram_bytes, 2 * kEdgeBytes);
  EXPECT_THAT(report.layers, testing::Each(Field(&LayerReport::cascade, 0)));
}

TEST_P(OnEachFamily, ABudgetIsKept) {
  CompileOptions options = OptionsFor(GetParam());
  for (const int64_t budget : {2 * kEdgeBytes, 4 * kEdgeBytes + 7, 20 * kEdgeBytes}) {
    options.sram_budget_bytes = budget;
    EXPECT_LE(Sound(Bottleneck(), options).report.sram_bytes, budget);
  }
}

TEST_P(OnEachFamily, PerformanceIsFasterThanSizeInMoreSram) {
  CompileOptions options = OptionsFor(GetParam());
  const Report fast = Try(Bottleneck(), options).report;
  options.optimise = Optimise::kSize;
  const Report small = Try(Bottleneck(), options).report;
  EXPECT_LT(fast.cycles, small.cycles);
  EXPECT_GT(fast.sram_bytes, small.sram_bytes);
}

TEST_P(OnEachFamily, AMissedBudgetNamesOneThatFits) {
  CompileOptions options = OptionsFor(GetParam());
  options.sram_budget_bytes = 1000;
  const CompileResult missed = Try(Bottleneck(), options);
  ASSERT_EQ(missed.status, CompileStatus::kOverBudget);
  EXPECT_THAT(missed.message, HasSubstr("CONV_2D"));
  // A U55 has no dedicated SRAM to turn to.
  EXPECT_EQ(testing::Value(missed.message, HasSubstr("Dedicated_Sram")),
            options.target.accelerator->product != Product::kU55);
  EXPECT_THAT(missed.artifact, SizeIs(0));
  const int64_t least = std::stoll(missed.message.substr(missed.message.find_first_of("0123456789")));
  options.sram_budget_bytes = least;
  EXPECT_EQ(Sound(Bottleneck(), options).report.sram_bytes, least);
}

TEST_P(OnEachFamily, TheFrontBeginsAtABudgetThatFits) {
  CompileOptions options = OptionsFor(GetParam());
  options.sram_budget_bytes = Try(ExampleNetwork(), options).report.front.front().sram_bytes;
  EXPECT_EQ(Try(ExampleNetwork(), options).message, "");
}

TEST_P(OnEachFamily, DedicatedSramFitsAnyBudget) {
  CompileOptions options = OptionsFor(GetParam(), "Dedicated_Sram");
  for (const int64_t budget : {0, 1024, 30000}) {
    options.sram_budget_bytes = budget;
    EXPECT_LE(Sound(Bottleneck(), options).report.sram_bytes, budget);
  }
}

TEST_P(OnEachFamily, TheLayersAccountForAllCycles) {
  const Report report = Sound(ExampleNetwork(), OptionsFor(GetParam())).report;
  int64_t cycles = 0;
  for (const LayerReport& layer : report.layers) {
    cycles += layer.cycles;
    EXPECT_LE(layer.live_sram_bytes, report.sram_bytes);
    EXPECT_NE(layer.bound, "");
  }
  EXPECT_EQ(cycles, report.cycles);
  EXPECT_TRUE(std::ranges::is_sorted(report.front, std::greater<>(), &FrontPoint::cycles));
}

TEST_P(OnEachFamily, NchwEdgesGiveTheBytesOfAModelWithTransposes) {
  const auto model = [](bool is_nchw) {
    ModelBuilder b;
    const int x = is_nchw ? b.Transpose(b.Input({1, 3, 5, 7}), {0, 2, 3, 1}) : b.Input({1, 5, 7, 3});
    const int y = b.Pool("MAX_POOL_2D", x, {2, 3, 1, 2});
    return b.Finish({is_nchw ? b.Transpose(y, {0, 3, 1, 2}) : y});
  };
  CompileOptions options = OptionsFor(GetParam());
  options.input_layout = options.output_layout = EdgeLayout::kNchw;
  const Bytes reference = model(true), file = Try(model(false), options).artifact;
  const Source source(reference);
  const verify::Artifact artifact = verify::LoadArtifact(file);
  const tflite::Subgraph& entry = artifact.model.subgraphs[0];
  EXPECT_THAT(entry.tensors[entry.inputs[0]].shape, ElementsAre(1, 3, 5, 7));
  EXPECT_THAT(entry.tensors[entry.outputs[0]].shape, ElementsAre(1, 3, 5, 4));
  EXPECT_EQ(verify::FindMismatch(source, artifact, verify::RunSourceOnSeededInputs(source, 1, 1)), std::nullopt);
}

TEST_P(OnEachFamily, ARescaleAfterABitOperationSaturates) {
  using enum test::wire::Op;
  using test::DType;
  for (const auto op : {LOGICAL_LEFT_SHIFT, LOGICAL_RIGHT_SHIFT, BITWISE_AND, BITWISE_OR, BITWISE_XOR}) {
    SCOPED_TRACE(static_cast<int>(op));
    const bool shifts = op == LOGICAL_LEFT_SHIFT || op == LOGICAL_RIGHT_SHIFT;
    test::TosaWriter w;
    const std::string x = w.Tensor(DType::INT16, {4});
    const std::string y =
        w.Tensor(DType::INT16, {4}, shifts ? test::Values{0, 2, 5, 9} : test::Values{-2, 77, 300, -900});
    const std::string bits = w.Apply(op, {x, y}, DType::INT16);
    w.EndBlock("main", {x},
               {w.Rescale(bits, {1 << 30, 30}, 0, 0, DType::INT8, test::wire::RoundingMode::SINGLE_ROUND)});
    Sound(w.Finish(), OptionsFor(GetParam()));
  }
}

TEST(Compile, SlicesAndConcatenationsCostNoLayer) {
  ModelBuilder b;
  const int x = b.Conv(b.Input({1, 6, 5, 8}), 32);
  const int pooled = b.Pool("MAX_POOL_2D", b.Slice(x, {0, 0, 0, 16}, {1, 6, 5, 16}), {3, 3});
  const Report report = Sound(b.Finish({b.Conv(b.Concatenate({x, pooled}, 3), 8)}), OptionsFor("ethos-u55-128")).report;
  EXPECT_THAT(report.layers, SizeIs(3));
}

TEST(Compile, FetchingWeightsAheadSavesCycles) {
  ModelBuilder b;
  const Bytes model =
      b.Finish({b.FullyConnected(b.Reduce("MEAN", b.Conv(b.Input({1, 24, 24, 32}), 64, {3, 3}), {1, 2}, false), 600)});
  CompileOptions options = OptionsFor("ethos-u55-128");
  const Report ahead = Sound(model, options).report;
  options.disabled_passes = {"prefetch"};
  const Report direct = Sound(model, options).report;
  EXPECT_LT(4 * ahead.layers.back().cycles, direct.layers.back().cycles);
  EXPECT_THAT(direct.transfers, SizeIs(0));
}

TEST(Compile, AU85ChainsALargeSumOntoItsConvolution) {
  EXPECT_THAT(Sound(Bottleneck(), OptionsFor("ethos-u85-128")).report.layers,
              Contains(Field(&LayerReport::operation, "conv+add")));
}

TEST(Compile, AU85TakesWeightFormatsOnlyWhereTheyPay) {
  const auto dense_layer = [](const Shape& input, bool is_special) {
    ModelBuilder b;
    const int y = b.Conv(b.Input(input), 64);
    const int weights = b.subgraph().operators.back().inputs[1];
    std::vector<int64_t> values(size_t{64} * 256);
    for (size_t k = 0; k < values.size(); ++k)
      values[k] = is_special ? b.Draw(-1, 1) * static_cast<int64_t>(k % 4 / 2) : b.Draw(-9, 9);
    const int replacement = b.Constant(b[weights], values);
    b.subgraph().operators.back().inputs[1] = replacement;
    CompileOptions options = OptionsFor("ethos-u85-256", "Sram_Only");
    options.disabled_passes = {"cascade"};  // Each stripe would decode the weights again.
    return Sound(b.Finish({y}), options).artifact;
  };
  EXPECT_TRUE(Sets(dense_layer({1, 16, 16, 256}, true), isa::Code::kWeightFormat, isa::u85::kSparseWeights));
  EXPECT_TRUE(Sets(dense_layer({1, 1, 1, 256}, false), isa::Code::kWeightFormat, isa::u85::kFastWeights));
  EXPECT_FALSE(Sets(dense_layer({1, 16, 16, 256}, false), isa::Code::kWeightFormat, {0, 8}));
}

TEST(Compile, TheFastWeightFormatCanBeTurnedOff) {
  ModelBuilder b;
  const Bytes model = b.Finish({b.FullyConnected(b.Input({1, 256}), 64)});
  CompileOptions options = OptionsFor("ethos-u85-256", "Sram_Only");
  EXPECT_TRUE(Sets(Sound(model, options).artifact, isa::Code::kWeightFormat, isa::u85::kFastWeights));
  options.disabled_passes = {"fast-weights"};
  EXPECT_FALSE(Sets(Sound(model, options).artifact, isa::Code::kWeightFormat, isa::u85::kFastWeights));
}

TEST_P(OnEachFamily, TheBlockDependencyCanBeLimited) {
  CompileOptions options = OptionsFor(GetParam());
  EXPECT_TRUE(Sets(Try(Bottleneck(), options).artifact, isa::Code::kBlockdep, {1, 2}));
  options.max_block_dependency = 1;
  const Bytes limited = Sound(Bottleneck(), options).artifact;
  EXPECT_FALSE(Sets(limited, isa::Code::kBlockdep, {1, 2}));
  EXPECT_TRUE(Sets(limited, isa::Code::kBlockdep, {0, 1}));
}

TEST(Compile, AnOperatorThatCannotBeLoweredStaysOnTheCpuWithARemedy) {
  ModelBuilder b;
  const int x = b.Input({4}, tflite::ElementType::kInt32);
  const int quotient = b.Binary("DIV", b.Binary("ADD", x, x), b.Input({4}, tflite::ElementType::kInt32));
  const Report report = Try(b.Finish({b.Binary("SUB", quotient, x)}), OptionsFor("ethos-u55-32")).report;
  EXPECT_THAT(report.cpu_operators,
              ElementsAre(AllOf(Field(&OperatorNote::index, 1), Field(&OperatorNote::remedy, HasSubstr("U85")))));
  EXPECT_THAT(report.diagnostics, ElementsAre(Field(&Diagnostic::message, HasSubstr("op 1 DIV"))));
  EXPECT_EQ(report.npu_runs, 2);
}

TEST(Compile, ChecksItsOwnFileAndTakesABrokenRuleAsItsOwnFault) {
  CompileResult result = Try(Bottleneck(), OptionsFor("ethos-u55-128"));
  EXPECT_EQ(result.report.passes.back().name, "check");

  const std::vector<uint32_t> words =
      verify::LoadArtifact(result.artifact).subgraphs[0].npu_operators.begin()->second.payload.words;
  const auto stream = std::ranges::search(result.artifact, AsBytes(words));
  for (const isa::Command& command : isa::Decode(words)) {
    if (command.code == isa::Code::kDmaWait) stream[4 * command.word] = static_cast<uint8_t>(isa::Code::kKernelWait);
  }
  EXPECT_THAT([&] { RequireLegal(result.artifact); }, testing::ThrowsMessage<InternalError>(HasSubstr("'dma-wait'")));
}

TEST(Compile, StopsAfterThePassInWhichItIsCancelled) {
  std::stop_source stop;
  Executor executor;
  const CompileEvents events{.on_pass = [&](const PassReport& pass) {
    if (pass.name == "fuse") stop.request_stop();
  }};
  const CompileResult result = Compile(Bottleneck(), OptionsFor("ethos-u55-32"), executor, stop.get_token(), events);
  EXPECT_EQ(result.status, CompileStatus::kCancelled);
  EXPECT_EQ(result.report.passes.back().name, "fuse");
}

TEST(Compile, AConstantOutputBecomesNchwUnlessTheCpuReadsIt) {
  ModelBuilder b;
  const int constant = b.Constant(b.Like(tflite::ElementType::kInt8, {1, 1, 2, 3}), {0, 1, 2, 3, 4, 5});
  CompileOptions options = OptionsFor("ethos-u55-128");
  options.output_layout = EdgeLayout::kNchw;
  const Bytes file = Try(b.Finish({constant, b.Unary("RELU", b.Input({4}))}), options).artifact;
  const verify::Artifact artifact = verify::LoadArtifact(file);
  const tflite::Subgraph& entry = artifact.model.subgraphs[0];
  EXPECT_THAT(entry.tensors[entry.outputs[0]].shape, ElementsAre(1, 3, 1, 2));
  EXPECT_THAT(entry.tensors[entry.outputs[0]].data, ElementsAre(0, 3, 1, 4, 2, 5));

  const int unknown = b.Add("CUSTOM", {constant}, b.Like(tflite::ElementType::kInt8, {4}));
  EXPECT_THAT(Try(b.Finish({constant, unknown}), options).message, HasSubstr("cannot be NCHW"));
}

}  // namespace
}  // namespace carina
