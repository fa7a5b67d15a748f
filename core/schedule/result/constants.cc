#include "core/schedule/result/constants.h"

#include <algorithm>
#include <string_view>

#include "core/base/math.h"
#include "core/hardware/command/tiling.h"
#include "core/schedule/result/table_bytes.h"

namespace carina {

int64_t EncodedSlice::size_bytes() const {
  return (scales != nullptr ? std::ssize(scales->bytes) : 0) + (weights != nullptr ? std::ssize(weights->bytes) : 0);
}

const std::vector<EncodedSlice>& ConstantEncoder::Slices(const npu::Layer& layer, int64_t slice_depth,
                                                         const Tiling& tiling) {
  const WeightLayout layout = WeightLayoutOf({.layer = &layer, .tiling = tiling});
  return slices_.Get({&layer, slice_depth, layout}, [&] {
    std::vector<EncodedSlice> slices;
    for (int64_t first = 0; first < layer.shape.depth; first += slice_depth)
      slices.push_back({{first, std::min(first + slice_depth, layer.shape.depth)}});
    executor_.ForEach(slices.size(), [&](size_t k) {
      EncodedSlice& slice = slices[k];
      if (HasScaleRecords(layer)) slice.scales = Scales(layer, slice.channels, layout.micro_block_depth);
      if (layer.weights) slice.weights = Weights(FilterOf(*layer.weights), slice.channels, layout);
    });
    return slices;
  });
}

const Constant* ConstantEncoder::Table(const npu::Stage& stage) {
  if (TableBytes(stage, accelerator_) == 0) return nullptr;
  return tables_.Get(&stage, [&] { return Intern({EncodeTable(stage)}); });
}

const Constant& ConstantEncoder::Map(const Tensor& tensor) {
  const ByteView bytes = tensor.bytes();
  return *maps_.Get({bytes.data(), bytes.size()}, [&] { return Intern({Bytes(bytes.begin(), bytes.end())}); });
}

const Constant* ConstantEncoder::Weights(const Filter& filter, Range channels, const WeightLayout& layout) {
  return weights_.Get({filter, channels, layout},
                      [&] { return Intern(EncodeWeights(accelerator_, filter, channels, layout)); });
}

const Constant* ConstantEncoder::Scales(const npu::Layer& layer, Range channels, int micro_block_depth) {
  const Requant& requant = layer.stages.front().requant;
  std::vector<ScaleRecord> records;
  for (int64_t c = channels.begin; c < channels.end; ++c) {
    records.push_back(
        {requant.bias.empty() ? 0 : requant.bias[c], requant.scale(c).multiplier, requant.scale(c).shift});
  }
  return Intern(EncodeScales(accelerator_, records, layer.wide_accumulators, micro_block_depth));
}

const Constant* ConstantEncoder::Intern(std::vector<Bytes> streams) {
  Constant constant;
  for (Bytes& stream : streams) {
    stream.resize(RoundUp(std::ssize(stream), 16));
    constant.stream_bytes.push_back(std::ssize(stream));
    if (constant.bytes.empty()) {
      constant.bytes = std::move(stream);
    } else {
      Append(constant.bytes, stream);
    }
  }
  const size_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(constant.bytes.data()), constant.bytes.size()});
  const std::scoped_lock lock(mutex_);
  for (auto [same, end] = by_hash_.equal_range(hash); same != end; ++same) {
    if (same->second.bytes == constant.bytes && same->second.stream_bytes == constant.stream_bytes)
      return &same->second;
  }
  return &by_hash_.emplace(hash, std::move(constant))->second;
}

Span ConstantPool::Add(const Constant& constant) {
  const auto [entry, is_new] = offsets_.try_emplace(&constant, size_bytes_);
  if (is_new) {
    order_.push_back(&constant);
    size_bytes_ += std::ssize(constant.bytes);
  }
  return {Region::kConstants, {entry->second, entry->second + std::ssize(constant.bytes)}};
}

Bytes ConstantPool::Contents() const {
  Bytes contents;
  contents.reserve(size_bytes_);
  for (const Constant* constant : order_) Append(contents, constant->bytes);
  return contents;
}

}  // namespace carina
