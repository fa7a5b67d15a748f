#include "core/self_test/probes.h"

#include <cmath>

#include "core/formats/tflite/builder.h"

namespace carina {
namespace {

using enum ElementType;
using enum UnprovenUse;
using tflite::ModelBuilder;

// Odd and unequal sizes, and more channels than a brick has, expose swapped axes and ragged edges.
int MapInput(ModelBuilder& b, ElementType type = kInt8) { return b.Input({1, 5, 7, type == kInt8 ? 19 : 9}, type); }

int BinaryOfMaps(ModelBuilder& b, const std::string& type) {
  const int left = MapInput(b), right = MapInput(b);
  if (type == "MAXIMUM" || type == "MINIMUM") b[right].quantization = b[left].quantization;
  return b.Binary(type, left, right);
}

int ProductOfMatrices(ModelBuilder& b, int64_t rows, int64_t length, int64_t columns) {
  const int left = b.Input({1, rows, length}), right = b.Input({1, columns, length});
  // At this scale the sums of random data seldom saturate, so that a wrong term shows.
  tflite::Tensor result = b.Like(kInt8, {1, rows, columns});
  result.quantization.scales = {b[left].scale() * b[right].scale() * 400 * std::sqrt(static_cast<float>(length))};
  return b.Add("BATCH_MATMUL", {left, right}, result, {"BatchMatMulOptions", {{"adj_y", 1}}});
}

// Its inner maps are large, and its input and output small. Below 32 channels a map is NHWC.
int HourglassOfDepth(ModelBuilder& b, int64_t depth) {
  const int wide = b.Conv(b.Input({1, 48, 32, 1}), depth);
  return b.Conv(b.Depthwise(wide, {3, 3}), 2, {3, 3, 2, 2});
}

class ProbeList {
 public:
  // A kind of operation, as the last operator of its model needs it.
  template <typename Build>
  Probe& Add(std::string name, const Build& build) {
    ModelBuilder b;
    const int output = build(b);
    return probes_.emplace_back(Probe{
        .name = std::move(name), .model = b.Finish({output}), .operator_type = b.subgraph().operators.back().type});
  }

  template <typename Build>
  Probe& AddUse(std::string name, std::optional<UnprovenUse> use, std::string pass, const Build& build) {
    Probe& probe = Add(std::move(name), build);
    probe.use = use;
    probe.pass = std::move(pass);
    return probe;
  }

  std::vector<Probe> Take() && { return std::move(probes_); }

