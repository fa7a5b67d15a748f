#include "tests/schedule/networks/networks.h"

#include "core/config/config.h"
#include "core/formats/tflite/builder.h"
#include "core/formats/tflite/example.h"

namespace carina::test {

using tflite::ModelBuilder;

Bytes GatedNetwork(int64_t resolution) {
  ModelBuilder b;
  int x = b.Conv(b.Input({1, resolution, resolution, 3}), 16, {3, 3, 2, 2});
  for (const int64_t stride : {1, 2, 1}) {
    const int64_t depth = 4 * b[x].shape[3];
    const int wide = b.Depthwise(b.Conv(x, depth), {3, 3, stride, stride});
    const int gate = b.Unary("LOGISTIC", b.Conv(b.Conv(b.Reduce("MEAN", wide, {1, 2}), 8), depth));
    const int y = b.Conv(b.Binary("MUL", wide, gate), stride * b[x].shape[3]);
    x = stride == 1 ? b.Binary("ADD", x, y) : y;
  }
  return b.Finish({x});
}

Bytes SkippingNetwork() {
  ModelBuilder b;
  int x = b.Input({1, 64, 48, 4});
  std::vector<int> skips;
  for (const int64_t depth : {16, 32}) {
    skips.insert(skips.begin(), b.Conv(x, depth, {3, 3}));
    x = b.Pool("MAX_POOL_2D", skips.front(), {2, 2, 2, 2});
  }
  x = b.Conv(x, 64, {3, 3});
  for (const int skip : skips) {
    const ModelBuilder::Shape shape = b[skip].shape;
    const int larger = b.Resize("RESIZE_NEAREST_NEIGHBOR", b.Conv(x, shape[3]), shape[1], shape[2]);
    x = b.Conv(b.Binary("ADD", larger, skip), shape[3], {3, 3});
  }
  return b.Finish({b.Conv(x, 2)});
}

Bytes DenseNetwork() {
  ModelBuilder b;
  int x = b.Input({1, 320});
  for (const int64_t depth : {256, 128, 16, 128, 320}) x = b.FullyConnected(x, depth);
  return b.Finish({x});
}

Bytes UnrolledCell(int steps) {
  ModelBuilder b;
  const int input = b.Input({1, 96});
  const int first = b.FullyConnected(input, 96);
  const tflite::Operator cell = b.subgraph().operators.back();
  int x = first;
  for (int step = 1; step < steps; ++step) {
    // The cell's bias suits the scale of its first input, so every input has that scale.
    const int state = b.Add("ADD", {x, input}, b[input]);
    x = b.Add(cell.type, {state, cell.inputs[1], cell.inputs[2]}, b[first], cell.options);
  }
  return b.Finish({x});
}

Bytes BatchedNetwork(int64_t batch) {
  ModelBuilder b;
  int x = b.Input({batch, 12, 12, 8});
  for (int block = 0; block < 2; ++block) x = b.Binary("ADD", x, b.Conv(b.Depthwise(x, {3, 3}), 8));
  return b.Finish({x});
}

Bytes InterruptedNetwork() {
  ModelBuilder b;
  const int x = b.Conv(b.Input({1, 32, 32, 8}), 32, {3, 3});
  const int given = b.Conv(x, 8, {3, 3});
  const int returned = b.Add("CUSTOM", {given}, b[given]);
  b.subgraph().operators.back().custom_code = "FILTER";
  return b.Finish({b.Binary("ADD", x, b.Conv(returned, 32, {3, 3}))});
}

std::vector<NamedNetwork> AllNetworks() {
  return {{"example", ExampleNetwork()},        {"gated", GatedNetwork(160)},
          {"skipping", SkippingNetwork()},      {"dense", DenseNetwork()},
          {"unrolled", UnrolledCell(20)},       {"batched", BatchedNetwork(6)},
          {"interrupted", InterruptedNetwork()}};
}

CompileOptions DefaultOptions(const std::string& accelerator, const std::string& memory_mode) {
  const ResolvedTarget resolved = ResolveTarget({.accelerator = accelerator, .memory_mode = memory_mode});
  return {.target = resolved.target, .sram_budget_bytes = resolved.sram_budget_bytes};
}

}  // namespace carina::test
