#include "core/schedule/realise/unroll.h"

#include "core/base/math.h"
#include "core/hardware/command/footprint.h"
#include "core/hardware/target/features.h"

namespace carina {
namespace {

// The first row at which the kernel must be cut: a DMA cannot wrap round a rolling buffer, and no IFM2 is known to.
std::optional<int64_t> ForbiddenWrap(const Kernel& kernel) {
  const bool is_dma = npu::IsDma(kernel.function());
  int64_t row = is_dma ? kernel.output.wrap_row : INT64_MAX;
  kernel.ForEachInput([&](const npu::Stage& stage, const npu::Input& input, const FeatureMap& map) {
    if (map.wraps() && (is_dma || &input != stage.inputs.data())) row = std::min(row, map.wrap_row);
  });
  return row < kernel.box[0].size() ? std::optional(kernel.box[0].begin + row) : std::nullopt;
}

Dma DmaOf(const Kernel& kernel, const Accelerator& accelerator) {
  Dma dma{BoundsOf(kernel.inputs[0])[0], BoundsOf(kernel.output)[0]};
  if (kernel.function() == npu::Function::kTransfer) {
    const int64_t size = RoundUp(dma.source.bytes.size(), FeaturesOf(accelerator).dma_alignment);
    for (Span* side : {&dma.source, &dma.destination}) side->bytes.end = side->bytes.begin + size;
    return dma;
  }
  const bool gathers = kernel.function() == npu::Function::kGather;
  dma.index = {.indices = BoundsOf(kernel.inputs[1])[0],
               .on_source = gathers,
               .count = kernel.inputs[1].shape.height,
               .run_bytes = kernel.output.shape.depth * SizeOf(kernel.output.type),
               .source_stride = kernel.inputs[0].stride_y,
               .destination_stride = kernel.output.stride_y,
               .max = (gathers ? kernel.inputs[0] : kernel.output).shape.height - 1};
  return dma;
}

}  // namespace

std::vector<Command> Unroll(const npu::Program& program, const Schedule& schedule, std::span<const LayerPlan> plans,
                            std::span<const Group> groups, const Accelerator& accelerator) {
  const auto storage_of = [&](npu::BufferId id) { return schedule.storage[Index(id)]; };
  size_t count = 0;
  for (const Group& group : groups) {
    for (const Stripe& stripe : group.stripes) count += schedule.constants[stripe.step].slices.size();
  }
  std::vector<Command> commands;
  commands.reserve(2 * count);  // With room for the loads.
  const auto add = [&](int64_t step, const SliceConstants& slice, Range rows) {
    const npu::Layer& layer = *program.layer(step);
    while (!rows.empty()) {
      npu::Box box = {rows, {0, layer.shape.width}, slice.channels};
      if (!npu::IsDma(layer.function())) box[0].end = std::min(rows.end, rows.begin + npu::MaxOutputs(layer, 0));
      Kernel kernel = KernelFor(program, layer, box, storage_of);
      if (const std::optional<int64_t> cut = ForbiddenWrap(kernel)) {
        box[0].end = *cut;
        kernel = KernelFor(program, layer, box, storage_of);
      }
      rows.begin = box[0].end;
      kernel.tiling = plans[step].tiling;
      if (layer.weights) kernel.weights = slice.weights;
      kernel.scales = slice.scales;
      if (npu::IsDma(layer.function())) {
        commands.push_back({.work = DmaOf(kernel, accelerator), .step = step, .rows = box[0]});
      } else {
        commands.push_back({.work = kernel, .step = step, .rows = box[0]});
      }
    }
  };
  for (const Group& group : groups) {
    for (const Stripe& stripe : group.stripes) {
      for (const SliceConstants& slice : schedule.constants[stripe.step].slices) add(stripe.step, slice, stripe.rows);
    }
  }
  return commands;
}

}  // namespace carina
