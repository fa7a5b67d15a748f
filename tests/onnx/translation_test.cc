// Edges, layouts and the words of the report, for ONNX models.

#include <gmock/gmock.h>

#include <algorithm>

#include "core/check/verify/runtime.h"
#include "core/frontend/source.h"
#include "tests/onnx/writer.h"

namespace carina::test {
namespace {

using onnx::Type;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

int64_t TransposesOf(const Bytes& model, EdgeLayout layout) {
  const Source source(model, {.input_layout = layout, .output_layout = layout});
  return std::ranges::count(source.module().entry().operators, "TRANSPOSE", &Module::Operator::type);
}

template <typename Output, typename Input>
std::vector<Output> RunOnce(const CompileResult& result, const std::vector<Input>& input) {
  const verify::Artifact artifact = verify::LoadArtifact(result.artifact);
  const ByteView bytes = AsBytes(input);
  const Bytes output = verify::Runtime(artifact).Invoke(std::vector<Bytes>{Bytes(bytes.begin(), bytes.end())}).at(0);
  std::vector<Output> values(output.size() / sizeof(Output));
  std::memcpy(values.data(), output.data(), output.size());
  return values;
}

auto IsEdge(const std::string& name, const std::string& type, const Shape& shape) {
  return AllOf(Field(&EdgeReport::name, name), Field(&EdgeReport::type, type), Field(&EdgeReport::shape, shape));
}

TEST(OnnxLayouts, LeaveTransposesOnlyAtTheEdges) {
  for (const auto& [name, at_edges] : {std::pair{"onnx_net_resnet8", 1},
                                       {"onnx_net_mobilenet_v2", 1},
                                       {"onnx_gemm_flatten", 1},
                                       {"onnx_mul_squeeze_excite", 2},
                                       {"onnx_concat", 2},
                                       {"onnx_pad", 2},
                                       {"onnx_softmax_channels", 2},
                                       {"onnx_float_tail", 2},
                                       {"onnx_transpose", 0}}) {
    SCOPED_TRACE(name);
    const Bytes model = OnnxCase(name);
    EXPECT_EQ(TransposesOf(model, EdgeLayout::kAsInModel), at_edges);
    EXPECT_EQ(TransposesOf(model, EdgeLayout::kNhwc), 0);
  }
}

TEST(OnnxLayouts, FollowTheOptions) {
  OnnxWriter w;
  const Bytes model = w.Finish({w.OnGrid(w.Conv(w.OnGrid(w.Input("x", {-1, 3, 5, 7})), 3, 4))});
  CompileOptions options = OnnxOptions();
  for (const EdgeLayout same : {EdgeLayout::kAsInModel, EdgeLayout::kNchw}) {
    options.input_layout = options.output_layout = same;
    const Report report = CompileSoundly(model, options).report;
    EXPECT_THAT(report.inputs, ElementsAre(IsEdge("x", "float32", {1, 3, 5, 7})));
    EXPECT_THAT(report.outputs, ElementsAre(IsEdge("t5", "float32", {1, 4, 5, 7})));
  }
  options.input_layout = options.output_layout = EdgeLayout::kNhwc;
  options.edges = {EdgeType::kUint8, EdgeType::kQuantised};
  const Report report = CompileSoundly(model, options).report;
  EXPECT_THAT(report.inputs, ElementsAre(IsEdge("x", "uint8", {1, 5, 7, 3})));
  EXPECT_THAT(report.outputs, ElementsAre(IsEdge("t5", "int8", {1, 5, 7, 4})));
  EXPECT_THAT(report.cpu_operators, IsEmpty());
}

TEST(OnnxLayouts, OfAModelThatTransposesItsEdgesCanBeNchw) {
  CompileOptions options = OnnxOptions();
  const Shape nhwc = CompileSoundly(OnnxCase("onnx_transpose"), options).report.inputs.at(0).shape;
  options.input_layout = EdgeLayout::kNchw;
  EXPECT_THAT(CompileSoundly(OnnxCase("onnx_transpose"), options).report.inputs.at(0).shape,
              ElementsAre(nhwc[0], nhwc[3], nhwc[1], nhwc[2]));
}

TEST(OnnxEdges, KeepTheirOrderNamesAndTypes) {
  OnnxWriter w;
  w.Input("unused", {2}, Type::kInt64);
  const std::string pixels =
      w.Convert("DequantizeLinear", w.Input("pixels", {1, 3, 4, 5}, Type::kUint8), 0.02, 7, Type::kUint8);
  const std::string integers = w.Convert("QuantizeLinear", w.Conv(pixels, 3, 2), 0.1, 130, Type::kUint8);
  const std::string floats = w.Convert("DequantizeLinear", integers, 0.1, 130, Type::kUint8);
  const std::string same = w.Add("Identity", {floats}), best = w.Add("ArgMax", {floats}, {{"axis", 1}});
  const Report report = CompileSoundly(w.Finish({best, same, integers, floats})).report;

  EXPECT_THAT(report.inputs, ElementsAre(IsEdge("unused", "int64", {2}), IsEdge("pixels", "uint8", {1, 3, 4, 5})));
  EXPECT_THAT(report.outputs,
              ElementsAre(IsEdge(best, "int64", {1, 1, 4, 5}), IsEdge(same, "float32", {1, 2, 4, 5}),
                          IsEdge(integers, "uint8", {1, 2, 4, 5}), IsEdge(floats, "float32", {1, 2, 4, 5})));
  EXPECT_FLOAT_EQ(report.inputs[1].scale, 0.02F);
  EXPECT_EQ(report.inputs[1].zero_point, 7);
  EXPECT_EQ(report.outputs[2].zero_point, 130);
}

TEST(OnnxEdges, CanEndBeforeAnOperatorThatHasNoForm) {
  OnnxWriter w;
  const std::string features = w.Conv(w.OnGrid(w.Input("x", {1, 3, 4, 5})), 3, 2);
  const Bytes model = w.Finish({w.Add("NonMaxSuppression", {w.OnGrid(features), w.Input("scores", {1, 1, 4})})});
  CompileOptions options = OnnxOptions();
  options.edges = {.output_type = EdgeType::kQuantised, .outputs = {features}};
  const Report report = CompileSoundly(model, options).report;
  EXPECT_THAT(report.inputs, ElementsAre(IsEdge("x", "float32", {1, 3, 4, 5})));
  EXPECT_THAT(report.outputs, ElementsAre(IsEdge(features, "int8", {1, 2, 4, 5})));
}

TEST(OnnxArithmetic, RescalesWithHalvesToTheEvenSide) {
  OnnxWriter w;
  const std::string x = w.Convert("DequantizeLinear", w.Input("x", {6}, Type::kInt8), 1);
  const CompileResult result = CompileSoundly(w.Finish({w.Convert("QuantizeLinear", x, 2)}));
  EXPECT_THAT((RunOnce<int8_t, int8_t>(result, {-3, -1, 1, 3, 5, 127})), ElementsAre(-2, 0, 0, 2, 2, 64));
}

TEST(OnnxArithmetic, RoundsALayerOnce) {
  // To multiply by 0.3, TFLite rounds the product with 0.6 and then halves that, which would give 1, 3 and -1.
  OnnxWriter w;
  const std::string x = w.Convert("DequantizeLinear", w.Input("x", {3, 1}, Type::kInt8), 1);
  const std::string weight = w.Convert("DequantizeLinear", w.Constant(Type::kInt8, {1, 1}, {1}), 0.3);
  const CompileResult result = CompileSoundly(w.Finish({w.Convert("QuantizeLinear", w.Add("MatMul", {x, weight}), 1)}));
  EXPECT_THAT((RunOnce<int8_t, int8_t>(result, {1, 8, -1})), ElementsAre(0, 2, 0));
}

TEST(OnnxArithmetic, TakesAnInputOfPixelsThatIsCastToFloats) {
  OnnxWriter w;
  const std::string floats = w.Add("Cast", {w.Input("x", {3}, Type::kUint8)}, {{"to", 1}});
  const std::string unit = w.Add("Div", {floats, w.Constant(Type::kFloat32, {}, {255})});
  const CompileResult result = CompileSoundly(w.Finish({w.Convert("QuantizeLinear", unit, 0.01)}));
  EXPECT_THAT((RunOnce<int8_t, uint8_t>(result, {0, 51, 255})), ElementsAre(0, 20, 100));
  EXPECT_THAT(result.report.cpu_operators, IsEmpty());
}

TEST(OnnxArithmetic, LooksUpEmbeddingsFromEitherEnd) {
  OnnxWriter w;
  const std::string table = w.Convert("DequantizeLinear", w.Constant(Type::kInt8, {3, 2}, {1, 2, 3, 4, 5, 6}), 0.5);
  const std::string rows = w.Add("Gather", {table, w.Input("ids", {1, 2}, Type::kInt64)});
  const CompileResult result = CompileOnnx(w.Finish({w.OnGrid(rows, 0.5)}));
  ASSERT_EQ(result.message, "");
  EXPECT_THAT((RunOnce<float, int64_t>(result, {1, -1})), ElementsAre(1.5, 2, 2.5, 3));
}

TEST(OnnxArithmetic, IsVerifiedWithTheRoundingOfTheCpuForWhatRunsThere) {
  CompileOptions options = OnnxOptions();
  options.cpu_operator_types = {"CONV_2D", "MEAN"};
  EXPECT_THAT(CompileSoundly(OnnxCase("onnx_net_resnet8"), options).report.cpu_operators,
              Contains(Field(&OperatorNote::type, "Conv")));
}

TEST(OnnxReport, NamesNodesAndSaysOnceHowResultsMayDiffer) {
  OnnxWriter w;
  const std::string conv = w.Conv(w.OnGrid(w.Input("x", {1, 3, 4, 5})), 3, 2);
  const Report report = CompileSoundly(w.Finish({w.Add("LogSoftmax", {w.OnGrid(conv)})})).report;
  EXPECT_THAT(report.layers, Contains(AllOf(Field(&LayerReport::name, "n3"), Field(&LayerReport::source_type, "Conv"),
                                            Field(&LayerReport::source_operators, Contains(3)))));
  EXPECT_THAT(report.diagnostics, Contains(Field(&Diagnostic::message,
                                                 HasSubstr("op 6 LogSoftmax 'n6' stays on the CPU: it computes in"))));
  EXPECT_THAT(report.diagnostics,
              Contains(Field(&Diagnostic::message, HasSubstr("ONNX Runtime's by a step"))).Times(1));
}

}  // namespace
}  // namespace carina::test
