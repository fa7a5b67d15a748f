#include "core/graph/passes/passes.h"

#include <gmock/gmock.h>

#include "tests/graph/support/graphs.h"

namespace carina::test {
namespace {

using Kind = Elementwise::Kind;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;
using enum DataType;
constexpr Window kThreeByFive = {{.kernel = 3}, {.kernel = 5}};

// The names of the operations that are left, after checking that the results hold.
std::vector<std::string> After(const std::vector<Rule>& rules, const Graph& before,
                               std::string_view accelerator = "ethos-u55-128") {
  const Graph after = Rewritten(before, rules, accelerator);
  EXPECT_TRUE(SameResults(before, after));
  return OpNames(after);
}

Graph PaddedConv(const std::vector<int64_t>& before, int64_t value) {
  GraphSketch b;
  return b.Finish({b.Convolve(b.Padded(b.In({1, 5, 7, 3}), before, {0, 1, 0, 0}, value), 4, kThreeByFive)});
}

TEST(FoldPad, RemovesThePad) {
  EXPECT_THAT(After(FuseRules(), PaddedConv({0, 1, 2, 0}, GraphSketch::kZeroPoint)), ElementsAre("conv"));
}

TEST(FoldPad, KeepsAPadThatTheWindowCannotImitate) {
  EXPECT_THAT(After(FuseRules(), PaddedConv({0, 1, 2, 0}, 0)), ElementsAre("pad", "conv"));
  EXPECT_THAT(After(FuseRules(), PaddedConv({0, 1, 2, 1}, GraphSketch::kZeroPoint)), ElementsAre("pad", "conv"));
  EXPECT_THAT(After(FuseRules(), PaddedConv({0, 3, 0, 0}, GraphSketch::kZeroPoint)), ElementsAre("pad", "conv"));
}

TEST(FuseRescale, MergesAClampAndAChangeOfSign) {
  GraphSketch b;
  const ValueId conv = b.Convolve(b.In({1, 5, 7, 3}), 4, kThreeByFive);
  const ValueId result = b.Rescaled(b.Rescaled(conv, 0, kInt8, {.min = -20, .max = 90}), -128, DataType::kUint8);
  EXPECT_THAT(After(FuseRules(), b.Finish({result})), ElementsAre("conv"));
}

TEST(FuseRescale, LeavesAResultThatOthersRead) {
  GraphSketch b;
  const ValueId conv = b.Convolve(b.In({1, 5, 7, 3}), 4, kThreeByFive);
  EXPECT_THAT(After(FuseRules(), b.Finish({conv, b.Rescaled(conv, 0, kInt8, {.min = 0})})),
              ElementsAre("conv", "rescale"));
}

TEST(FuseRescale, MakesASecondRoundingATableOnlyWhereTablesAreFree) {
  GraphSketch b;
  const Graph graph =
      b.Finish({b.Rescaled(b.Convolve(b.In({1, 5, 7, 3}), 4, {}), 1, kInt8, Scaling({1234567890, 32}))});
  EXPECT_THAT(After(FuseRules(), graph, "ethos-u85-256"), ElementsAre("conv"));
  EXPECT_THAT(After(FuseRules(), graph, "ethos-u55-256"), ElementsAre("conv", "rescale"));
}

TEST(Tables, TakeInAnyFunctionOfOneTensor) {
  GraphSketch b;
  const ValueId x = b.In({2, 5, 7, 3});
  const ValueId gate = b.Binary(Kind::kMax, b.Binary(Kind::kAdd, x, 9, kInt8), 0, kInt8);
  EXPECT_THAT(After(TableRules(), b.Finish({b.Binary(Kind::kMul, x, gate, kInt8, Scaling({1, 7}))})),
              ElementsAre("rescale"));
}

TEST(Tables, LeaveAFunctionOfTwo) {
  GraphSketch b;
  const ValueId x = b.In({5, 7}), y = b.In({5, 7});
  EXPECT_THAT(After(TableRules(), b.Finish({b.Binary(Kind::kMin, b.Binary(Kind::kAdd, x, 9, kInt8), y, kInt8)})),
              ElementsAre("add", "min"));
}

TEST(SinkTranspose, CancelsThePairsBetweenConvolutions) {
  GraphSketch b;
  const ValueId nchw = b.Transposed(b.Convolve(b.In({1, 9, 11, 3}), 4, kThreeByFive), {0, 3, 1, 2});
  const ValueId padded = b.Padded(b.Binary(Kind::kAdd, nchw, b.Rescaled(nchw, 0, kInt8, {.min = 0}), kInt8),
                                  {0, 0, 1, 2}, {0, 0, 0, 1}, 5);
  EXPECT_THAT(After(SinkRules(), b.Finish({b.Convolve(b.Transposed(padded, {0, 2, 3, 1}), 2, kThreeByFive)})),
              Not(Contains("transpose")));
}

TEST(Simplify, DropsWhatIsDeadRepeatedOrUndone) {
  GraphSketch b;
  const ValueId x = b.In({4, 6});
  b.Binary(Kind::kMul, x, x, kInt8);
  const ValueId rejoined = b.Concatenated({b.SlicedAlong(x, 1, 0, 2), b.SlicedAlong(x, 1, 2, 4)}, 1);
  const ValueId three = b.Binary(Kind::kAdd, b.Scalar(kInt8, 1), 2, kInt8);
  const ValueId first = b.Binary(Kind::kSub, rejoined, three, kInt8), second = b.Binary(Kind::kSub, x, 3, kInt8);
  EXPECT_THAT(After(SimplifyRules(), b.Finish({first, second})), ElementsAre("sub"));
}

TEST(FillArray, FoldsTheWidthOfAShallowKernel) {
  GraphSketch b;
  const Graph before = b.Finish({b.Convolve(b.In({1, 49, 10, 1}), 64, {{10, 2, 1, 4}, {4, 2, 1, 1}}, 1, 1)});
  const Graph after = Rewritten(before, FillArrayRules());
  ASSERT_THAT(OpNames(after), ElementsAre("pad", "conv"));
  EXPECT_TRUE(std::get<Conv>(after.operations[1].op).folds_width);
  EXPECT_TRUE(SameResults(before, after));
}

TEST(FillArray, AddsNoPaddedChannels) {
  GraphSketch b;
  const ValueId padded = b.Padded(b.In({1, 5, 7, 16}), {0, 0, 0, 0}, {0, 0, 0, 8}, -4);
  EXPECT_THAT(After(FillArrayRules(), b.Finish({b.Binary(Kind::kSub, b.In({1, 5, 7, 24}), padded, kInt8)})),
              Not(Contains("pad")));
}

TEST(Order, GathersTheNpusWorkIntoFewRuns) {
  GraphSketch b;
  const ValueId x = b.In({8});
  std::vector<ValueId> results;
  for (int k = 0; k < 3; ++k)
    results.push_back(b.AddHost({k, {{b.Binary(Kind::kAdd, x, k, kInt8), 10 + k}}, {20 + k}}, {b.type(x)})[0]);
  Graph graph = b.Finish(results);
  EXPECT_TRUE(OrderOperations(graph));
  EXPECT_THAT(OpNames(graph), ElementsAre("add", "add", "add", "host", "host", "host"));
}

TEST(Order, PostponesALargeResultPastTheCpu) {
  GraphSketch b;
  const ValueId x = b.In({1, 8, 8, 1});
  const ValueId large = b.Convolve(x, 64, {});
  const ValueId wide =
      b.AddHost({0, {{b.Binary(Kind::kAdd, x, 1, kInt8), 10}}, {11}}, {{DataType::kFloat32, {1, 8, 8, 32}}})[0];
  const ValueId back = b.AddHost({1, {{wide, 11}}, {12}}, {b.type(x)})[0];
  Graph graph = b.Finish({b.Binary(Kind::kMul, large, back, kInt8)});
  OrderOperations(graph);
  EXPECT_THAT(OpNames(graph), ElementsAre("add", "host", "host", "conv", "mul"));
}

TEST(GraphVerifier, NamesAValueThatIsReadTooEarly) {
  GraphSketch b;
  Graph graph = b.Finish({b.Binary(Kind::kAdd, b.Binary(Kind::kAdd, b.In({4}), 1, kInt8), 2, kInt8)});
  std::swap(graph.operations[0], graph.operations[1]);
  EXPECT_THAT([&] { Verify(graph); }, ThrowsMessage<InternalError>(HasSubstr("is read before it is defined")));
}

TEST(Simplify, ASliceReachesItsPieceThroughAnyDepthOfJoins) {
  GraphSketch b;
  const ValueId x = b.In({1, 4});
  ValueId joined = b.In({2, 4});
  for (int k = 0; k < 300; ++k) joined = b.Concatenated({joined, x}, 0);
  EXPECT_THAT(After(SimplifyRules(), b.Finish({b.SlicedAlong(joined, 0, 0, 1)})), ElementsAre("slice"));
}

TEST(Simplify, ASliceReachesItsPieceThroughJoinsAndSlicesInTurn) {
  GraphSketch b;
  const ValueId x = b.In({1, 4});
  ValueId joined = b.In({3, 4});
  for (int k = 0; k < 300; ++k) joined = b.SlicedAlong(b.Concatenated({joined, x, x}, 0), 0, 0, k + 4);
  EXPECT_THAT(After(SimplifyRules(), b.Finish({b.SlicedAlong(joined, 0, 0, 1)})), ElementsAre("slice"));
}

TEST(Simplify, FindsEachPieceOfALongJoin) {
  GraphSketch b;
  std::vector<ValueId> pieces(300), parts;
  for (ValueId& piece : pieces) piece = b.In({2, 1});
  const ValueId joined = b.Concatenated(pieces, 1);
  for (int k = 0; k < 300; ++k) parts.push_back(b.SlicedAlong(joined, 1, k, 1));
  EXPECT_THAT(After(SimplifyRules(), b.Finish(parts)), testing::IsEmpty());
}

TEST(Simplify, LeavesConstantsThatWouldTakeTooLongToFold) {
  GraphSketch b;
  const ValueId map = b.Constant(Tensor({kInt8, {1, 1024, 1024, 1}}, Bytes(1 << 20)));
  const Graph graph = b.Finish({b.Pooled(Pool::Kind::kMax, map, {{.kernel = 512}, {.kernel = 512}})});
  EXPECT_THAT(OpNames(Rewritten(graph, SimplifyRules())), ElementsAre("max_pool"));
}

TEST(Tables, FollowAValueThatIsReadTwiceOnce) {
  GraphSketch b;
  ValueId value = b.Rescaled(b.In({64}), 0, kInt32);
  for (int k = 0; k < 22; ++k) value = b.Binary(Kind::kAdd, value, value, kInt32);
  EXPECT_THAT(After(TableRules(), b.Finish({b.Rescaled(value, 0, kInt8, Scaling({1, 23}))})), ElementsAre("rescale"));
}

TEST(Fuse, ListsOnlyTheBeginningOfALongChain) {
  GraphSketch b;
  ValueId value = b.In({8});
  for (int k = 0; k < 1000; ++k) {
    b.set_origin({k});
    value = b.Rescaled(value, 0, kInt8, {.min = 0});
  }
  const Graph after = Rewritten(b.Finish({value}), FuseRules());
  ASSERT_THAT(OpNames(after), ElementsAre("rescale"));
  EXPECT_THAT(after.operations[0].origin, testing::SizeIs(256));
  EXPECT_EQ(after.operations[0].origin[0], 0);
}

TEST(Verifier, AShiftThatDropsBitsKeepsItsType) {
  GraphSketch b;
  const ValueId shifted = b.Binary(Kind::kShiftLeft, b.In({4}, kInt16), 2, kInt8);
  EXPECT_THAT([&] { b.Finish({shifted}); }, ThrowsMessage<InternalError>(HasSubstr("drops bits")));
}

}  // namespace
}  // namespace carina::test
