#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/check/verify/host_runner.h"
#include "core/formats/tflite/builder.h"
#include "core/formats/tflite/example.h"
#include "core/frontend/operator_list.h"
#include "tests/frontend/harness.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using tflite::ElementType;
using tflite::ModelBuilder;

tflite::Tensor Floats(std::vector<int64_t> shape) { return {.type = ElementType::kFloat32, .shape = std::move(shape)}; }

TEST(TfliteImport, AConvolutionGetsItsPaddingScalesAndClamp) {
  ModelBuilder b;
  const int x = b.Input({1, 1, 4, 1});
  b[x].quantization = {{0.5F}, {1}};
  const int weights = b.Constant({.shape = {1, 1, 2, 1}, .quantization = {{0.5F}, {0}}}, {2, 4});
  const int bias = b.Constant({.type = ElementType::kInt32, .shape = {1}}, {6});
  const int y =
      b.Add("CONV_2D", {x, weights, bias}, {.shape = {1, 1, 4, 1}, .quantization = {{0.5F}, {-3}}},
            {"Conv2DOptions", {{"stride_w", 1}, {"stride_h", 1}, {"fused_activation_function", tflite::kRelu6}}});

  EXPECT_THAT(ImportedFile(b.Finish({y})).Run({{2, 3, -9, 21}}), ElementsAre(5, -3, 9, 9));
}

TEST(TfliteImport, TheExampleNetworkIsWhollyImportedAndItsLayersSpread) {
  const ImportedFile model(ExampleNetwork());
  EXPECT_THAT(model.Names(), testing::Not(testing::Contains("host")));
  const Values scores = model.Run(model.RandomInputs());
  EXPECT_GT(std::set(scores.begin(), scores.end()).size(), 3);
}

TEST(TfliteImport, AShapeComputationFolds) {
  ModelBuilder b;
  const int x = b.Input({1, 2, 3});
  const int shape = b.Add("SHAPE", {x}, {.type = ElementType::kInt32, .shape = {3}});
  const int y = b.Add("TILE", {x, b.Transpose(shape, {0})}, b.Like(ElementType::kInt8, {1, 4, 9}));

  EXPECT_THAT(ImportedFile(b.Finish({y})).Names(), ElementsAre("slice"));
}

TEST(TfliteImport, SparseBlocksAreFilledWithZeros) {
  ModelBuilder b;
  const int stored = b.Constant({.shape = {6}}, {1, 2, 3, 4, 5, 6});
  b[stored].shape = {2, 4};
  b[stored].sparsity = {{0, 1, 2}, {1}, {{false, 2}, {true, 0, {0, 1, 3}, {1, 0, 1}}, {false, 2}}};
  const int y = b.Add("DENSIFY", {stored}, {.shape = {2, 4}});
  EXPECT_THAT(ImportedFile(b.Finish({y})).Run({}), ElementsAre(0, 0, 1, 2, 3, 4, 5, 6));

  b[stored].sparsity.levels[1].indices[0] = 2;
  EXPECT_THAT([&] { ImportedFile{b.Finish({y})}; }, ThrowsMessage<InputError>(HasSubstr("description is damaged")));
}

TEST(TfliteImport, AFloatFunctionBetweenConversionsIsOneTable) {
  ModelBuilder b;
  const int x = b.Input({256});
  const int floats = b.Add("DEQUANTIZE", {x}, Floats({256}));
  const int product = b.Add("MUL", {floats, b.Add("SIN", {floats}, Floats({256}))}, Floats({256}));
  const int y = b.Add("QUANTIZE", {product}, b.Like(ElementType::kInt8, {256}));
  const Bytes file = b.Finish({y});

  const ImportedFile table(file), on_cpu(file, {.cpu_operator_types = {"SIN"}});

  EXPECT_EQ(table.Names().size(), 1);
  EXPECT_THAT(table.graph().operations[0].origin, testing::UnorderedElementsAre(0, 1, 2, 3));
  EXPECT_THAT(on_cpu.Names(), ElementsAre("host", "host", "host", "host"));
  EXPECT_EQ(table.Run({Sequence(-128, 127)}), on_cpu.Run({Sequence(-128, 127)}));
}

TEST(TfliteImport, WholeNumbersAreQuantisedByTableWhileTheyFitOne) {
  for (const auto& [scale, operations] : {std::pair{0.18F, 1}, {1.0F, 1}, {1.5F, 2}}) {
    ModelBuilder b;
    const int floats = b.Add("CAST", {b.Input({1001}, ElementType::kInt32)}, Floats({1001}));
    const Bytes file = b.Finish({b.Add("QUANTIZE", {floats}, {.shape = {1001}, .quantization = {{scale}, {-100}}})});

    const ImportedFile model(file), on_cpu(file, {.cpu_operator_types = {"CAST"}});

    EXPECT_EQ(model.Names().size(), operations);
    EXPECT_EQ(model.Run({Sequence(-500, 500)}), on_cpu.Run({Sequence(-500, 500)}));
  }
}

