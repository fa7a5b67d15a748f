#include "core/layers/lower/emitter.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/graph/ir/builder.h"
#include "core/hardware/operation/part.h"

namespace carina {
namespace {

// The commands of more than this would take most of a stream's 16 MiB.
constexpr int64_t kMaxLayersOfOperator = 50'000;
// Those of more than this would not fit it.
constexpr size_t kMaxSteps = 400'000;

// Gives a table the form that both families have: indexed by its result's type, or by int8 for int32 results, and
// behind a clamp that is no narrower than that type.
void NormaliseTable(npu::Stage& stage) {
  Requant& requant = stage.requant;
  if (!requant.table || requant.table->kind != Table::Kind::kDirect) return;
  Table& table = *requant.table;
  const Bounds bounds = ClampOf(requant, stage.result);
  const int64_t lowest = MinOf(table.index_type);
  for (int64_t i = 0; i < 256; ++i)
    table.entries[i] = table.entries[std::min(std::max(lowest + i, bounds.min), bounds.max) - lowest];
  requant.min = Requant().min;
  requant.max = Requant().max;
  if (SizeOf(stage.result) == 1) {
    stage.result = table.index_type;  // Entries are stored as their low bytes, whatever the sign.
  } else if (table.index_type == DataType::kUint8) {
    table.index_type = DataType::kInt8;
    requant.zero_point += INT8_MIN;
  }
}

}  // namespace

View Emitter::NewBuffer(const TensorType& type, npu::Buffer::Role role, int tensor) {
  const Hwc shape = type.elements() == 0 ? Hwc{} : FeatureMapShape(type.shape);
  program_.buffers.push_back({role, type.element, shape, std::nullopt, tensor});
  return View::Dense(static_cast<npu::BufferId>(program_.buffers.size() - 1), type);
}

View Emitter::NewConstant(const Tensor& tensor) {
  View view = NewBuffer(tensor.type(), npu::Buffer::Role::kConstant);
  program_.buffers.back().constant = tensor;
  return view;
}

View Emitter::Filled(const TensorType& type, int64_t value) {
  const int64_t stored = features_.broadcasts_both_operands ? 1 : type.depth();
  LimitListed(stored, Pow2(24));
  const Tensor row = Tensor::FromValues({type.element, {stored}}, std::vector<int64_t>(stored, value));
  return NewConstant(row).BroadcastTo(WithRank(type.shape, 1));
}

bool Emitter::SetOutput(npu::Layer& layer, const View& view) const {
  View stored = view;
  layer.order = npu::kSameOrder;
  layer.reversed_axis.reset();
  if (features_.transposes_output) {
    std::vector<int> moving;  // An axis of size 1 keeps its place, unless the last place is needed.
    for (int axis = 0; axis < 3; ++axis) {
      if (view.shape()[axis] == 1) continue;
      moving.push_back(axis);
      if (view.strides[axis] > 0) continue;
      if (layer.reversed_axis) return false;
      layer.reversed_axis = axis;
      stored.offset += (view.shape()[axis] - 1) * view.strides[axis];
      stored.strides[axis] = -view.strides[axis];
    }
    std::vector<int> sorted = moving;
    std::ranges::stable_sort(sorted, std::greater<>(), [&](int axis) { return stored.strides[axis]; });
    for (size_t k = 0; k < moving.size(); ++k) layer.order[moving[k]] = sorted[k];
    if (layer.reversed_axis && layer.order != npu::kSameOrder) return false;
    stored = stored.Transposed({layer.order.begin(), layer.order.end()});
  }
  if (stored.shape()[2] > 1 && stored.strides[2] != stored.element_bytes()) return false;
  layer.output = ToMap(stored);
  return true;
}

void Emitter::Add(npu::Layer layer) {
  layer.origin = origin_;
  for (npu::Stage& stage : layer.stages) {
    NormaliseTable(stage);
    if (!stage.requant.rescales()) {
      stage.requant.bias.clear();
      stage.requant.scales = {{}};
    }
  }
  layer.output.type = layer.stages.back().result;
  if (counted_origin_ != origin_) {
    layers_of_origin_ = 0;
    counted_origin_ = origin_;
  }
  if (++layers_of_origin_ > kMaxLayersOfOperator) {
    throw Unsupported("it would take more than {} NPU operations", kMaxLayersOfOperator);
  }

  if (program_.steps.size() >= kMaxSteps)
    throw InputError("the model would take more than {} NPU operations", kMaxSteps);

  const npu::Box whole = npu::WholeOf(layer.shape);
  // Any layer can be cut into stripes later, and is easier to cascade whole.
  for (int axis = 1; axis < 3 && !npu::IsDma(layer.function()); ++axis) {
    const int64_t size = whole[axis].end, step = npu::MaxOutputs(layer, axis);
    if (size <= step) continue;
    for (int64_t begin = 0; begin < size; begin += step) {
      npu::Box part = whole;
      part[axis] = {begin, std::min(begin + step, size)};
      Add(npu::PartOf(layer, part));
    }
    return;
  }
  program_.steps.emplace_back(std::move(layer));
}

}  // namespace carina
