// Where the tensors of an artifact lie: with separate I/O regions, and with several subgraphs.

#include <gmock/gmock.h>

#include "core/check/sim/fault.h"
#include "core/check/verify/artifact.h"
#include "core/formats/tflite/builder.h"
#include "tests/compile/compiling.h"

namespace carina {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;
using tflite::ModelBuilder;

std::vector<int64_t> OffsetsOf(const std::vector<verify::PlacedTensor>& tensors, int region) {
  std::vector<int64_t> offsets;
  for (const verify::PlacedTensor& placed : tensors) {
    EXPECT_EQ(placed.extent.region, region);
    offsets.push_back(placed.extent.bytes.begin);
  }
  return offsets;
}

class SeparateIo : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  static CompileOptions Options() {
    CompileOptions options = OptionsFor(GetParam().first, GetParam().second);
    options.payload_format = PayloadFormat::kCop2;
    options.separate_io_regions = true;
    options.cpu_operator_types = {"TANH"};
    return options;
  }

  // Both runs read the input, and the second also reads what the first gives to the CPU. Each tensor takes 96 bytes.
  static Bytes TwoRuns() {
    ModelBuilder b;
    const int x = b.Input({1, 5, 3, 6}), given = b.Conv(x, 6, {3, 3});
    const int sum = b.Binary("ADD", b.Unary("TANH", given), x);
    return b.Finish({b.Binary("MUL", sum, given), sum});
  }
};
INSTANTIATE_TEST_SUITE_P(, SeparateIo,
                         testing::Values(std::pair("ethos-u55-128", "Shared_Sram"),
                                         std::pair("ethos-u85-256", "Dedicated_Sram")),
                         [](const auto& info) { return std::string(info.param.second); });

TEST_P(SeparateIo, EachOperatorPacksItsTensorsFromZero) {
  const Bytes file = Sound(TwoRuns(), Options()).artifact;
  const auto operators = verify::LoadArtifact(file).subgraphs[0].npu_operators;
  EXPECT_THAT(OffsetsOf(operators.at(0).inputs, isa::kInputRegion), ElementsAre(0));
  EXPECT_THAT(OffsetsOf(operators.at(0).outputs, isa::kOutputRegion), ElementsAre(0));
  EXPECT_THAT(OffsetsOf(operators.at(2).inputs, isa::kInputRegion), ElementsAre(0));
  EXPECT_THAT(OffsetsOf(operators.at(2).outputs, isa::kOutputRegion), UnorderedElementsAre(0, 96));
}

TEST_P(SeparateIo, TheCheckerRefusesARegionThatStartsLater) {
  const Bytes file = Try(TwoRuns(), Options()).artifact;
  verify::Artifact artifact = verify::LoadArtifact(file);
  artifact.subgraphs[0].npu_operators.at(2).inputs[0].extent.bytes = {96, 186};
  EXPECT_THAT([&] { verify::CheckArtifact(artifact); },
              testing::ThrowsMessage<sim::Fault>(testing::HasSubstr("do not start at 0")));
}

TEST_P(SeparateIo, AnInputThatIsAlsoAnOutputIsCopiedAcross) {
  ModelBuilder b;
  const int x = b.Input({1, 5, 3, 6});
  const Bytes model = b.Finish({b.Conv(x, 6), x});
  CompileOptions options = Options();
  Sound(model, options);
  options.format = ArtifactFormat::kRaw;
  const Bytes file = Sound(model, options).artifact;
  EXPECT_THAT(OffsetsOf(verify::LoadArtifact(file).subgraphs[0].npu_operators.at(0).outputs, isa::kOutputRegion),
              ElementsAre(0, 96));
}

TEST(Subgraphs, TheEntryHasTheStartOfTheArena) {
  ModelBuilder b, one(2), other(3);
  const int x = b.Conv(b.Input({1, 8, 8, 4}), 4);
  for (ModelBuilder* branch : {&one, &other}) {
    const int given = branch->AddTensor(b[x]);
    branch->subgraph().inputs = {given};
    branch->Finish({branch->Add(branch == &one ? "ADD" : "MUL", {given, given}, b[x])});
    b.model().subgraphs.push_back(branch->subgraph());
  }
  const int chosen = b.Add("IF", {b.Input({1}, ElementType::kBool), x}, b[x],
                           {"IfOptions", {{"then_subgraph_index", 1}, {"else_subgraph_index", 2}}});
  const CompileResult result = Sound(b.Finish({b.Conv(chosen, 4)}), OptionsFor("ethos-u55-128"));

  const verify::Artifact artifact = verify::LoadArtifact(result.artifact);
  int64_t end = 0;
  for (const verify::PlannedSubgraph& subgraph : artifact.subgraphs) {
    const verify::NpuOperator& npu = subgraph.npu_operators.begin()->second;
    EXPECT_EQ(npu.scratch_offset, end);
    end += npu.region_bytes[isa::kScratchRegion];
  }
  EXPECT_EQ(end, result.report.arena_bytes);
}

}  // namespace
}  // namespace carina
