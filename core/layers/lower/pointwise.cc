#include "core/layers/lower/pointwise.h"

#include <algorithm>
#include <numeric>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/graph/ir/positions.h"
#include "core/layers/lower/mac_copies.h"

namespace carina {
namespace {

using npu::Function;

// The inputs, then the output, all of one shape.
using Views = std::vector<View>;

// Gives all the views the shape of a map, or changes none. `with_channels` also asks that channels be adjacent, or in
// an input repeated.
bool ReshapeAll(Views& views, const std::array<int64_t, 3>& shape, bool with_channels) {
  std::array<View::Strides, 3> strides;
  for (size_t k = 0; k < views.size(); ++k) {
    if (!views[k].StridesAs(views[k].type.element, shape, strides.at(k))) return false;
    const bool has_channels = strides[k][2] == views[k].element_bytes() || (strides[k][2] == 0 && k + 1 < views.size());
    if (with_channels && shape[2] > 1 && !has_channels) return false;
  }
  for (size_t k = 0; k < views.size(); ++k) {
    views[k].type.shape.assign(shape.begin(), shape.end());
    views[k].strides = strides[k];
  }
  return true;
}

bool InputsHaveChannelsAt(const Views& views, size_t axis) {
  return std::all_of(views.begin(), views.end() - 1, [&](const View& view) {
    return view.strides[axis] == view.element_bytes() || view.strides[axis] == 0;
  });
}

// Shallow pixels leave most lanes idle, so cut each row anew into deeper ones, if that saves a quarter of the lanes.
// The rows stay, for cascades.
void DeepenRows(Views& views) {
  const Shape& shape = views[0].shape();
  const int64_t row = shape[1] * shape[2];
  const auto lanes = [row](int64_t depth) { return RoundUp(row / depth, 2) * RoundUp(depth, 16); };
  int64_t best = shape[2];
  for (int64_t depth = std::min<int64_t>(row, 128); depth > 1; --depth) {
    if (row % depth == 0 && lanes(depth) < lanes(best)) best = depth;
  }
  // A single pixel needs no strides, and writing those registers takes longer than this many idle lanes do.
  constexpr int64_t kLanesWorthStrides = 64;
  if (shape[0] * shape[1] == 1 && lanes(shape[2]) - lanes(best) <= kLanesWorthStrides) return;
  if (4 * lanes(best) < 3 * lanes(shape[2])) ReshapeAll(views, {shape[0], row / best, best}, true);
}

// Orders the axes as the first input stores them, and merges those that all views walk through as one.
void MergeAxes(Views& views) {
  const Shape shape = views[0].shape();
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  const bool repeats = std::ranges::count(views[0].strides, 0) > 0;
  std::ranges::stable_sort(order, std::greater<>(),
                           [&](int axis) { return std::abs((repeats ? views.back() : views[0]).strides[axis]); });
  Views merged = views;
  for (View& view : merged) view.type.shape.clear(), view.strides.clear();
  for (const int axis : order) {
    if (shape[axis] == 1) continue;
    bool merges = !merged[0].strides.empty();
    for (size_t k = 0; merges && k < views.size(); ++k)
      merges = merged[k].strides.back() == views[k].strides[axis] * shape[axis];
    for (size_t k = 0; k < views.size(); ++k) {
      if (!merges) merged[k].type.shape.push_back(1), merged[k].strides.push_back(0);
      merged[k].type.shape.back() *= shape[axis];
      merged[k].strides.back() = views[k].strides[axis];
    }
  }
  views = std::move(merged);
}

// Picks the axes that become height, width and depth, and moves them last. The others will be looped over.
void ChooseAxes(Views& views, bool is_pool, const Features& features) {
  MergeAxes(views);
  for (View& view : views) view = view.BroadcastTo(WithRank(view.shape(), view.shape().size() + 3));
  const View& output = views.back();
  const Shape shape = output.shape();
  std::vector<int> free(shape.size());
  std::iota(free.begin(), free.end(), 0);
  // The largest free axis that suits. The three of size 1 in front suit anything.
  const auto take = [&](auto suits) {
    const auto best =
        std::ranges::max_element(free, {}, [&](int axis) { return shape[axis] == 1 || suits(axis) ? shape[axis] : 0; });
    const int axis = *best;
    free.erase(best);
    return axis;
  };
  const auto is_output_channel = [&](int axis) { return output.strides[axis] == output.element_bytes(); };
  const bool reorders = features.transposes_output && is_pool;
  const bool transposes = reorders && output.RunsForwards() && std::ranges::any_of(free, is_output_channel);
  const int depth = take([&](int axis) {
    return InputsHaveChannelsAt(views, axis) &&
           (is_output_channel(axis) || transposes || (reorders && output.strides[axis] == -output.element_bytes()));
  });
  // Where the output stage reverses, it reverses one axis only.
  bool reversed = output.strides[depth] < 0;
  const auto may_move = [&](int axis) { return !(reorders && reversed && output.strides[axis] < 0); };
  int width = transposes && shape[depth] > 1 && !is_output_channel(depth) ? take(is_output_channel) : take(may_move);
  reversed |= output.strides[width] < 0;
  int height = take(may_move);
  reversed |= output.strides[height] < 0;
  const View& leader = is_pool && !(reorders && reversed) ? views[0] : output;
  if (shape[height] > 1 && std::abs(leader.strides[height]) < std::abs(leader.strides[width])) std::swap(height, width);
  free.insert(free.end(), {height, width, depth});
  for (View& view : views) view = view.Transposed(free);
}

// Gives an input its map. Repeats become broadcasts where the hardware has them, and stay strides of 0 elsewhere.
npu::Map InputMap(const View& view, bool broadcasts) {
  const auto size = [&](int axis) { return broadcasts && view.strides[axis] == 0 ? 1 : view.shape()[axis]; };
  return ToMap(view, {size(0), size(1), size(2)});
}

void EmitOne(Emitter& emitter, npu::Stage stage, const Views& views) {
  const Features& features = emitter.features();
  const bool is_elementwise = npu::IsElementwise(stage.function);
  const Shape& shape = views[0].shape();
  std::array<const View*, 2> sources{};  // Null for an input that is not in memory.
  for (size_t k = 0, used = 0; k < stage.inputs.size(); ++k) {
    if (stage.inputs[k].source == npu::Input::Source::kMemory) sources.at(k) = &views[used++];
  }
  // Where only the second input broadcasts, it should be the one that repeats the most, and must be if it repeats
  // channels.
  const auto repeats = [&](const View* view) {
    if (view == nullptr) return std::pair{2, int64_t{0}};
    return std::pair{view->strides[2] == 0 && shape[2] > 1 ? 1 : 0, -InputMap(*view, true).shape.volume()};
  };
  if (!features.broadcasts_both_operands && stage.inputs.size() == 2 && repeats(sources[0]) > repeats(sources[1])) {
    std::swap(sources[0], sources[1]);
    std::swap(stage.inputs[0], stage.inputs[1]);
    stage.swaps_operands = true;
  }
  for (size_t k = 0; k < sources.size(); ++k) {
    if (sources[k] == nullptr) continue;
    const bool broadcasts = is_elementwise && (k == 1 || features.broadcasts_both_operands);
    CARINA_CHECK(broadcasts || repeats(sources[k]).first == 0, "the IFM repeats its channels");
    stage.inputs[k].map = InputMap(*sources[k], broadcasts);
  }
  npu::Layer layer{.shape = {shape[0], shape[1], shape[2]}, .output = ToMap(views.back())};
  layer.stages.push_back(std::move(stage));
  CARINA_CHECK(is_elementwise || emitter.SetOutput(layer, views.back()), "no copy writes this view");
  emitter.Add(std::move(layer));
}

bool EmitTransfer(Emitter& emitter, const View& from, const View& to) {
  const int64_t alignment = emitter.features().dma_alignment, size = from.type.size_bytes();
  // A buffer is padded to the alignment, so a transfer to its end may be rounded up.
  const npu::Buffer& buffer = emitter.program()[to.buffer];
  if (!from.IsDense() || !to.IsDense() || (from.offset | to.offset) % alignment != 0 ||
      (size % alignment != 0 && to.offset + size != buffer.size_bytes())) {
    return false;
  }
  const int64_t row = buffer.row_bytes() % alignment == 0 && size % buffer.row_bytes() == 0 ? buffer.row_bytes() : size;
  const TensorType rows{DataType::kInt8, {size / row, 1, row}};
  emitter.Add({.stages = {{Function::kTransfer, {{ToMap(from.As(rows).value())}}, {}, DataType::kInt8}},
               .shape = {size / row, 1, row},
               .output = ToMap(to.As(rows).value())});
  return true;
}

}  // namespace

void EmitPointwise(Emitter& emitter, npu::Stage stage, std::vector<View> inputs, View output) {
  Views views = std::move(inputs);
  views.push_back(std::move(output));
  const Hwc natural = FeatureMapShape(views[0].shape());
  if (views.back().RunsForwards() && ReshapeAll(views, {natural.height, natural.width, natural.depth}, true)) {
    // Pixels that each lie in a row of their own stay rows, so that a cascade can follow them.
    if (views.back().strides[1] >= emitter.program()[views.back().buffer].row_bytes())
      ReshapeAll(views, {natural.height * natural.width, 1, natural.depth}, false);
    if (!stage.requant.per_channel()) DeepenRows(views);
  } else if (stage.requant.per_channel()) {
    for (View& view : views) view = view.BroadcastTo(WithRank(view.shape(), 3));
  } else {
    ChooseAxes(views, stage.function == Function::kSumPool, emitter.features());
  }

  if (views[0].type.rank() == 3) return EmitOne(emitter, std::move(stage), views);
  const Shape shape = views[0].shape(), outer(shape.begin(), shape.end() - 3);
  Views inner = views;
  for (View& view : inner) {
    view.type.shape.erase(view.type.shape.begin(), view.type.shape.end() - 3);
    view.strides.erase(view.strides.begin(), view.strides.end() - 3);
  }
  std::array<Strided, 3> loops;
  for (size_t k = 0; k < loops.size(); ++k) {
    const View& view = views[k % views.size()];
    loops[k] = {view.offset, {view.strides.begin(), view.strides.end()}};
  }
  ForEachPosition(outer, loops, [&](const auto& offsets) {
    for (size_t k = 0; k < inner.size(); ++k) inner[k].offset = offsets[k];
    EmitOne(emitter, stage, inner);
  });
}

void EmitCopy(Emitter& emitter, const View& from, const View& to) {
  if (EmitTransfer(emitter, from, to)) return;
  // Wider elements move as several of 16 bits.
  const auto narrowed = [](View view) {
    if (const int64_t parts = view.element_bytes() / 2; parts > 1) {
      view.type.shape.push_back(parts);
      view.strides.push_back(2);
    }
    if (view.element_bytes() > 1) view.type.element = DataType::kInt16;
    return view;
  };
  EmitRescale(emitter, narrowed(from), 0, {}, narrowed(to));
}

void EmitRescale(Emitter& emitter, const View& from, int64_t zero_point, const Requant& requant, const View& to) {
  View input = from, output = to;
  bool repeats = false, repeats_channels = false;
  for (size_t axis = 0; axis < input.strides.size(); ++axis) {
    if (input.shape()[axis] == 1) continue;
    repeats |= input.strides[axis] == 0;
    repeats_channels |= input.strides[axis] == 0 && std::abs(output.strides[axis]) == output.element_bytes();
    // No input runs backwards, so turn such an axis round on both sides.
    if (input.strides[axis] > 0 || (input.strides[axis] == 0 && output.strides[axis] > 0)) continue;
    for (View* view : {&input, &output}) {
      view->offset += (view->shape()[axis] - 1) * view->strides[axis];
      view->strides[axis] = -view->strides[axis];
    }
  }
  const bool broadcasts = emitter.features().broadcasts_both_operands;
  const npu::Input data{.map = {.type = input.type.element}, .zero_point = zero_point};
  if (!(broadcasts ? repeats : repeats_channels)) {
    const npu::Stage copy{Function::kSumPool, {data}, requant, output.type.element};
    const size_t first_step = emitter.program().steps.size();
    EmitPointwise(emitter, copy, {input}, output);
    if (emitter.prices() == nullptr || !IsThinCopy(input, output)) return;
    if (const std::optional<CopyRest> rest = TryCopyOnMacs(emitter, first_step, input, output))
      EmitRescale(emitter, rest->from, zero_point, requant, rest->to);
    return;
  }
  // An addition cannot reverse, so a copy of what is repeated does that first.
  if (!from.RunsForwards()) {
    View once = from;
    for (size_t axis = 0; axis < once.strides.size(); ++axis) {
      if (once.strides[axis] == 0) once.type.shape[axis] = 1;
    }
    const View forwards = emitter.NewBuffer(once.type);
    EmitCopy(emitter, once, forwards);
    return EmitRescale(emitter, forwards.BroadcastTo(from.shape()), zero_point, requant, to);
  }
  if (!output.RunsForwards() || !output.IsPlain()) {
    const View expanded = emitter.NewBuffer(to.type);
    EmitRescale(emitter, from, zero_point, requant, expanded);
    return EmitCopy(emitter, expanded, to);
  }
  const npu::Input zero{.map = data.map,
                        .source = broadcasts ? npu::Input::Source::kScalar : npu::Input::Source::kMemory};
  std::vector<View> inputs = {input};
  if (!broadcasts) {
    // The zeros must be real channels, along whichever axis is the output's innermost.
    std::vector<int> order(output.strides.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_partition(
        order, [&](int axis) { return output.shape()[axis] == 1 || output.strides[axis] != output.element_bytes(); });
    output = output.Transposed(order);
    inputs = {input.Transposed(order), emitter.Filled({input.type.element, output.shape()}, 0)};
  }
  EmitPointwise(emitter, {Function::kAdd, {data, zero}, requant, output.type.element}, inputs, output);
}

}  // namespace carina
