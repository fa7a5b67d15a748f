#include <flatbuffers/flexbuffers.h>
#include <gmock/gmock.h>

#include <bit>

#include "core/base/error.h"
#include "core/formats/tflite/builder.h"
#include "core/formats/tflite/example.h"
#include "core/formats/tflite/file.h"
#include "tests/frontend/harness.h"

namespace carina::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;
using tflite::ElementType;
using tflite::ModelBuilder;

// What a converter stores for a result of which it knows only the rank.
tflite::Tensor Open(size_t rank, ElementType type = ElementType::kInt8) {
  return {.type = type, .shape = Shape(rank, 1), .quantization = {{1}, {0}}, .shape_signature = Shape(rank, -1)};
}

// The file with a placeholder for the shape of every result.
Bytes WithPlaceholders(const Bytes& file) {
  tflite::Model model = tflite::Read(file);
  for (const tflite::Operator& op : model.subgraphs[0].operators) {
    for (const int output : op.outputs) {
      tflite::Tensor& result = model.subgraphs[0].tensors[output];
      result.shape_signature.assign(result.shape.size(), -1);
      result.shape.assign(result.shape.size(), 1);
    }
  }
  return tflite::Write(model);
}

// A tensor's shape, or nothing if it is not known.
std::optional<Shape> Inferred(const Bytes& file, int tensor, int subgraph = 0) {
  const Source source(file);
  const tflite::Tensor& result = source.function(subgraph).tensors[tensor];
  return result.has_open_shape() ? std::nullopt : std::optional(result.shape);
}

TEST(Shapes, ANetworkOfPlaceholdersImportsAsItDoesWithItsShapes) {
  ModelBuilder b;
  int x = b.Conv(b.Input({1, 13, 11, 3}), 8, {3, 2, 2, 1, tflite::kValid, tflite::kRelu, 1, 2});
  x = b.Pool("MAX_POOL_2D", b.Depthwise(b.Pad(x, {0, 1, 0, 0}, {0, 0, 2, 0}), {3, 3}, 2), {2, 2, 2, 2});
  x = b.Resize("RESIZE_BILINEAR", b.TransposeConv(x, 4, {2, 2, 2, 2}), 5, 7);
  x = b.Concatenate({b.Binary("MUL", x, b.Reduce("MEAN", x, {1, 2})), b.Slice(x, {0, 0, 0, 1}, {1, 5, 7, 2})}, 3);
  x = b.FullyConnected(b.Reshape(b.Transpose(x, {0, 2, 3, 1}), {21, 10}), 3);

  for (const Bytes& file : {b.Finish({x}), ExampleNetwork()})
    EXPECT_EQ(ToString(ImportedFile(WithPlaceholders(file)).graph()), ToString(ImportedFile(file).graph()));
}

