#include "core/hardware/operation/part.h"

#include "core/hardware/target/features.h"

namespace carina::npu {
namespace {

template <typename T>
void KeepChannels(std::vector<T>& values, Range channels) {
  if (values.size() > 1) values = {values.begin() + channels.begin, values.begin() + channels.end};
}

}  // namespace

Map PartOf(const Map& map, const Box& box) {
  Map part = map;
  part.shape = SizeOf(box);
  part.offset += box[0].begin * map.stride_y + box[1].begin * map.stride_x + box[2].begin * SizeOf(map.type);
  return part;
}

int64_t MaxOutputs(const Layer& layer, int axis) {
  if (axis == 2) return kMaxExtent;
  const WindowAxis& window = axis == 0 ? layer.window.y : layer.window.x;
  return (kMaxExtent - window.extent()) / window.stride + 1;
}

Layer PartOf(const Layer& layer, const Box& box) {
  Layer part = layer;
  part.shape = SizeOf(box);
  part.output = PartOf(layer.output, OutputBox(layer, box));
  for (size_t s = 0; s < layer.stages.size(); ++s) {
    const Stage& stage = layer.stages[s];
    for (size_t i = 0; i < stage.inputs.size(); ++i) {
      const Input& input = stage.inputs[i];
      if (input.source == Input::Source::kMemory)
        part.stages[s].inputs[i].map = PartOf(input.map, InputBox(layer, stage, input, box));
    }
    KeepChannels(part.stages[s].requant.bias, box[2]);
    KeepChannels(part.stages[s].requant.scales, box[2]);
  }
  if (IsElementwise(layer.function())) return part;

  const Box read = InputBox(layer, layer.stages[0], layer.stages[0].inputs[0], box);
  const auto shift = [&](int axis, WindowAxis& window, ResizeAxis& resize) {
    if (IsResize(layer.function())) {
      resize.offset += box[axis].begin * resize.denominator - read[axis].begin * resize.numerator;
    } else {
      window.pad_before = std::max<int64_t>(-window.Reach(box[axis]).begin, 0);
    }
  };
  shift(0, part.window.y, part.resize_y);
  shift(1, part.window.x, part.resize_x);
  if (layer.weights) {
    TensorType type = layer.weights->tensor.type();
    const int64_t channel_bytes = type.size_bytes() / type.shape[0];
    type.shape[0] = box[2].size();
    const ByteView bytes = layer.weights->tensor.bytes().subspan(box[2].begin * channel_bytes, type.size_bytes());
    part.weights->tensor = Tensor(type, {bytes.begin(), bytes.end()});
  }
  return part;
}

}  // namespace carina::npu
