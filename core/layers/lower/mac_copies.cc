#include "core/layers/lower/mac_copies.h"

#include <algorithm>
#include <numeric>

#include "core/base/math.h"
#include "core/graph/ir/positions.h"

namespace carina {
namespace {

// A copy of fewer elements takes little longer than fetching weights does.
constexpr int64_t kLeastElements = 128;
// Runs of this many bytes fill the output unit and the bus.
constexpr int64_t kFullRunBytes = 8;
// The array's work for an element grows with its kernel's volume, and past these it cannot beat a plain copy.
constexpr int64_t kMaxTaps = 32, kMaxLanes = 256, kMaxOutputs = 128;
// The cycle model charges nothing for the idle lanes of a shallower output, but silicon may.
constexpr int64_t kLeastOutputs = 5;
// Convolutions bring weights and need SRAM for them, so they must be clearly faster.
constexpr double kMostRelativeCycles = 0.8;

// One axis of a copy. The strides are in elements.
struct Axis {
  int64_t size, from, to;
};

// The fewest axes that describe the copy, from the output's innermost out.
std::vector<Axis> AxesOf(const View& from, const View& to) {
  std::vector<Axis> all, merged;
  for (size_t k = 0; k < from.shape().size(); ++k) {
    if (from.shape()[k] > 1)
      all.push_back({from.shape()[k], from.strides[k] / from.element_bytes(), to.strides[k] / to.element_bytes()});
  }
  std::ranges::stable_sort(all, {}, &Axis::to);
  for (const Axis& axis : all) {
    Axis* last = merged.empty() ? nullptr : &merged.back();
    if (last != nullptr && axis.from == last->size * last->from && axis.to == last->size * last->to) {
      last->size *= axis.size;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

// Whether every byte between the view's elements has been written, so that a convolution may read it and drop it.
bool HasWrittenGaps(const npu::Program& program, size_t steps, const View& view) {
  const npu::Buffer& buffer = program[view.buffer];
  if (buffer.role == npu::Buffer::Role::kInput || view.type.size_bytes() == buffer.size_bytes()) return true;
  // The writers are usually the last few steps. Looking no further keeps lowering linear.
  constexpr size_t kStepsSearched = 64;
  int64_t written = 0;
  for (size_t step = steps - std::min(steps, kStepsSearched); step < steps; ++step) {
    const npu::Layer* layer = program.layer(static_cast<int64_t>(step));
    if (layer != nullptr && layer->output.buffer == view.buffer)
      written += layer->shape.volume() * SizeOf(layer->output.type);
  }
  return written == buffer.size_bytes();
}

// One way to do a copy by convolutions.
struct Gathering {
  // The axes that make up one output pixel, innermost first. The last may be a part of the copy's axis.
  std::vector<Axis> pixel;
  std::optional<size_t> tapped;  // That one of them which runs down the kernel. The others run along the input's depth.
  Axis height{1, 0, 0}, width{1, 0, 0};
  std::vector<Axis> loops;  // Each position on these takes an operation.

  int64_t taps() const { return tapped ? pixel[*tapped].size : 1; }
  int64_t outputs() const { return pixel.back().size * pixel.back().to; }
  int64_t lanes() const {
    int64_t last = 0;
    for (size_t k = 0; k < pixel.size(); ++k) last += k == tapped ? 0 : (pixel[k].size - 1) * pixel[k].from;
    return last + 1;
  }
  int64_t operations() const {
    return std::accumulate(loops.begin(), loops.end(), int64_t{1}, [](int64_t n, Axis axis) { return n * axis.size; });
  }
};

// Gives the map its width and height from the axes outside the pixel. The width is the longest, or with `by_input` the
// one along which the input is closest together.
Gathering Arranged(Gathering gathering, std::vector<Axis> others, bool by_input) {
  const auto take = [&](auto key) {
    if (others.empty()) return Axis{1, 0, 0};
    const auto best = std::ranges::max_element(others, {}, key);
    const Axis axis = *best;
    others.erase(best);
    return axis;
  };
  gathering.width = take([&](const Axis& axis) { return by_input ? -axis.from : axis.size; });
  if (!gathering.tapped) gathering.height = take(&Axis::size);
  gathering.loops = std::move(others);
  return gathering;
}

std::vector<Gathering> GatheringsOf(const std::vector<Axis>& axes, bool may_read_gaps) {
  std::vector<Gathering> all;
  int64_t inner = 1;
  for (size_t last = 0; last < axes.size() && axes[last].to == inner; inner *= axes[last++].size) {
    const Axis& cut = axes[last];
    for (int64_t limit = 2; limit < 2 * cut.size; limit *= 2) {
      const int64_t count = std::min(limit, cut.size);
      Gathering gathering{{axes.begin(), axes.begin() + static_cast<ptrdiff_t>(last)}};
      gathering.pixel.push_back({count, cut.from, cut.to});
      if (gathering.outputs() > kMaxOutputs) break;
      if (gathering.outputs() < kLeastOutputs && count < cut.size) continue;
      std::vector<Axis> others(axes.begin() + static_cast<ptrdiff_t>(last) + 1, axes.end());
      if (cut.size / count > 1) others.push_back({cut.size / count, cut.from * count, cut.to * count});
      for (size_t tapped = 0; tapped <= last + 1; ++tapped) {
        gathering.tapped = tapped <= last ? std::optional(tapped) : std::nullopt;
        const bool has_gaps = gathering.lanes() * gathering.taps() != gathering.outputs();
        if (gathering.taps() > kMaxTaps || gathering.lanes() > kMaxLanes || (has_gaps && !may_read_gaps)) continue;
        all.push_back(Arranged(gathering, others, false));
        Gathering other = Arranged(gathering, others, true);
        if (other.width.from != all.back().width.from) all.push_back(std::move(other));
      }
    }
  }
  return all;
}

// The first of the gathering's operations, without its weights.
npu::Layer LayerOf(const Gathering& gathering, npu::Stage stage, const View& from, const View& to) {
  const Axis rows = gathering.tapped ? gathering.pixel[*gathering.tapped] : gathering.height;
  const int64_t in = from.element_bytes(), out = to.element_bytes();
  stage.function = npu::Function::kConv;
  stage.inputs[0].map = ToMap({from.buffer,
                               {from.type.element, {rows.size, gathering.width.size, gathering.lanes()}},
                               from.offset,
                               {rows.from * in, gathering.width.from * in, in}});
  const Hwc shape{gathering.height.size, gathering.width.size, gathering.outputs()};
  return {.stages = {std::move(stage)},
          .shape = shape,
          .output = ToMap({to.buffer,
                           {to.type.element, ToShape(shape)},
                           to.offset,
                           {gathering.height.to * out, gathering.width.to * out, out}}),
          .window = {.y = {.kernel = gathering.taps()}},
          .wide_accumulators = in == 2};
}

Tensor OneHotWeights(const Gathering& gathering) {
  const int64_t taps = gathering.taps(), lanes = gathering.lanes();
  Bytes weights(gathering.outputs() * taps * lanes);
  for (int64_t output = 0; output < gathering.outputs(); ++output) {
    int64_t position = 0;
    for (size_t k = 0; k < gathering.pixel.size(); ++k) {
      const Axis& axis = gathering.pixel[k];
      position += output / axis.to % axis.size * (k == gathering.tapped ? lanes : axis.from);
    }
    weights[output * taps * lanes + position] = 1;
  }
  return {{DataType::kInt8, {gathering.outputs(), taps, 1, lanes}}, std::move(weights)};
}

void Emit(Emitter& emitter, const Gathering& gathering, npu::Layer layer, const View& from, const View& to) {
  layer.weights = {OneHotWeights(gathering)};
  Shape counts;
  std::array<Strided, 2> offsets = {{{from.offset, {}}, {to.offset, {}}}};
  for (const Axis& axis : gathering.loops) {
    counts.push_back(axis.size);
    offsets[0].strides.push_back(axis.from * from.element_bytes());
    offsets[1].strides.push_back(axis.to * to.element_bytes());
  }
  ForEachPosition(counts, offsets, [&](const auto& at) {
    layer.stages[0].inputs[0].map.offset = at[0];
    layer.output.offset = at[1];
    emitter.Add(layer);
  });
}

// The end of the axis that the gathering cuts, where too little is left for one of its pixels.
std::optional<CopyRest> RestOf(const Gathering& gathering, const std::vector<Axis>& axes, View from, View to) {
  const size_t cut = gathering.pixel.size() - 1;
  const int64_t left = axes[cut].size % gathering.pixel.back().size;
  if (left == 0) return std::nullopt;
  for (auto [view, stride] : {std::pair{&from, &Axis::from}, std::pair{&to, &Axis::to}}) {
    view->offset += (axes[cut].size - left) * axes[cut].*stride * view->element_bytes();
    view->type.shape.clear();
    view->strides.clear();
    for (size_t k = axes.size(); k-- > 0;) {
      view->type.shape.push_back(k == cut ? left : axes[k].size);
      view->strides.push_back(axes[k].*stride * view->element_bytes());
    }
  }
  return CopyRest{std::move(from), std::move(to)};
}

bool ConvolutionTakes(const npu::Stage& stage, const Features& features) {
  const bool is_wide = SizeOf(stage.inputs[0].map.type) == 2;
  return !stage.requant.per_channel() && SizeOf(stage.result) <= 2 &&
         (!is_wide || BitLength(stage.requant.scale(0).multiplier) <= features.wide_accumulator_scale_bits);
}

}  // namespace

bool IsThinCopy(const View& from, const View& to) {
  if (from.type.elements() < kLeastElements || from.buffer == to.buffer || from.element_bytes() > 2) return false;
  const std::vector<Axis> axes = AxesOf(from, to);
  const bool runs_forwards = std::ranges::all_of(axes, [](const Axis& axis) { return axis.from > 0 && axis.to > 0; });
  return runs_forwards && axes[0].to == 1 && (axes[0].from > 1 || axes[0].size * to.element_bytes() < kFullRunBytes);
}

std::optional<int> AxisToStack(const Join& join, const Shape& piece, const View& home) {
  const auto axis = static_cast<int>(std::ranges::mismatch(piece, home.shape()).in1 - piece.begin());
  if (home.element_bytes() > 2 || ElementCount(piece) < kLeastElements || axis == home.type.rank() ||
      piece[axis] != 1 || home.shape()[axis] != std::ssize(join.pieces) ||
      ElementCount(piece) * home.shape()[axis] != home.type.elements()) {
    return std::nullopt;
  }
  // A piece's neighbours in the home are those of other pieces, and only the whole has runs.
  return home.strides[axis] == home.element_bytes() && home.RunsForwards() ? std::optional(axis) : std::nullopt;
}

std::optional<CopyRest> TryCopyOnMacs(Emitter& emitter, size_t first_step, const View& from, const View& to) {
  npu::Program& program = emitter.program();
  const npu::Layer& plain = *program.layer(static_cast<int64_t>(first_step));
  if (!ConvolutionTakes(plain.stages[0], emitter.features())) return std::nullopt;
  const Prices& prices = *emitter.prices();
  const Region source = Prices::RegionFor(program[from.buffer].size_bytes());
  const Region destination = Prices::RegionFor(program[to.buffer].size_bytes());
  const auto elements = static_cast<double>(from.type.elements());
  const double plain_cycles =
      prices.Cycles(plain, 0, source, destination) * elements / static_cast<double>(plain.shape.volume());

  const std::vector<Axis> axes = AxesOf(from, to);
  std::optional<Gathering> best;
  double least = kMostRelativeCycles * plain_cycles;
  for (Gathering& gathering : GatheringsOf(axes, HasWrittenGaps(program, first_step, from))) {
    const npu::Layer layer = LayerOf(gathering, plain.stages[0], from, to);
    const int64_t weight_bytes = OneHotWeightBytes(gathering.outputs());
    const auto operations = static_cast<double>(gathering.operations());
    const double share_left = 1 - operations * static_cast<double>(layer.shape.volume()) / elements;
    const double each = prices.Cycles(layer, weight_bytes, source, destination);
    // What is left takes a plain copy, or at most another round of these operations.
    const double cycles = prices.FetchCycles(layer, weight_bytes) + operations * each +
                          std::min(share_left * plain_cycles, operations * each);
    if (cycles >= least) continue;
    least = cycles;
    best = std::move(gathering);
  }
  if (!best) return std::nullopt;
  npu::Layer layer = LayerOf(*best, plain.stages[0], from, to);
  program.steps.resize(first_step);
  Emit(emitter, *best, std::move(layer), from, to);
  return RestOf(*best, axes, from, to);
}

}  // namespace carina