TEST(Shapes, EachRuleGivesTheShapeThatTfliteDoes) {
  struct Input {
    Shape shape;
    Values constant;
  };
  struct Case {
    std::string type;
    std::vector<Input> inputs;
    Shape expected;
    tflite::Options options;
    int results = 1;  // The last is checked.
  };
  const auto ints = [](const Values& values) { return Input{{std::ssize(values)}, values}; };
  const auto scalar = [](int64_t value) { return Input{{}, {value}}; };
  const Input x{{2, 6, 4, 8}};
  const tflite::Options strides{"Conv3DOptions", {{"padding", 1}, {"stride_d", 1}, {"stride_h", 2}, {"stride_w", 3}}};
  const Case cases[] = {
      {"SPACE_TO_BATCH_ND", {x, ints({2, 3}), {{2, 2}, {1, 1, 0, 2}}}, {12, 4, 2, 8}},
      {"SPACE_TO_BATCH_ND", {{{1, 9, 5}}, ints({4}), {{1, 2}, {0, 3}}}, {4, 3, 5}},
      {"BATCH_TO_SPACE_ND", {x, ints({1, 2}), {{2, 2}, {1, 0, 2, 1}}}, {1, 5, 5, 8}},
      {"SPACE_TO_DEPTH", {x}, {2, 3, 2, 32}, {"SpaceToDepthOptions", {{"block_size", 2}}}},
      {"DEPTH_TO_SPACE", {x}, {2, 12, 8, 2}, {"DepthToSpaceOptions", {{"block_size", 2}}}},
      {"RESHAPE", {x, ints({3, -1})}, {3, 128}},
      {"RESHAPE", {x}, {48, 8}, {"ReshapeOptions", {{"new_shape", Shape{-1, 8}}}}},
      {"SQUEEZE", {{{1, 3, 1}}}, {3}},
      {"SQUEEZE", {{{1, 3, 1}}}, {1, 3}, {"SqueezeOptions", {{"squeeze_dims", Shape{-1}}}}},
      {"EXPAND_DIMS", {x, scalar(-2)}, {2, 6, 4, 1, 8}},
      {"PACK", {x, x, x}, {2, 3, 6, 4, 8}, {"PackOptions", {{"axis", 1}}}},
      {"UNPACK", {x}, {6, 4, 8}, {}, 2},
      {"SPLIT", {scalar(1), x}, {2, 2, 4, 8}, {}, 3},
      {"SPLIT_V", {x, ints({3, -1}), scalar(-1)}, {2, 6, 4, 5}, {}, 2},
      {"TILE", {x, ints({1, 2, 3, 1})}, {2, 12, 12, 8}},
      {"SLICE", {x, ints({0, 2, 0, 0}), ints({1, -1, 2, 8})}, {1, 4, 2, 8}},
      {"SLICE", {x, {{4}}, ints({1, 3, 2, 8})}, {1, 3, 2, 8}},
      {"STRIDED_SLICE",
       {x, ints({1, 0, 0, -1}), ints({2, 0, 0, 0}), ints({1, 1, 1, -3})},
       {1, 6, 4, 3},
       {"StridedSliceOptions", {{"shrink_axis_mask", 1}, {"new_axis_mask", 2}, {"ellipsis_mask", 4}}}},
      {"GATHER", {x, {{2, 5}}}, {2, 6, 5, 8}, {"GatherOptions", {{"axis", 2}, {"batch_dims", 1}}}},
      {"GATHER_ND", {x, {{7, 2}}}, {7, 4, 8}},
      {"EMBEDDING_LOOKUP", {{{3}}, x}, {3, 6, 4, 8}},
      {"ONE_HOT", {{{2, 3}}, scalar(5), scalar(1), scalar(0)}, {2, 3, 5}, {"OneHotOptions", {{"axis", -1}}}},
      {"SUM", {x, ints({1, -3, 3})}, {2, 4}},
      {"ARG_MAX", {x, scalar(1)}, {2, 4, 8}},
      {"TOPK_V2", {x, scalar(3)}, {2, 6, 4, 3}, {}, 2},
      {"SELECT_V2", {{{3, 1}}, {{4}}, {{2, 1, 1}}}, {2, 3, 4}},
      {"FILL", {ints({4, 5}), scalar(0)}, {4, 5}},
      {"RANGE", {scalar(9), scalar(2), scalar(-3)}, {3}},
      {"FULLY_CONNECTED", {x, {{5, 8}}}, {2, 6, 4, 5}, {"FullyConnectedOptions", {{"keep_num_dims", 1}}}},
      {"BATCH_MATMUL", {x, {{1, 5, 8}}}, {2, 6, 4, 5}, {"BatchMatMulOptions", {{"adj_y", 1}}}},
      {"CONV_3D", {{{1, 5, 7, 9, 2}}, {{2, 3, 3, 2, 4}}}, {1, 4, 3, 3, 4}, strides},
      {"RFFT2D", {{{3, 1, 200}}, ints({1, 256})}, {3, 1, 129}},
  };
  for (const Case& each : cases) {
    ModelBuilder b;
    std::vector<int> inputs;
    for (const auto& [shape, constant] : each.inputs)
      inputs.push_back(constant.empty() ? b.Input(shape, ElementType::kInt32)
                                        : b.Constant({.type = ElementType::kInt32, .shape = shape}, constant));
    int last = b.Add(each.type, inputs, Open(1, ElementType::kInt32), each.options);
    for (int k = 1; k < each.results; ++k) b.subgraph().operators[0].outputs.push_back(last = b.AddTensor(b[last]));
    EXPECT_EQ(Inferred(b.Finish({last}), last), each.expected) << each.type;
  }
}

