// --input-type, --output-type and --outputs.

#include <gmock/gmock.h>

#include "core/check/verify/runtime.h"
#include "core/formats/tflite/builder.h"
#include "core/formats/tflite/file.h"
#include "tests/compile/compiling.h"

namespace carina {
namespace {

using enum ElementType;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using tflite::ModelBuilder;

CompileOptions WithEdges(Edges edges) {
  CompileOptions options = OptionsFor("ethos-u55-128");
  options.edges = std::move(edges);
  return options;
}

// y = max(x, 0), in steps of 0.5 from -59 up, between edges of the given type.
Bytes Rectifier(ElementType edge) {
  ModelBuilder b;
  const tflite::Tensor inner{.shape = {2}, .quantization = {{0.5}, {-10}}};
  tflite::Tensor outer{.name = "x", .type = edge, .shape = {2}};
  if (edge != kFloat32) outer.quantization = {{0.5}, {edge == kUint8 ? 118 : -10}};
  const int x = b.subgraph().inputs.emplace_back(b.AddTensor(outer));
  outer.name = "y";
  if (edge == kInt8) return b.Finish({b.Add("RELU", {x}, outer)});
  const int y = b.Add("RELU", {b.Add("QUANTIZE", {x}, inner)}, inner);
  return b.Finish({b.Add(edge == kFloat32 ? "DEQUANTIZE" : "QUANTIZE", {y}, outer)});
}

Bytes Stored(const std::vector<float>& reals, const EdgeReport& edge) {
  Bytes bytes(edge.size_bytes);
  const size_t size = bytes.size() / reals.size();
  for (size_t i = 0; i < reals.size(); ++i) {
    const int64_t integer = edge.scale == 0 ? 0 : std::llround(reals[i] / edge.scale) + edge.zero_point;
    std::memcpy(&bytes[i * size], edge.type == "float32" ? static_cast<const void*>(&reals[i]) : &integer, size);
  }
  return bytes;
}

TEST(EdgeTypes, KeepTheRealValuesAtTheScalesThatTheReportGives) {
  const std::pair<EdgeType, std::string> kTypes[] = {{EdgeType::kInt8, "int8"},
                                                     {EdgeType::kUint8, "uint8"},
                                                     {EdgeType::kInt16, "int16"},
                                                     {EdgeType::kFloat32, "float32"}};
  for (const ElementType edge : {kFloat32, kInt8, kUint8}) {
    for (const auto& [type, name] : kTypes) {
      SCOPED_TRACE(std::string(NameOf(edge)) + " to " + name);
      const CompileResult result = Sound(Rectifier(edge), WithEdges({type, type}));
      const EdgeReport &input = result.report.inputs.at(0), &output = result.report.outputs.at(0);
      EXPECT_EQ(input.name + input.type + output.name + output.type, "x" + name + "y" + name);
      EXPECT_EQ(result.report.cpu_operators.size(), type == EdgeType::kFloat32 ? 2U : 0U);
      EXPECT_THAT(result.report.missing_kernels, IsEmpty());
      const verify::Artifact artifact = verify::LoadArtifact(result.artifact);
      EXPECT_THAT(verify::Runtime(artifact).Invoke(std::vector<Bytes>{Stored({-59, 68.5}, input)}),
                  ElementsAre(Stored({0, 68.5}, output)));
    }
  }
}

TEST(EdgeTypes, QuantisedDropsTheConversionsAsTheAdviceSays) {
  EXPECT_THAT(Try(Rectifier(kFloat32), WithEdges({})).report.advice,
              Contains(Field(&Advice::message, HasSubstr("--input-type quantised --output-type quantised"))));
  const Report report = Sound(Rectifier(kFloat32), WithEdges({EdgeType::kQuantised, EdgeType::kQuantised})).report;
  EXPECT_EQ(report.layers.size(), 1U);
  EXPECT_EQ(report.inputs.at(0).scale, 0.5);
  EXPECT_EQ(report.outputs.at(0).zero_point, -10);
  EXPECT_EQ(Sound(Rectifier(kUint8), WithEdges({EdgeType::kQuantised})).report.inputs.at(0).type, "uint8");
}

// Two heads, of which one ends in floats; and a second input that only the other head reads.
Bytes Detector() {
  ModelBuilder b;
  const int features = b.Conv(b.Input({1, 4, 4, 3}), 8);
  const int boxes = b.Conv(features, 4);
  const int scores = b.Binary("ADD", b.Conv(features, 2), b.Input({1, 4, 4, 2}));
  const tflite::Tensor real{.type = kFloat32, .shape = {1, 4, 4, 4}};
  const int decoded = b.Add("EXP", {b.Add("DEQUANTIZE", {boxes}, real)}, real);
  b[features].name = "net/features;net/bias";
  b[boxes].name = "boxes";
  b[scores].name = "scores";
  b[decoded].name = "decoded";
  b.model().signatures = {{"serve", 0, {}, {{"first", decoded}, {"second", scores}}}};
  return b.Finish({decoded, scores});
}

TEST(EdgeTypes, AFloatResultHasNoIntegersBehindIt) {
  EXPECT_THAT(Try(Detector(), WithEdges({.output_type = EdgeType::kInt8})).message,
              HasSubstr("'decoded' is computed in floating point"));
  EXPECT_THAT(Sound(Detector(), WithEdges({.output_type = EdgeType::kQuantised})).report.diagnostics,
              Contains(Field(&Diagnostic::message, HasSubstr("an edge stays float32"))));
}

TEST(Outputs, EndTheModelWhereTheAdviceSays) {
  EXPECT_THAT(Try(Detector(), WithEdges({})).report.advice,
              Contains(Field(&Advice::message, HasSubstr("--outputs boxes,scores "))));
  const CompileResult result = Sound(Detector(), WithEdges({.outputs = {"scores", "boxes"}}));
  EXPECT_THAT(result.report.cpu_operators, IsEmpty());
  EXPECT_THAT(result.report.outputs,
              ElementsAre(Field(&EdgeReport::name, "scores"), Field(&EdgeReport::name, "boxes")));
  using Entry = tflite::Signature::Entry;
  EXPECT_THAT(tflite::Read(result.artifact).signatures.at(0).outputs,
              ElementsAre(Field(&Entry::name, "second"), Field(&Entry::name, "boxes")));
}

TEST(Outputs, DropTheOperatorsAndInputsThatTheyDoNotNeed) {
  const Report report = Sound(Detector(), WithEdges({.outputs = {"boxes"}})).report;
  EXPECT_EQ(report.inputs.size(), 1U);
  EXPECT_EQ(report.source_operators, 2);
}

TEST(Outputs, ThatAreWrongAreNamed) {
  const auto refusal = [](std::vector<std::string> outputs) {
    return Try(Detector(), WithEdges({.outputs = std::move(outputs)})).message;
  };
  EXPECT_THAT(refusal({"boxs"}), HasSubstr("did you mean 'boxes'"));
  EXPECT_THAT(refusal({"net/features"}), HasSubstr("did you mean 'net/features;net/bias'"));
  EXPECT_THAT(refusal({"boxes", "boxes"}), HasSubstr("named twice"));
  EXPECT_THAT(refusal({"0"}), HasSubstr("no operator computes it"));
  const Bytes compiled = Try(Detector(), WithEdges({})).artifact;
  EXPECT_THAT(Try(compiled, WithEdges({.outputs = {"boxes"}})).message, HasSubstr("already compiled"));
}

}  // namespace
}  // namespace carina
