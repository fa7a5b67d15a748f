#pragma once

// The contents of region 0: encoded weights, scale records, tables and constant feature maps.

#include <mutex>
#include <unordered_map>
#include <vector>

#include "core/base/executor.h"
#include "core/base/memo.h"
#include "core/layers/program/program.h"

namespace carina {

// A piece of region 0. Equal pieces are one object, so they can be compared by address.
struct Constant {
  Bytes bytes;  // Padded to a multiple of 16.
  // Weights and scales consist of a stream for each decoder or core, one after another.
  boost::container::static_vector<int64_t, 4> stream_bytes;
};

// What a kernel reads for a range of output channels. Either may be null.
struct EncodedSlice {
  Range channels;
  const Constant *scales = nullptr, *weights = nullptr;

  int64_t size_bytes() const;
};

// Encodes constants when they are first asked for. All the schedules of a compilation share one encoder, so each is
// priced with its true sizes and yet nothing is encoded twice. Thread-safe. The layers must outlive it.
class ConstantEncoder {
 public:
  ConstantEncoder(const Accelerator& accelerator, Executor& executor)
      : accelerator_(accelerator), executor_(executor) {}

  // The layer in slices of `slice_depth` channels, in the order in which the tiling takes its weights.
  const std::vector<EncodedSlice>& Slices(const npu::Layer& layer, int64_t slice_depth, const Tiling& tiling);
  // Null if the stage needs no table in memory.
  const Constant* Table(const npu::Stage& stage);
  const Constant& Map(const Tensor& tensor);

 private:
  const Constant* Weights(const Filter& filter, Range channels, const WeightLayout& layout);
  const Constant* Scales(const npu::Layer& layer, Range channels, int micro_block_depth);
  const Constant* Intern(std::vector<Bytes> streams);

  const Accelerator& accelerator_;
  Executor& executor_;
  Memo<std::tuple<const npu::Layer*, int64_t, WeightLayout>, std::vector<EncodedSlice>> slices_;
  Memo<std::tuple<Filter, Range, WeightLayout>, const Constant*> weights_;
  Memo<const npu::Stage*, const Constant*> tables_;
  Memo<std::pair<const uint8_t*, size_t>, const Constant*> maps_;
  std::mutex mutex_;
  std::unordered_multimap<size_t, Constant> by_hash_;
};

// Gives constants their places in region 0, in the order in which they are added.
class ConstantPool {
 public:
  // A constant that is added again keeps its place.
  Span Add(const Constant& constant);

  int64_t size_bytes() const { return size_bytes_; }
  Bytes Contents() const;

 private:
  std::vector<const Constant*> order_;
  std::unordered_map<const Constant*, int64_t> offsets_;
  int64_t size_bytes_ = 0;
};

}  // namespace carina
