#include "tests/programs/heavy_models.h"

#include <algorithm>

#include "core/formats/tflite/builder.h"
#include "os/files.h"

namespace carina::test {

std::string LargeModel(int64_t bytes, uint32_t seed) {
  std::vector<uint32_t> table(bytes / 4);
  std::ranges::generate(table, std::minstd_rand(seed));
  tflite::ModelBuilder b;
  const int constant =
      b.AddTensor({.type = ElementType::kFloat32, .shape = {std::ssize(table)}, .data = AsBytes(table)});
  const int row =
      b.Add("GATHER", {constant, b.Input({1}, ElementType::kInt32)}, {.type = ElementType::kFloat32, .shape = {1}});
  return std::string(TextOf(b.Finish({row})));
}

std::string LongModel(int operators) {
  tflite::ModelBuilder b;
  int x = b.Input({4}, ElementType::kFloat32);
  for (int op = 0; op < operators; ++op)
    x = b.Add("SIN", {x},
              {.name = std::string(100, 'n') + std::to_string(op), .type = ElementType::kFloat32, .shape = {4}});
  return std::string(TextOf(b.Finish({x})));
}

std::string ResidualModel(int operators) {
  tflite::ModelBuilder b;
  int x = b.Input({1, 8, 8, 8});
  for (int count = 0; count < operators; count += 3) x = b.Binary("ADD", x, b.Conv(b.Conv(x, 16), 8));
  return std::string(TextOf(b.Finish({x})));
}

}  // namespace carina::test