TEST(TfliteImport, AFloatModelGetsOneWarning) {
  ModelBuilder b;
  int x = b.Input({1, 4}, ElementType::kFloat32);
  for (int layer = 0; layer < 3; ++layer) x = b.Add("FULLY_CONNECTED", {x, b.RandomConstant({4, 4})}, Floats({1, 4}));

  const ImportedFile model(b.Finish({x}));

  EXPECT_THAT(model.imported().warnings,
              ElementsAre(AllOf(HasSubstr("dynamic range"), HasSubstr("representative_dataset"))));
  EXPECT_THAT(model.imported().covered_by_warning, ElementsAre(0, 1, 2));
  EXPECT_THAT([&] { model.Run({{0, 0, 0, 0}}); }, ThrowsMessage<InputError>(HasSubstr("operator 0 FULLY_CONNECTED")));
}

TEST(TfliteImport, AKeptOperatorBecomesAHostThatStillRuns) {
  ModelBuilder b;
  const Bytes file = b.Finish({b.Unary("TANH", b.Conv(b.Input({1, 5, 7, 3}), 4, {3, 2}))});

  const ImportedFile whole(file), split(file, {.kept = {{0, {"it is too wide", "narrow it"}}}});

  EXPECT_EQ(split.First<Host>().reason, "it is too wide");
  EXPECT_EQ(split.First<Host>().remedy, "narrow it");
  EXPECT_EQ(split.First<Host>().inputs.size(), 1);
  EXPECT_EQ(split.Run(whole.RandomInputs()), whole.Run(whole.RandomInputs()));
}

TEST(TfliteImport, AnAxisOfOneBroadcastsToAnEmptyOne) {
  ModelBuilder b;
  const int full = b.Input({1, 2}, ElementType::kFloat32), empty = b.Input({0, 1}, ElementType::kFloat32);
  const Bytes file = b.Finish({b.Add("ADD", {full, empty}, Floats({0, 2}))});
  const Source source(file);
  const std::vector<Tensor> inputs = {{{DataType::kFloat32, {1, 2}}, Bytes(8)},
                                      {{DataType::kFloat32, {0, 1}}, Bytes()}};
  EXPECT_THAT(HostRunner(source).Run(0, inputs).at(0).type().shape, ElementsAre(0, 2));
}

TEST(TfliteImport, EveryQuantisedQuotientIsTheNearest) {
  for (const float scale : {0.0546F, 0.9F, 40.0F}) {
    ModelBuilder b;
    const int x = b.Input({256, 1}, ElementType::kUint8), divisor = b.Input({255}, ElementType::kUint8);
    b[x].quantization = {{0.0566F}, {123}};
    b[divisor].quantization = {{0.02F}, {0}};
    const int y = b.Add("DIV", {x, divisor},
                        {.type = ElementType::kUint8, .shape = {256, 255}, .quantization = {{scale}, {135}}});
    const Values quotients = ImportedFile(b.Finish({y})).Run({Sequence(0, 255), Sequence(1, 255)});

    for (int top = 0; top < 256; ++top) {
      for (int bottom = 1; bottom < 256; ++bottom) {
        const double exact = std::clamp((top - 123) * 0.0566 / (bottom * 0.02) / scale + 135, 0.0, 255.0);
        ASSERT_NEAR(quotients[top * 255 + bottom - 1], exact, 0.501) << top << " / " << bottom << " at " << scale;
      }
    }
  }
}

TEST(TfliteImport, AnInexactResizeNeedsPermission) {
  ModelBuilder b;
  const Bytes file = b.Finish({b.Resize("RESIZE_BILINEAR", b.Input({1, 1, 2, 1}, ElementType::kUint8), 1, 6)});

  const ImportedFile strict(file), loose(file, {.allow_inexact = true});

  EXPECT_THAT(strict.First<Host>().remedy, HasSubstr("--allow-inexact"));
  EXPECT_THAT(loose.imported().inexact, ElementsAre(testing::Field(&OperatorNote::type, "RESIZE_BILINEAR")));
  EXPECT_THAT(loose.Run({{0, 90}}), ElementsAre(0, 30, 60, 90, 90, 90));
}