TEST(Shapes, AReshapeFollowsTheShapeThatIsComputedBehindACpuOperator) {
  ModelBuilder b;
  const int x = b.Add("CUMSUM", {b.Input({1, 24, 8}), b.Ints({1})}, Open(3));
  const int shape = b.Add("SHAPE", {x}, Open(1, ElementType::kInt32));
  const int leading = b.Add("GATHER", {shape, b.Ints({0, 1})}, Open(1, ElementType::kInt32));
  const int rows = b.Add("REDUCE_PROD", {leading, b.Ints({0})}, Open(1, ElementType::kInt32),
                         {"ReducerOptions", {{"keep_dims", 1}}});
  const int wanted = b.Add("CONCATENATION", {rows, b.Ints({8})}, Open(1, ElementType::kInt32));
  const int y = b.Add("RELU", {b.Add("RESHAPE", {x, wanted}, Open(2))}, Open(2));
  const Bytes file = b.Finish({y});

  EXPECT_EQ(Inferred(file, y), (Shape{24, 8}));
  EXPECT_THAT(ImportedFile(file).Names(), ElementsAre("host", "rescale"));
}

TEST(Shapes, ASizeThatIsComputedInFloatingPointFolds) {
  ModelBuilder b;
  const int x = b.Input({1, 4, 6, 3});
  const int sides = b.Add("SLICE", {b.Add("SHAPE", {x}, Open(1, ElementType::kInt32)), b.Ints({1}), b.Ints({2})},
                          Open(1, ElementType::kInt32));
  const int factor = b.Constant({.type = ElementType::kFloat32}, {std::bit_cast<int32_t>(1.5F)});
  const int scaled =
      b.Add("MUL", {b.Add("CAST", {sides}, Open(1, ElementType::kFloat32)), factor}, Open(1, ElementType::kFloat32));
  const int y = b.Add("RESIZE_NEAREST_NEIGHBOR", {x, b.Add("CAST", {scaled}, Open(1, ElementType::kInt32))}, Open(4));
  const Bytes file = b.Finish({y});

  EXPECT_EQ(Inferred(file, y), (Shape{1, 6, 9, 3}));
  EXPECT_THAT(ImportedFile(file).Names(), ElementsAre("resize_nearest"));
}

TEST(Shapes, PositionsThatAreCountedFromAShapeFold) {
  ModelBuilder b;
  const int length = b.Add("SHAPE", {b.Input({7})}, Open(1, ElementType::kInt32));
  const int positions = b.Add("RANGE", {b.Ints({1}), length, b.Ints({2})}, Open(1, ElementType::kInt32));
  const int joint = b.Add("BROADCAST_ARGS", {positions, b.Ints({1})}, Open(1, ElementType::kInt32));

  const ImportedFile model(b.Finish({joint}));

  EXPECT_THAT(model.Names(), IsEmpty());
  EXPECT_THAT(model.Run({Sequence(1, 7)}), ElementsAre(1, 3, 5));
}

TEST(Shapes, AnOpenAxisInTheShapeItselfIsInferredToo) {
  ModelBuilder b;
  const int y = b.Add("RESHAPE", {b.Input({2, 6}), b.Ints({-1, 4})}, {.shape = {-1, 4}});
  EXPECT_EQ(Inferred(b.Finish({y}), y), (Shape{3, 4}));
}

