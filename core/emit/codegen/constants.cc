#include "core/emit/codegen/constants.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string_view>

#include "core/base/math.h"
#include "core/emit/codegen/table_bytes.h"
#include "core/hardware/command/tiling.h"
#include "core/schedule/tiler.h"

namespace carina {
namespace {

// Everything that an encoding depends on.
struct EncodeRequest {
  Filter filter;
  Range channels;
  WeightLayout layout;
  auto operator<=>(const EncodeRequest&) const = default;
};

std::vector<Range> SlicesOf(const npu::Layer& layer, const LayerPlan& plan) {
  std::vector<Range> slices;
  for (int64_t first = 0; first < layer.shape.depth; first += plan.slice_depth)
    slices.push_back({first, std::min(first + plan.slice_depth, layer.shape.depth)});
  return slices;
}

EncodeRequest EncodeRequestFor(const npu::Layer& layer, const LayerPlan& plan, Range channels) {
  return {FilterOf(layer.weights.value()), channels, WeightLayoutOf({.layer = &layer, .tiling = plan.tiling})};
}

std::map<EncodeRequest, std::vector<Bytes>> EncodeAll(const npu::Program& program, const Schedule& schedule,
                                                      const Accelerator& accelerator, Executor& executor) {
  std::map<EncodeRequest, std::vector<Bytes>> encoded;
  for (int64_t step = 0; step < std::ssize(program.steps); ++step) {
    const npu::Layer* layer = program.layer(step);
    if (layer == nullptr || !layer->weights) continue;
    for (const Range channels : SlicesOf(*layer, schedule.plans[step]))
      encoded[EncodeRequestFor(*layer, schedule.plans[step], channels)];
  }
  // The largest first, so that no thread is left with it at the end.
  std::vector<decltype(encoded)::pointer> jobs;
  for (auto& entry : encoded) jobs.push_back(&entry);
  std::ranges::sort(jobs, std::greater<>(), [](const auto* job) {
    const Filter& filter = job->first.filter;
    return job->first.channels.size() * filter.height * filter.width * filter.inputs;
  });
  executor.ForEach(jobs.size(), [&](size_t k) {
    const EncodeRequest& request = jobs[k]->first;
    jobs[k]->second = EncodeWeights(accelerator, request.filter, request.channels, request.layout);
  });
  return encoded;
}

std::vector<Bytes> ScaleStreams(const npu::Layer& layer, const LayerPlan& plan, Range channels,
                                const Accelerator& accelerator) {
  const Requant& requant = layer.stages.front().requant;
  std::vector<ScaleRecord> records;
  for (int64_t c = channels.begin; c < channels.end; ++c) {
    records.push_back(
        {requant.bias.empty() ? 0 : requant.bias[c], requant.scale(c).multiplier, requant.scale(c).shift});
  }
  return EncodeScales(accelerator, records, layer.wide_accumulators, static_cast<int>(plan.tiling.micro_block.depth));
}

template <typename Spans>
void AddStreams(const std::vector<Bytes>& streams, ConstantPool& pool, Spans& spans) {
  Bytes joined;
  for (size_t k = 0; streams.size() > 1 && k < streams.size(); ++k) Append(joined, streams[k]);
  int64_t at = pool.Add(streams.size() > 1 ? joined : streams.front()).bytes.begin;
  for (const Bytes& stream : streams) {
    spans.push_back({Region::kConstants, {at, at + std::ssize(stream)}});
    at += std::ssize(stream);
  }
}

// Puts everything but the streams into the pool, and leaves those to `add_streams`, in the order of use.
template <typename AddStreamsOfSlice>
PlacedConstants Place(const npu::Program& program, const Schedule& schedule, const Accelerator& accelerator,
                      ConstantPool& pool, AddStreamsOfSlice add_streams) {
  PlacedConstants placed{std::vector<LayerConstants>(program.steps.size()),
                         std::vector<int64_t>(program.buffers.size(), -1)};
  // The tables stand together, so that one DMA can load several.
  for (int64_t step = 0; step < std::ssize(program.steps); ++step) {
    if (program.layer(step) == nullptr) continue;
    for (const npu::Stage& stage : program.layer(step)->stages) {
      placed.layers[step].tables.push_back(TableBytes(stage, accelerator) > 0 ? pool.Add(EncodeTable(stage)) : Span{});
    }
  }
  for (int64_t step = 0; step < std::ssize(program.steps); ++step) {
    const npu::Layer* layer = program.layer(step);
    if (layer == nullptr) continue;
    for (const npu::BufferId id : npu::ReadsOf(program.steps[step])) {
      int64_t& offset = placed.buffer_offsets[static_cast<size_t>(id)];
      if (program[id].constant && offset < 0) offset = pool.Add(program[id].constant->bytes()).bytes.begin;
    }
    for (const Range channels : SlicesOf(*layer, schedule.plans[step])) {
      SliceConstants& slice = placed.layers[step].slices.emplace_back(channels);
      if (HasScaleRecords(*layer)) add_streams(*layer, schedule.plans[step], slice);
    }
  }
  return placed;
}

}  // namespace

Span ConstantPool::Add(ByteView bytes) {
  const size_t hash = std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  const auto padded = [](Range range) { return Span{Region::kConstants, {range.begin, RoundUp(range.end, 16)}}; };
  for (auto [same, end] = by_hash_.equal_range(hash); same != end; ++same) {
    if (std::ranges::equal(ByteView(bytes_).subspan(same->second.begin, same->second.size()), bytes))
      return padded(same->second);
  }
  const Range range{std::ssize(bytes_), std::ssize(bytes_) + std::ssize(bytes)};
  by_hash_.emplace(hash, range);
  Append(bytes_, bytes);
  bytes_.resize(RoundUp(range.end, 16));
  return padded(range);
}

PlacedConstants PlaceConstants(const npu::Program& program, const Schedule& schedule, const Accelerator& accelerator,
                               ConstantPool& pool, Executor& executor) {
  const auto encoded = EncodeAll(program, schedule, accelerator, executor);
  int64_t weight_bytes = 0;
  for (const auto& [request, streams] : encoded) {
    for (const Bytes& stream : streams) weight_bytes += std::ssize(stream) + 16 * request.channels.size();
  }
  pool.Reserve(weight_bytes * 17 / 16);
  return Place(program, schedule, accelerator, pool,
               [&](const npu::Layer& layer, const LayerPlan& plan, SliceConstants& slice) {
                 AddStreams(ScaleStreams(layer, plan, slice.channels, accelerator), pool, slice.scales);
                 if (layer.weights)
                   AddStreams(encoded.at(EncodeRequestFor(layer, plan, slice.channels)), pool, slice.weights);
               });
}

PlacedConstants EstimateConstants(const npu::Program& program, const Schedule& schedule,
                                  const Accelerator& accelerator) {
  ConstantPool pool;
  // Beyond anything in the pool.
  int64_t next = int64_t{1} << 31;
  const auto take = [&](int64_t bytes) {
    return Span{Region::kConstants, {next, next += RoundUp(std::max<int64_t>(bytes, 16), 16)}};
  };
  return Place(program, schedule, accelerator, pool,
               [&](const npu::Layer& layer, const LayerPlan& plan, SliceConstants& slice) {
                 const int64_t scale_bytes = RoundUp(kScaleRecordBytes * slice.channels.size(), 16);
                 slice.scales = {take(scale_bytes)};
                 if (layer.weights)
                   slice.weights = {take(plan.slice_bytes * slice.channels.size() / plan.slice_depth - scale_bytes)};
               });
}

}  // namespace carina