// TFLite's step is 32/1024 here, which takes the last output beyond the input.
TEST(TfliteImport, ABilinearResizeWhoseRoundedStepOvershootsRepeatsTheLastPixel) {
  ModelBuilder b;
  const ImportedFile model(b.Finish({b.Resize("RESIZE_BILINEAR", b.Input({1, 1, 2, 1}), 1, 65)}));

  const Values output = model.Run({{-100, 77}});

  EXPECT_THAT(Values(output.begin() + 32, output.end()), testing::Each(77));
}

TEST(TfliteImport, ShapesThatDependOnDataStayOnTheCpu) {
  ModelBuilder b;
  const int found = b.Add("WHERE", {b.Input({9}, ElementType::kBool)},
                          {.type = ElementType::kInt64, .shape = {1, 1}, .shape_signature = {-1, 1}});
  const int y = b.Add("CAST", {found}, {.type = ElementType::kInt32, .shape = {1, 1}, .shape_signature = {-1, 1}});

  EXPECT_THAT(ImportedFile(b.Finish({y})).Names(), ElementsAre("host", "host"));
}

TEST(TfliteImport, AConvolutionBetweenBatchMovesIsDilated) {
  ModelBuilder b;
  const int x = b.Input({1, 7, 8, 3}), block = b.Ints({2, 3});
  const auto amounts = [&](const Values& values) {
    return b.Constant({.type = ElementType::kInt32, .shape = {2, 2}}, values);
  };
  const int split = b.Add("SPACE_TO_BATCH_ND", {x, block, amounts({2, 3, 3, 4})},
                          {.shape = {6, 6, 5, 3}, .quantization = b[x].quantization});
  const int conv = b.Conv(split, 4, {.height = 3, .width = 3, .padding = tflite::kValid});
  const Bytes file = b.Finish(
      {b.Add("BATCH_TO_SPACE_ND", {conv, block, amounts({1, 0, 0, 1})}, b.Like(ElementType::kInt8, {1, 7, 8, 4}))});

  const ImportedFile fused(file), apart(file, {.cpu_operator_types = {"SPACE_TO_BATCH_ND"}});

  EXPECT_THAT(fused.Names(), ElementsAre("conv"));
  EXPECT_EQ(fused.Run(fused.RandomInputs()), apart.Run(fused.RandomInputs()));
}

TEST(TfliteImport, SvdfKeepsItsStateBetweenRuns) {
  ModelBuilder b;
  const Quantization unit = {{1}, {0}};
  const int x = b.Input({1, 1});
  b[x].quantization = unit;
  const std::vector<int> inputs = {x, b.Constant({.shape = {2, 1}, .quantization = unit}, {1, 2}),
                                   b.Constant({.shape = {2, 2}, .quantization = unit}, {3, 1, 5, 1}),
                                   b.Constant({.type = ElementType::kInt32, .shape = {1}}, {7}),
                                   b.AddTensor({.shape = {1, 4}, .quantization = {{1}, {-9}}, .is_variable = true})};
  const Bytes file =
      b.Finish({b.Add("SVDF", inputs, {.shape = {1, 1}, .quantization = unit}, {"SVDFOptions", {{"rank", 2}}})});
  const Source source(file);
  HostRunner runner(source);
  const auto step = [&](int64_t value) {
    return runner.Run(0, std::vector{Tensor::FromValues({DataType::kInt8, {1, 1}}, {&value, 1})})[0][0];
  };

  EXPECT_EQ(step(2), 7 + 2 + 4);
  EXPECT_EQ(step(1), 7 + (3 * 2 + 1) + (5 * 4 + 2));
}