TEST(Shapes, AnInputThatIsTooSmallAtItsStoredSizeIsNamed) {
  ModelBuilder b;
  const int x = b.Input({1, 8, 8, 3});
  const int y = b.Conv(x, 4, {.height = 3, .width = 3, .padding = tflite::kValid});
  b[x] = Open(4);
  b[y] = Open(4);
  EXPECT_THAT([&] { Inferred(b.Finish({y}), y); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("operator 0 CONV_2D"), HasSubstr("shape that you need"))));
}

TEST(Shapes, AResultThatTurnsOutTooLargeIsRefused) {
  ModelBuilder b;
  const int y = b.Add("TILE", {b.Input({4, 4}), b.Ints({INT32_MAX, INT32_MAX})}, Open(2));
  EXPECT_THAT([&] { Inferred(b.Finish({y}), y); }, ThrowsMessage<InputError>(HasSubstr("too large")));
}

TEST(Shapes, TheResultsOfADetectionFollowFromItsOptions) {
  flexbuffers::Builder options;
  options.Map([&] {
    options.Int("max_detections", 10);
    options.Int("max_classes_per_detection", 2);
  });
  options.Finish();
  ModelBuilder b;
  std::vector<int> results = {b.Add("CUSTOM", {b.Input({1, 50, 4}), b.Input({1, 50, 3})}, {})};
  for (int k = 1; k < 4; ++k) results.push_back(b.AddTensor({}));
  tflite::Operator& op = b.subgraph().operators[0];
  op.outputs = results;
  op.custom_code = tflite::kDetectionOperator;
  op.custom_options = options.GetBuffer();
  const Bytes file = b.Finish(results);

  EXPECT_EQ(Inferred(file, results[0]), (Shape{1, 20, 4}));
  EXPECT_EQ(Inferred(file, results[1]), (Shape{1, 20}));
  EXPECT_EQ(Inferred(file, results[2]), (Shape{1, 20}));
  EXPECT_EQ(Inferred(file, results[3]), Shape{1});

  op.custom_options = op.custom_options.first(9);
  EXPECT_EQ(Inferred(b.Finish(results), results[0]), std::nullopt);
}

TEST(Shapes, OnlyABuiltinOperatorWithoutARuleIsTakenToKeepTheBatch) {
  for (const auto& [type, expected] :
       {std::pair<std::string, std::optional<Shape>>{"BUILTIN_400", Shape{1, 5}}, {"CUSTOM", std::nullopt}}) {
    ModelBuilder b;
    const int x = b.Input({1, 3});
    b[x].shape_signature = {-1, 3};
    const int y = b.Add(type, {x}, {.shape = {1, 5}, .shape_signature = {-1, 5}});
    EXPECT_EQ(Inferred(b.Finish({y}), y), expected) << type;
  }
}

TEST(Shapes, ALoopKeepsTheShapeThatItCarriesUnlessItsBodyChangesThat) {
  for (const bool grows : {false, true}) {
    ModelBuilder b, condition, body;
    const int y = b.Add("WHILE", {b.Input({6})}, Open(1),
                        {"WhileOptions", {{"cond_subgraph_index", 1}, {"body_subgraph_index", 2}}});
    condition.subgraph().inputs = {condition.AddTensor(Open(1))};
    condition.Finish({condition.Constant({.type = ElementType::kBool}, {0})});
    body.subgraph().inputs = {body.AddTensor(Open(1))};
    const int next = body.Add("TILE", {0, body.Ints({grows ? 2 : 1})}, Open(1));
    body.Finish({next});
    b.model().subgraphs.push_back(condition.subgraph());
    b.model().subgraphs.push_back(body.subgraph());
    const Bytes file = b.Finish({y});

    const std::optional<Shape> expected = grows ? std::nullopt : std::optional(Shape{6});
    EXPECT_EQ(Inferred(file, y), expected);
    EXPECT_EQ(Inferred(file, 0, 1), expected);
    EXPECT_EQ(Inferred(file, next, 2), expected);
  }
}

}  // namespace
}  // namespace carina::test
