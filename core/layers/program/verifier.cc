#include <algorithm>

#include "core/base/error.h"
#include "core/hardware/target/features.h"
#include "core/layers/program/program.h"

namespace carina::npu {
namespace {

void CheckMap(const Program& program, int64_t step, const Map& map) {
  const int64_t rows = (map.shape.height - 1) * map.stride_y, columns = (map.shape.width - 1) * map.stride_x;
  const int64_t first = map.offset + std::min<int64_t>(rows, 0) + std::min<int64_t>(columns, 0);
  const int64_t end = first + std::abs(rows) + std::abs(columns) + map.shape.depth * SizeOf(map.type);
  CARINA_CHECK(map.shape.volume() > 0 && first >= 0 && end <= program[map.buffer].size_bytes(),
               "step {} reaches outside buffer {}", step, static_cast<uint32_t>(map.buffer));
}

void CheckLayer(const Program& program, int64_t step, const Layer& layer) {
  CheckMap(program, step, layer.output);
  CARINA_CHECK(SizeOf(OutputBox(layer, WholeOf(layer.shape))) == layer.output.shape,
               "step {}: the output has another shape than the result", step);
  CARINA_CHECK(program[layer.output.buffer].role != Buffer::Role::kConstant, "step {} writes a constant", step);
  CARINA_CHECK(IsDma(layer.function()) || std::max(layer.shape.width, layer.shape.depth) <= kMaxExtent,
               "step {} is too large for the registers", step);
  CARINA_CHECK((layer.weights || !layer.written_weights.empty()) == HasWeights(layer.function()),
               "step {}: weights do not match", step);
  layer.ForEachRead([&](const Stage&, const Input& input) {
    CheckMap(program, step, input.map);
    CARINA_CHECK(input.map.stride_y >= 0 && input.map.stride_x >= 0, "step {} reads backwards", step);
  });
}

}  // namespace

void Verify(const Program& program) {
  using enum Buffer::Role;
  std::vector<bool> written;
  for (const Buffer& buffer : program.buffers) {
    written.push_back(buffer.role == kConstant || buffer.role == kInput || buffer.role == kVariable);
  }
  for (int64_t step = 0; step < std::ssize(program.steps); ++step) {
    if (const Layer* layer = program.layer(step)) CheckLayer(program, step, *layer);
    for (const BufferId id : ReadsOf(program.steps[step])) {
      CARINA_CHECK(written[static_cast<size_t>(id)], "step {} reads buffer {} before it is written", step,
                   static_cast<uint32_t>(id));
    }
    for (const BufferId id : WritesOf(program.steps[step])) written[static_cast<size_t>(id)] = true;
  }
}

}  // namespace carina::npu
