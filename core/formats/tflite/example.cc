#include "core/formats/tflite/example.h"

#include "core/formats/tflite/builder.h"

namespace carina {

Bytes ExampleNetwork() {
  struct Block {
    int64_t expansion, depth, stride;
  };
  constexpr Block kBlocks[] = {{1, 8, 1},  {4, 16, 2}, {4, 16, 1}, {4, 24, 2},
                               {4, 24, 1}, {4, 48, 2}, {4, 48, 1}, {4, 96, 2}};

  tflite::ModelBuilder b;
  const auto named = [&b](int tensor, std::string name) {
    b[tensor].name = std::move(name);
    return tensor;
  };
  int x = named(b.Input({1, 96, 96, 3}), "image");
  x = named(b.Conv(x, 16, {3, 3, 2, 2, tflite::kSame, tflite::kRelu6}), "stem");
  int number = 0;
  for (const Block& block : kBlocks) {
    const std::string prefix = "block" + std::to_string(++number);
    int y = x;
    if (block.expansion > 1) {
      y = named(b.Conv(y, b[x].shape[3] * block.expansion, {.activation = tflite::kRelu6}), prefix + "/expand");
    }
    y = named(b.Depthwise(y, {3, 3, block.stride, block.stride, tflite::kSame, tflite::kRelu6}), prefix + "/depthwise");
    y = named(b.Conv(y, block.depth), prefix + "/project");
    x = b[x].shape == b[y].shape ? named(b.Binary("ADD", x, y), prefix + "/add") : y;
  }
  x = named(b.Conv(x, 256, {.activation = tflite::kRelu6}), "head");
  x = named(b.Reduce("MEAN", x, {1, 2}, false), "pool");
  x = named(b.FullyConnected(x, 10), "logits");
  b.model().description = "Carina's example network";
  return b.Finish({named(b.Unary("SOFTMAX", x), "scores")});
}

}  // namespace carina
