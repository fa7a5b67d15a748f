// Only what the cycle model reads is restated. An operation that Carina never emits stands as one that costs the same.

#include "core/driver/replay/decoded_cost.h"

#include "core/check/sim/decode.h"
#include "core/check/sim/fault.h"

namespace carina {
namespace {

using npu::Function;

Region RegionOfNumber(int number) {
  if (number == isa::kConstantRegion) return Region::kConstants;
  return number == isa::kFastRegion ? Region::kFast : Region::kArena;
}

DataType TypeOfWidth(int64_t bytes) {
  if (bytes <= 2) return bytes == 1 ? DataType::kInt8 : DataType::kInt16;
  return bytes == 4 ? DataType::kInt32 : DataType::kInt64;
}

Function FunctionOfDecoded(const sim::Operation& op) {
  if (op.code == isa::Code::kConv) return op.has_ifm2_weights() ? Function::kMatMul : Function::kConv;
  if (op.code == isa::Code::kDepthwise) return Function::kDepthwise;
  if (op.is_resize()) return Function::kResizeBilinear;
  if (op.Is(isa::PoolMode::kReduceSum)) return Function::kReduceSum;
  if (op.has_window()) return op.Is(isa::PoolMode::kMax) ? Function::kMaxPool : Function::kSumPool;
  switch (const auto mode = static_cast<isa::ElementwiseMode>(op.mode)) {
    case isa::ElementwiseMode::kMul:
      return Function::kMul;
    case isa::ElementwiseMode::kAdd:
    case isa::ElementwiseMode::kSub:
      return Function::kAdd;
    case isa::ElementwiseMode::kDiv:
      return Function::kDiv;
    default:
      return sim::decoding::IsUnary(mode) ? Function::kAbs : Function::kMax;
  }
}

FeatureMap RestatedMap(const sim::FeatureMap& map) {
  return {.region = RegionOfNumber(map.region),
          .type = TypeOfWidth(map.element_bytes),
          .bricks = map.bricks,
          .shape = map.shape,
          .stride_y = map.stride_y,
          .stride_x = map.stride_x,
          .stride_c = map.stride_c};
}

WindowAxis RestatedAxis(const sim::WindowAxis& axis) {
  return {axis.taps(), axis.stride, axis.dilation, axis.pad_before};
}

ResizeAxis RestatedAxis(const sim::ResizeAxis& axis) { return {axis.numerator, axis.denominator, axis.offset}; }

// A kernel with the layer that it refers to.
class RestatedKernel {
 public:
  explicit RestatedKernel(std::span<const sim::Operation> members) {
    const sim::Operation &first = members.front(), &last = members.back();
    const Hwc order = last.Stored({0, 1, 2});
    layer_.shape = first.shape;
    layer_.order = {static_cast<int>(order.height), static_cast<int>(order.width), static_cast<int>(order.depth)};
    if (last.reverse == isa::u85::Reverse::kWidth) layer_.reversed_axis = 1;
    layer_.window = {RestatedAxis(first.y), RestatedAxis(first.x)};
    layer_.upscales = first.has_window() && first.upscale != isa::Upscale::kNone;
    layer_.resize_y = RestatedAxis(first.resize_y);
    layer_.resize_x = RestatedAxis(first.resize_x);
    layer_.wide_accumulators = first.has_window() && first.accumulator_bits > 32;
    for (const sim::Operation& member : members) AddStage(member);

    kernel_.box = npu::WholeOf(first.shape);
    kernel_.output = RestatedMap(last.ofm);
    if (!last.has_output) kernel_.output.shape.height = 0;
    const sim::WeightShape& weights = first.weight_shape;
    kernel_.tiling = {first.block, first.micro_block, weights.part_kernel_first, weights.sparse, weights.fast};
    for (const sim::Extent& stream : first.weights)
      kernel_.weights.push_back({RegionOfNumber(stream.region), stream.bytes});
    for (const sim::Extent& stream : first.scales)
      kernel_.scales.push_back({RegionOfNumber(stream.region), stream.bytes});
  }

  Cost Price(const Machine& machine) {
    kernel_.layer = &layer_;
    return CostOf(kernel_, machine);
  }

 private:
  void AddStage(const sim::Operation& op) {
    const DataType result = TypeOfWidth(op.ofm.element_bytes);
    npu::Stage stage{.function = FunctionOfDecoded(op), .inputs = {AddInput(op.ifm)}, .result = result};
    const bool is_binary = op.is_elementwise() && stage.function != Function::kAbs;
    const bool loads_sums = op.accumulator_input == isa::u85::AccumulatorInput::kIfm2;
    if (is_binary || op.has_ifm2_weights() || loads_sums) stage.inputs.push_back(AddInput(op.ifm2));
    // A U55 rounds twice only where it scales an operand by a full 32-bit multiplier.
    stage.inputs[0].headroom_bits = std::max(op.ifm.scaling.double_round, op.ifm2.scaling.double_round);
    if (op.output.function != sim::OutputStage::Function::kNone) stage.requant.table.emplace();
    layer_.stages.push_back(std::move(stage));
  }

  npu::Input AddInput(const sim::Input& input) {
    const FeatureMap map = RestatedMap(input.map);
    if (input.map.in_memory()) {
      sim::Require(kernel_.inputs.size() < kernel_.inputs.capacity(), sim::Rule::kChain,
                   "a chain reads more than three maps from memory");
      kernel_.inputs.push_back(map);
    }
    return {.map = {.type = map.type, .shape = map.shape},
            .source = input.map.in_memory() ? npu::Input::Source::kMemory : npu::Input::Source::kScalar};
  }

  npu::Layer layer_;
  Kernel kernel_;
};

}  // namespace

Cost CostOfChain(std::span<const sim::Operation> members, const Machine& machine) {
  return RestatedKernel(members).Price(machine);
}

Cost CostOfTransfer(const sim::Transfer& transfer, const Machine& machine) {
  const int64_t runs = transfer.size0 * transfer.size1;
  const auto span = [&](const sim::TransferSide& side) {
    return Span{side.internal ? Region::kTables : RegionOfNumber(side.region),
                {side.address, side.address + transfer.length}};
  };
  Dma dma{span(transfer.source), span(transfer.destination)};
  const Cost plain = CostOf(dma, machine);
  if (transfer.is_plain()) return plain;
  dma.index = {.indices = {RegionOfNumber(transfer.index_region)},
               .on_source = transfer.source.indexed,
               .count = runs,
               .run_bytes = transfer.length};
  Cost cost = CostOf(dma, machine);
  // A strided transfer moves its runs as an indexed one does, but has no indices to wait for.
  if (!transfer.indexed()) cost.fill = plain.fill;
  return cost;
}

}  // namespace carina
