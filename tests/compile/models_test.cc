// What becomes of the operators and tensors of a model, in the artifact and in the report.

#include <gmock/gmock.h>

#include "core/check/verify/verifier.h"
#include "core/formats/tflite/builder.h"
#include "tests/compile/compiling.h"
#include "tests/frontend/tosa_writer.h"

namespace carina {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using tflite::ElementType;
using tflite::ModelBuilder;

CompileOptions U55() { return OptionsFor("ethos-u55-128"); }

template <typename Item>
std::vector<std::string> Each(const std::vector<Item>& items, std::string Item::* field) {
  std::vector<std::string> values;
  for (const Item& item : items) values.push_back(item.*field);
  return values;
}

TEST(Artifact, HoldsTheTrueShapesOfPlaceholders) {
  ModelBuilder b;
  const int tiled = b.Add("TILE", {b.Input({1, 3}), b.Ints({4, 2})}, b.Like(ElementType::kInt8, {1, 1}));
  const int sums = b.Add("CUMSUM", {tiled, b.Ints({1})}, b.Like(ElementType::kInt8, {1, 1}));
  b[tiled].shape_signature = b[sums].shape_signature = {-1, -1};

  const Bytes file = Try(b.Finish({sums}), U55()).artifact;

  const verify::Artifact artifact = verify::LoadArtifact(file);
  const tflite::Subgraph& entry = artifact.model.subgraphs[0];
  for (const int tensor : {entry.operators.at(1).inputs[0], entry.outputs[0]}) {
    EXPECT_THAT(entry.tensors[tensor].shape, ElementsAre(4, 6));
    EXPECT_NE(artifact.subgraphs[0].arena_offsets[tensor], std::nullopt);
  }
}

TEST(Artifact, PlansNoTensorWhoseSizeIsNotKnown) {
  const std::pair<std::string, tflite::Tensor> sources[] = {{"WHERE", {.shape = {1, 1}, .shape_signature = {-1, 1}}},
                                                            {"CUSTOM", {}}};
  for (const auto& [type, result] : sources) {
    ModelBuilder b;
    const int unknown = b.Add(type, {b.Unary("RELU", b.Input({9}))}, result);

    const CompileResult compiled = Try(b.Finish({b.Add("ABS", {unknown}, result)}), U55());

    const verify::Artifact artifact = verify::LoadArtifact(compiled.artifact);
    const std::vector<tflite::Operator>& operators = artifact.model.subgraphs[0].operators;
    ASSERT_THAT(Each(operators, &tflite::Operator::type), ElementsAre("CUSTOM", type, "ABS"));
    EXPECT_NE(artifact.subgraphs[0].arena_offsets[operators[0].outputs[0]], std::nullopt);
    for (const int op : {1, 2}) EXPECT_EQ(artifact.subgraphs[0].arena_offsets[operators[op].outputs[0]], std::nullopt);
    EXPECT_THAT(Each(compiled.report.diagnostics, &Diagnostic::message), Contains(HasSubstr("is not known")).Times(2));
  }
}

TEST(Artifact, KeepsAnOperatorThatIsNewerThanTheSchemaBetweenTwoRuns) {
  // One field, at the third place, that holds 5.
  const tflite::NewerTable table{{false, 250}, {10, 0, 8, 0, 0, 0, 0, 0, 4, 0}, {5, 0, 0, 0}};
  const std::pair<std::string, tflite::Options> operators[] = {
      {"BUILTIN_400", {}}, {"BUILTIN_400", {.newer = table}}, {"RELU", {.newer = table}}};
  for (const auto& [type, options] : operators) {
    ModelBuilder b;
    const int x = b.Conv(b.Input({1, 4, 4, 8}), 8);

    const CompileResult compiled = Try(b.Finish({b.Conv(b.Add(type, {x}, b[x], options), 8)}), U55());

    EXPECT_THAT(Each(compiled.report.cpu_operators, &OperatorNote::reason), ElementsAre(HasSubstr("newer")));
    EXPECT_EQ(compiled.report.npu_runs, 2);
    const tflite::Operator kept = verify::LoadArtifact(compiled.artifact).model.subgraphs[0].operators.at(1);
    EXPECT_EQ(kept.type, type);
    EXPECT_EQ(kept.options.newer.value_or(tflite::NewerTable()).vtable, options.newer ? table.vtable : Bytes());
  }
}

TEST(Layers, ACopyIsReportedUnderTheOperatorThatCausesIt) {
  const auto types = [](int (*add)(ModelBuilder& b, int nhwc)) {
    ModelBuilder b;
    const int y = add(b, b.Transpose(b.Unary("RELU", b.Input({1, 3, 6, 5})), {0, 2, 3, 1}));
    CompileOptions options = U55();
    options.cpu_operator_types = {"RELU"};
    return Each(Sound(b.Finish({y}), options).report.layers, &LayerReport::source_type);
  };
  EXPECT_THAT(types([](ModelBuilder& b, int x) { return b.Conv(x, 8, {3, 3}); }),
              ElementsAre("RELU", "TRANSPOSE", "CONV_2D"));
  EXPECT_THAT(types([](ModelBuilder& b, int x) { return b.FullyConnected(b.Reshape(x, {1, 90}), 8); }),
              ElementsAre("RELU", "TRANSPOSE", "FULLY_CONNECTED"));
  // The transpose moves behind the sum.
  EXPECT_THAT(
      types([](ModelBuilder& b, int x) { return b.Conv(b.Binary("ADD", x, b.RandomConstant({3})), 8, {3, 3}); }),
      ElementsAre("RELU", "ADD", "TRANSPOSE", "CONV_2D"));
}

TEST(Passes, EachOptionalOneOnTheGraphIsTurnedOffByItsName) {
  struct Case {
    std::string pass;
    int (*add)(ModelBuilder& b);
  };
  const Case cases[] = {
      {"simplify",
       [](ModelBuilder& b) {
         const int x = b.Transpose(b.Conv(b.Input({1, 6, 5, 8}), 8), {0, 3, 1, 2});
         return b.Conv(b.Transpose(b.Binary("ADD", x, b.RandomConstant({8, 1, 1})), {0, 2, 3, 1}), 8);
       }},
      {"simplify",
       [](ModelBuilder& b) {
         const int x = b.Input({1, 6, 5, 8}), first = b.Pool("MAX_POOL_2D", x, {3, 3});
         return b.Binary("MUL", first, b.Pool("MAX_POOL_2D", x, {3, 3}));
       }},
      {"tables",
       [](ModelBuilder& b) {
         const int x = b.Input({64, 64});
         return b.Binary("MUL", x, b.Unary("LOGISTIC", x));
       }},
      {"fuse",
       [](ModelBuilder& b) {
         return b.Conv(b.Pad(b.Input({1, 6, 5, 8}), {0, 1, 1, 0}, {0, 1, 1, 0}), 8, {3, 3, 1, 1, tflite::kValid});
       }},
      {"fill-array", [](ModelBuilder& b) { return b.Conv(b.Input({1, 64, 64, 1}), 16, {3, 8, 1, 1, tflite::kValid}); }},
      {"output-unit",
       [](ModelBuilder& b) { return b.Resize("RESIZE_BILINEAR", b.Input({1, 6, 32, 32}), 12, 64, true); }},
      {"quick-copies",
       [](ModelBuilder& b) {
         const int x = b.Input({1, 32, 32, 16}), y = b.Unary("RELU", x);
         b[y].quantization = b[x].quantization;
         return y;
       }},
  };
  for (const Case& each : cases) {
    ModelBuilder b;
    const Bytes model = b.Finish({each.add(b)});
    CompileOptions without = U55();
    without.disabled_passes = {each.pass};
    EXPECT_LT(Sound(model, U55()).report.cycles, Sound(model, without).report.cycles) << each.pass;
  }
}

TEST(Passes, WithoutOrderTheOperatorsRunAsTheyAreListed) {
  ModelBuilder b;
  const int x = b.Input({1, 4, 4, 8}), first = b.Conv(x, 8), on_cpu = b.Unary("TANH", x);
  const Bytes model = b.Finish({first, on_cpu, b.Conv(x, 4)});
  CompileOptions options = U55();
  options.cpu_operator_types = {"TANH"};
  EXPECT_EQ(Sound(model, options).report.npu_runs, 1);
  options.disabled_passes = {"order"};
  EXPECT_EQ(Sound(model, options).report.npu_runs, 2);
}

TEST(Remedies, OfAConversionConcernOnlyTheEdgesOfTheModel) {
  ModelBuilder b;
  const tflite::Tensor floats{.type = ElementType::kFloat32, .shape = {1, 8}};
  const auto quantized = [&](int x) { return b.Add("QUANTIZE", {x}, b.Like(ElementType::kInt16, {1, 8})); };
  const auto layer = [&](int x) { return b.Add("DEQUANTIZE", {b.FullyConnected(quantized(x), 8)}, floats); };
  const int y = layer(b.Add("CUMSUM", {layer(b.Input({1, 8}, ElementType::kFloat32)), b.Ints({1})}, floats));

  EXPECT_THAT(
      Each(Try(b.Finish({y}), U55()).report.cpu_operators, &OperatorNote::remedy),
      ElementsAre(HasSubstr("--input-type int16"), "", HasSubstr("replace it"), "", HasSubstr("--output-type int16")));
}

TEST(SymmetricWeights, AreForcedWithAWarningWhereTheyWereNot) {
  const auto model = [](int64_t zero_point) {
    ModelBuilder b;
    const int y = b.FullyConnected(b.Input({2, 8}), 4);
    b[b.subgraph().operators[0].inputs[1]].quantization.zero_points = {zero_point};
    return b.Finish({y});
  };
  CompileOptions forcing = U55();
  forcing.force_symmetric_weights = true;

  const CompileResult changed = Try(model(9), forcing), unchanged = Sound(model(0), forcing);

  EXPECT_EQ(changed.artifact, unchanged.artifact);
  EXPECT_NE(Sound(model(9), U55()).artifact, unchanged.artifact);
  EXPECT_THAT(changed.report.diagnostics, ElementsAre(Field(&Diagnostic::message, HasSubstr("op 0 FULLY_CONNECTED"))));
  EXPECT_THAT(unchanged.report.diagnostics, IsEmpty());
}

TEST(SymmetricWeights, AreForcedInTosaToo) {
  using test::DType;
  const auto model = [](int64_t zero_point) {
    test::TosaWriter w;
    const std::string x = w.Tensor(DType::INT8, {1, 1, 1, 2}), y = w.Tensor(DType::INT32, {1, 1, 1, 1});
    w.Add(test::wire::Op::CONV2D,
          {x, w.Tensor(DType::INT8, {1, 1, 1, 2}, {3, 4}), w.Tensor(DType::INT32, {1}, {0}),
           w.Tensor(DType::INT8, {1}, {0}), w.Tensor(DType::INT8, {1}, {zero_point})},
          {y}, [](auto& out) {
            const std::vector<int32_t> pad(4), ones(2, 1);
            return test::wire::CreateConv2dAttributeDirect(out, &pad, &ones, &ones).Union();
          });
    w.EndBlock("main", {x}, {y});
    return w.Finish();
  };
  const test::ImportedFile forced(model(2), {.force_symmetric_weights = true});

  EXPECT_THAT(test::ImportedFile(model(2)).Run({{1, 10}}), ElementsAre(21));
  EXPECT_THAT(forced.Run({{1, 10}}), ElementsAre(43));
  EXPECT_THAT(forced.imported().warnings, ElementsAre(HasSubstr("op 0 CONV2D")));
}

}  // namespace
}  // namespace carina