 private:
  std::vector<Probe> probes_;
};

void AddMacProbes(ProbeList& list) {
  list.Add("convolution", [](ModelBuilder& b) { return b.Conv(MapInput(b), 10, {3, 2}); });
  list.Add("convolution-int16", [](ModelBuilder& b) { return b.Conv(MapInput(b, kInt16), 6, {2, 3, 2, 1}); });
  list.Add("depthwise", [](ModelBuilder& b) { return b.Depthwise(MapInput(b), {3, 3, 1, 2}); });
  list.Add("transpose-convolution", [](ModelBuilder& b) { return b.TransposeConv(MapInput(b), 3, {3, 3, 2, 2}); });
  list.Add("fully-connected", [](ModelBuilder& b) { return b.FullyConnected(b.Input({1, 45}), 37); });
  list.Add("matrix-product", [](ModelBuilder& b) { return ProductOfMatrices(b, 5, 19, 7); });
  list.Add("max-pool", [](ModelBuilder& b) { return b.Pool("MAX_POOL_2D", MapInput(b), {3, 2, 1, 2}); });
  list.Add("average-pool",
           [](ModelBuilder& b) { return b.Pool("AVERAGE_POOL_2D", MapInput(b), {2, 3, 1, 1, tflite::kValid}); });
  list.Add("mean", [](ModelBuilder& b) { return b.Reduce("MEAN", MapInput(b), {3}); });
  list.Add("arg-max", [](ModelBuilder& b) {
    const int input = MapInput(b), axis = b.Ints({3});
    return b.Add("ARG_MAX", {input, axis}, b.Like(kInt32, {1, 5, 7}),
                 {"ArgMaxOptions", {{"output_type", static_cast<int64_t>(kInt32)}}});
  });
}

void AddElementwiseProbes(ProbeList& list) {
  list.Add("add", [](ModelBuilder& b) { return BinaryOfMaps(b, "ADD"); });
  list.Add("subtract", [](ModelBuilder& b) { return BinaryOfMaps(b, "SUB"); });
  list.Add("multiply", [](ModelBuilder& b) { return BinaryOfMaps(b, "MUL"); });
  list.Add("minimum", [](ModelBuilder& b) { return BinaryOfMaps(b, "MINIMUM"); });
  list.Add("maximum", [](ModelBuilder& b) { return BinaryOfMaps(b, "MAXIMUM"); });
  list.Add("compare", [](ModelBuilder& b) {
    const int left = MapInput(b), right = MapInput(b);
    return b.Add("GREATER", {left, right}, b.Like(kBool, b[left].shape));
  });
  list.Add("divide", [](ModelBuilder& b) {
    const int left = b.Input({1, 6}, kInt32);
    const int right = b.Constant({.type = kInt32, .shape = {1, 6}}, {3, -7, 11, 1, -2, 50});
    return b.Add("DIV", {left, right}, b.Like(kInt32, {1, 6}), {"DivOptions"});
  });
  list.Add("absolute", [](ModelBuilder& b) { return b.Unary("ABS", MapInput(b, kInt16)); });
  list.Add("leaky-relu", [](ModelBuilder& b) { return b.Unary("LEAKY_RELU", MapInput(b, kInt16)); });
  list.Add("table-int8", [](ModelBuilder& b) { return b.Unary("LOGISTIC", MapInput(b)); });
  list.Add("table-int16", [](ModelBuilder& b) { return b.Unary("TANH", MapInput(b, kInt16)); });
  // It sums, shifts and counts leading zeros in 32 bits.
  list.Add("softmax", [](ModelBuilder& b) { return b.Unary("SOFTMAX", b.Input({9, 11})); });
}

void AddMovementProbes(ProbeList& list) {
  list.Add("resize-nearest",
           [](ModelBuilder& b) { return b.Resize("RESIZE_NEAREST_NEIGHBOR", b.Input({1, 5, 7, 3}), 10, 14); });
  list.Add("resize-bilinear",
           [](ModelBuilder& b) { return b.Resize("RESIZE_BILINEAR", b.Input({1, 5, 7, 3}), 10, 14); });
  list.Add("transpose", [](ModelBuilder& b) { return b.Transpose(MapInput(b), {0, 3, 1, 2}); });
  list.Add("slice", [](ModelBuilder& b) { return b.Slice(MapInput(b), {0, 1, 2, 3}, {1, 3, 4, 13}); });
  list.Add("gather", [](ModelBuilder& b) {
    const int table = b.RandomConstant({8, 21}), indices = b.Input({6}, kInt32);
    return b.Add("GATHER", {table, indices}, {.type = kInt8, .shape = {6, 21}, .quantization = b[table].quantization},
                 {"GatherOptions"});
  });
}

void AddSchedulingProbes(ProbeList& list) {
  list.AddUse("fetched-weights", {}, "prefetch",
              [](ModelBuilder& b) { return b.Conv(b.Conv(b.Input({1, 24, 24, 1}), 24, {3, 3}), 24, {3, 3, 2, 2}); });
  list.AddUse("chain", {}, "chain", [](ModelBuilder& b) {
    const int input = b.Input({1, 24, 24, 1});
    return b.Conv(b.Binary("MUL", b.Conv(input, 48), input), 2);
  });
  list.AddUse("rolling-bricks", {}, "cascade", [](ModelBuilder& b) { return HourglassOfDepth(b, 32); }).in_little_sram =
      true;
}

void AddUnprovenProbes(ProbeList& list) {
  list.AddUse("overlapping-kernel", kOverlappingPixels, "fill-array",
              [](ModelBuilder& b) { return b.Conv(b.Input({1, 10, 12, 1}), 72, {8, 8, 1, 1, tflite::kValid}); });
  list.AddUse("overlapping-copy", kOverlappingPixels, "mac-copies",
              [](ModelBuilder& b) { return b.Transpose(b.Input({1, 30, 32, 3}), {0, 3, 1, 2}); });
  list.AddUse("zero-stride-pad", kZeroStride, "",
              [](ModelBuilder& b) { return b.Pad(MapInput(b), {0, 2, 1, 0}, {0, 1, 2, 0}); });
  list.AddUse("zero-stride-broadcast", kZeroStride, "", [](ModelBuilder& b) {
    const int row = b.Input({1, 1, 7, 19}), shape = b.Ints({1, 5, 7, 19});
    return b.Add("BROADCAST_TO", {row, shape},
                 {.type = kInt8, .shape = {1, 5, 7, 19}, .quantization = b[row].quantization});
  });
  list.AddUse("rolling-nhwc", kRollingNhwc, "cascade", [](ModelBuilder& b) { return HourglassOfDepth(b, 24); })
      .in_little_sram = true;
  list.AddUse("operand-factors", kOperandFactors, "output-unit",
              [](ModelBuilder& b) { return BinaryOfMaps(b, "ADD"); });
  list.AddUse("written-weights", kWrittenWeights, "weight-streams",
              [](ModelBuilder& b) { return ProductOfMatrices(b, 40, 32, 20); });
}

}  // namespace

std::vector<Probe> Probes() {
  ProbeList list;
  AddMacProbes(list);
  AddElementwiseProbes(list);
  AddMovementProbes(list);
  AddSchedulingProbes(list);
  AddUnprovenProbes(list);
  return std::move(list).Take();
}

}  // namespace carina
