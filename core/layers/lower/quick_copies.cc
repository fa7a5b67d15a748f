#include "core/layers/lower/quick_copies.h"

#include "core/hardware/target/features.h"

namespace carina {
namespace {

// Wider data takes as long on the MAC array as an average takes in the output unit. Strides that are exchanged,
// negative or 0 are proven for the average only.
bool SuitsMaxPool(const npu::Layer& layer) {
  const auto is_in_order = [](const npu::Map& map) {
    return (map.shape.width == 1 || map.stride_x >= map.shape.depth) &&
           (map.shape.height == 1 || map.stride_y >= map.row_span());
  };
  const npu::Stage& stage = layer.stages.front();
  return stage.function == npu::Function::kSumPool && layer.window == Window{} && !layer.upscales &&
         SizeOf(stage.result) == 1 && layer.ifm().type == stage.result && !stage.requant.table &&
         !stage.requant.per_channel() && !stage.requant.rescales() && is_in_order(layer.ifm()) &&
         is_in_order(layer.output);
}

}  // namespace

int CopyByMaxPools(npu::Program& program, const Accelerator& accelerator) {
  // The output unit of such a target has one speed for all pools.
  if (FeaturesOf(accelerator).has_free_tables) return 0;
  int changed = 0;
  for (npu::Step& step : program.steps) {
    auto* layer = std::get_if<npu::Layer>(&step);
    if (layer == nullptr || !SuitsMaxPool(*layer)) continue;
    layer->stages.front().function = npu::Function::kMaxPool;
    layer->stages.front().requant.scales = {{}};
    ++changed;
  }
  return changed;
}

}  // namespace carina
