#pragma once

// A layer is what one hardware operation can do, on views of buffers. Nothing here has an address, a layout or a block
// shape yet, and a layer may still be cut into stripes and depth slices.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/base/arithmetic.h"
#include "core/base/hwc.h"
#include "core/base/origin.h"
#include "core/base/tensor.h"
#include "core/base/window.h"

namespace carina::npu {

enum class BufferId : uint32_t {};

// A box of elements whose channels are adjacent. Offset and strides are in bytes of the dense buffer.
struct Map {
  BufferId buffer{};
  DataType type = DataType::kInt8;
  Hwc shape;
  int64_t offset = 0, stride_y = 0, stride_x = 0;

  // The bytes from a row's first element to the end of its last, if the strides are not negative.
  int64_t row_span() const { return (shape.width - 1) * stride_x + shape.depth * SizeOf(type); }
  bool operator==(const Map&) const = default;
};

// clang-format off
enum class Function : uint8_t {
  // On the MAC array. kMatMul takes its weights from the second input, [1, outputs, depth].
  kConv, kDepthwise, kMatMul, kReduceSum, kMaxPool, kMinPool, kSumPool, kAveragePool, kArgMax,
  kResizeBilinear, kResizeNearest,
  // Elementwise. An input of size 1 on an axis is broadcast. A comparison gives -1 or 0.
  kAdd, kSub, kMul, kMin, kMax, kDiv, kShiftLeft, kShiftRight, kShiftRightLogical, kAnd, kOr, kXor,
  kEqual, kNotEqual, kGreater, kGreaterEqual, kAbs, kCountLeadingZeros,
  // By DMA, of whole rows. The second input holds a row's index in the first input, or for a scatter in the output.
  kTransfer, kGather, kScatter,
};
// clang-format on

constexpr bool UsesMacs(Function f) { return f <= Function::kArgMax; }
constexpr bool HasWeights(Function f) { return f <= Function::kDepthwise; }
constexpr bool ReducesDepth(Function f) {
  return f == Function::kConv || f == Function::kMatMul || f == Function::kReduceSum;
}
constexpr bool IsResize(Function f) { return f == Function::kResizeBilinear || f == Function::kResizeNearest; }
constexpr bool IsElementwise(Function f) { return f >= Function::kAdd && f < Function::kTransfer; }
constexpr bool IsDma(Function f) { return f >= Function::kTransfer; }
std::string_view NameOf(Function function);

struct Input {
  enum class Source : uint8_t { kMemory, kScalar, kPreviousStage };
  Map map;  // Only its type, unless it is in memory.
  int64_t zero_point = 0;
  Scale scale;
  int headroom_bits = 0;
  Source source = Source::kMemory;
  int64_t scalar = 0;
};

struct Stage {
  Function function;
  std::vector<Input> inputs;  // The IFM, then the IFM2.
  Requant requant;
  DataType result;
  bool swaps_operands = false;  // The IFM2 is the first operand.
};

// Axis k of the output map is axis order[k] of the result.
using AxisOrder = std::array<int, 3>;
inline constexpr AxisOrder kSameOrder = {0, 1, 2};

struct Weights {
  Tensor tensor;  // [outputs, height, width, inputs]
  int64_t zero_point = 0;
};

// The ranges of height, width and depth.
using Box = std::array<Range, 3>;

constexpr Box WholeOf(const Hwc& shape) { return {{{0, shape.height}, {0, shape.width}, {0, shape.depth}}}; }
constexpr Hwc SizeOf(const Box& box) { return {box[0].size(), box[1].size(), box[2].size()}; }

struct Layer {
  // One; or a chain, in which each later stage is elementwise and reads the one before without going through memory.
  std::vector<Stage> stages;
  Hwc shape;  // Of the result.
  Map output;
  AxisOrder order = kSameOrder;
  std::optional<int> reversed_axis;

  // Of the first stage.
  Window window;
  bool upscales = false;  // The window slides over the input with each element repeated 2x2.
  ResizeAxis resize_y, resize_x;
  std::optional<Weights> weights;
  // In place of those: the encoded stream of each core, as one row of bytes that earlier layers have written. Such a
  // layer is traversed depth first, in blocks that have all its channels.
  std::vector<Input> written_weights;
  bool wide_accumulators = false;

  Origin origin;

  Function function() const { return stages.front().function; }
  const Map& ifm() const { return stages.front().inputs.front().map; }

  // Calls visit(stage, input) for each input that is in memory, and then for each stream of written weights.
  template <typename Visit>
  void ForEachRead(Visit visit) const {
    ForEachMapRead(visit);
    for (const Input& stream : written_weights) visit(stages.front(), stream);
  }

  // The same without the streams.
  template <typename Visit>
  void ForEachMapRead(Visit visit) const {
    for (const Stage& stage : stages) {
      for (const Input& input : stage.inputs) {
        if (input.source == Input::Source::kMemory) visit(stage, input);
      }
    }
  }
};

// Whether a layer reads a record with a scale and a bias for each channel.
inline bool HasScaleRecords(const Layer& layer) {
  return HasWeights(layer.function()) || layer.stages.front().requant.per_channel();
}

// Whether it stores its result in another order than it computes it.
inline bool Reorders(const Layer& layer) { return layer.order != kSameOrder || layer.reversed_axis; }

// The rows (axis 0) or columns (axis 1) of the first input that some of the result's need, not yet cut to the input.
Range InputReach(const Layer& layer, int axis, Range outputs);

// The part of an input that a part of the result needs.
Box InputBox(const Layer& layer, const Stage& stage, const Input& input, const Box& result);

// The part of the output map to which a part of the result goes.
Box OutputBox(const Layer& layer, const Box& result);

}  // namespace carina::npu