TEST(TfliteImport, OperandsThatDoNotSuitTheirOperatorAreNamed) {
  const std::pair<std::function<int(ModelBuilder&, int)>, std::string> faults[] = {
      {[](ModelBuilder& b, int x) { return b.Add("CONV_2D", {x}, b[x]); },
       "operator 0 CONV_2D 't0': it has too few inputs"},
      {[](ModelBuilder& b, int x) { return b.Add("TRANSPOSE", {x, b.Ints({0, 1, 1, 3})}, b[x]); }, "repeats axis 1"},
      {[](ModelBuilder& b, int x) { return b.Add("MEAN", {x, b.Ints({4})}, b[x]); }, "axis 4 is out of range"},
      {[](ModelBuilder& b, int x) { return b.Slice(x, {0, 3, 0, 0}, {1, 3, 7, 3}); }, "axis 1 has 5"},
      {[](ModelBuilder& b, int x) { return b.Add("GATHER", {x, b.Ints({1})}, b[x]); }, "index 1 is outside 0 to 0"},
      {[](ModelBuilder& b, int x) { return b.Binary("ADD", x, b.Input({2})); }, "do not broadcast"},
      {[](ModelBuilder& b, int x) { return b.Reshape(x, {7}); }, "105 elements"},
  };
  for (const auto& [add, message] : faults) {
    ModelBuilder b;
    const Bytes file = b.Finish({add(b, b.Input({1, 5, 7, 3}))});
    EXPECT_THAT([&] { Source(file).Import(0); }, ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

TEST(Source, SaysWhatAForeignFileIs) {
  const std::pair<std::string, std::string> files[] = {{"", "empty"},
                                                       {"\x1f\x8b\x08", "gzip"},
                                                       {"PK\x03\x04 config.json", "zip"},
                                                       {"\x08\x07\x12\x04test", "ONNX"},
                                                       {"\n<!DOCTYPE html>", "web page"},
                                                       {"const char g[] = {0x1c,", "C source"},
                                                       {"\x01\x02\x03", "not a TFLite, TOSA or ONNX"}};
  for (const auto& [text, message] : files) {
    const Bytes file(text.begin(), text.end());
    EXPECT_THAT([&] { Source{file}; }, ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

TEST(OperatorsPage, IsCurrent) {
  const Bytes page = ReadBytes(SourceDir() / "docs" / "operators.md");
  EXPECT_TRUE(std::string(page.begin(), page.end()).ends_with(OperatorTables()))
      << "replace the tables of docs/operators.md by the output of `carina ops --markdown`";
}

TEST(TfliteImport, ABiasThatCouldOverflowItsSumStaysOnTheCpu) {
  for (const int64_t value : {INT64_MIN, int64_t{1} << 47}) {
    ModelBuilder b;
    const int x = b.Input({1, 1}, ElementType::kInt16);
    const int weights = b.Constant({.shape = {1, 1}, .quantization = {{0.5F}, {0}}}, {2});
    const int bias = b.Constant({.type = ElementType::kInt64, .shape = {1}}, {value});
    const int y = b.Add("FULLY_CONNECTED", {x, weights, bias}, b.Like(ElementType::kInt16, {1, 1}));
    EXPECT_THAT(ImportedFile(b.Finish({y})).First<Host>().reason, HasSubstr("more than 48 bits"));
  }
}

TEST(TfliteImport, ACpuOperatorReadsAVariable) {
  ModelBuilder b;
  const int state = b.AddTensor({.shape = {2}, .quantization = {{0.5F}, {3}}, .is_variable = true});
  const int real = b.Add("DEQUANTIZE", {state}, Floats({2}));
  const int y = b.Add("QUANTIZE", {real}, {.shape = {2}, .quantization = {{1.0F}, {7}}});
  EXPECT_THAT(ImportedFile(b.Finish({y})).Run({}), ElementsAre(7, 7));
}

TEST(TfliteImport, SparseTensorsThatShareABufferShareTheLimitOnGrowth) {
  constexpr int kStored = 1 << 16, kRows = 1000;
  ModelBuilder b;
  const int first = b.RandomConstant({kStored});
  b[first].shape = {kRows, kStored};
  b[first].sparsity = {{0, 1}, {}, {{true, 0, {0, 1}, {0}}, {false, kStored}}};
  const Bytes one = b.Finish({first});
  EXPECT_EQ(Source(one).subgraph_count(), 1);
  const Bytes two = b.Finish({first, b.AddTensor(b[first])});
  EXPECT_THAT([&] { const Source source(two); }, ThrowsMessage<InputError>(HasSubstr("unfold into 131072000 bytes")));
}

TEST(TfliteImport, OperatorsStopExpandingAtTheLimit) {
  ModelBuilder b;
  int x = b.Input({1, 8});
  for (int k = 0; k < 50'000; ++k) x = b.Unary("SOFTMAX", x);
  EXPECT_THAT([&] { ImportedFile{b.Finish({x})}; }, ThrowsMessage<InputError>(HasSubstr("more than 1000000")));
}

TEST(TfliteImport, ConstantsStopGrowingAtTheLimitOfFolding) {
  ModelBuilder b;
  int tiled = b.RandomConstant({1024});
  for (int k = 0; k < 10; ++k)
    tiled =
        b.Add("TILE", {tiled, b.Ints({4})}, {.shape = {4 * b[tiled].shape[0]}, .quantization = b[tiled].quantization});
  const ImportedFile imported(b.Finish({tiled}));
  EXPECT_THAT(imported.Names(), ElementsAre("slice", "slice", "slice"));
}

}  // namespace
}  // namespace carina::test
