#include "core/formats/tflite/sparse.h"

#include <algorithm>
#include <numeric>

#include "core/base/error.h"

namespace carina::tflite {
namespace {

// Walks the levels, which are the tensor's axes and those of its blocks in some order.
class Densifier {
 public:
  explicit Densifier(const Tensor& tensor)
      : tensor_(tensor), sparsity_(tensor.sparsity), sizes_(tensor.shape), strides_(tensor.rank()) {
    std::exclusive_scan(sizes_.rbegin(), sizes_.rend(), strides_.rbegin(), int64_t{1}, std::multiplies());
    const std::vector<int32_t>& order = sparsity_.traversal_order;
    Expect(sparsity_.block_map.size() <= sizes_.size() && order.size() == sparsity_.levels.size());
    std::vector<int32_t> axes(sizes_.size() + sparsity_.block_map.size());
    std::iota(axes.begin(), axes.end(), 0);
    Expect(std::ranges::is_permutation(order, axes));
    for (const int32_t axis : sparsity_.block_map) {
      const int64_t block = sparsity_.levels[std::ranges::find(order, std::ssize(sizes_)) - order.begin()].dense_size;
      Expect(axis >= 0 && axis < tensor.rank() && block >= 1 && sizes_[axis] % block == 0);
      sizes_.push_back(block);
      strides_.push_back(strides_[axis]);
      sizes_[axis] /= block;
      strides_[axis] *= block;
    }
  }

  Bytes Run() && {
    dense_.resize(tensor_.size_bytes());
    Walk(0, 0, 0);
    return std::move(dense_);
  }

 private:
  void Expect(bool holds) const {
    if (!holds) throw InputError("tensor '{}' is sparse, but its description is damaged", tensor_.name);
  }

  // `position` counts what is stored at the level above, and `offset` is in the dense tensor.
  void Walk(size_t depth, int64_t position, int64_t offset) {
    if (depth == sparsity_.levels.size()) {
      const int64_t width = BitsOf(tensor_.type) / 8;
      Expect((position + 1) * width <= std::ssize(tensor_.data));
      std::copy_n(&tensor_.data[position * width], width, &dense_[offset * width]);
      return;
    }
    const SparseLevel& level = sparsity_.levels[depth];
    const int64_t size = sizes_[sparsity_.traversal_order[depth]], stride = strides_[sparsity_.traversal_order[depth]];
    if (!level.compressed) {
      for (int64_t i = 0; i < size; ++i) Walk(depth + 1, position * size + i, offset + i * stride);
      return;
    }
    Expect(position + 1 < std::ssize(level.segments));
    const int64_t begin = level.segments[position], end = level.segments[position + 1];
    Expect(begin >= 0 && end <= std::ssize(level.indices) && end - begin <= size);
    for (int64_t stored = begin; stored < end; ++stored) {
      Expect(level.indices[stored] >= 0 && level.indices[stored] < size);
      Walk(depth + 1, stored, offset + level.indices[stored] * stride);
    }
  }

  const Tensor& tensor_;
  const Sparsity& sparsity_;
  std::vector<int64_t> sizes_, strides_;  // Of the outer axes, then of the blocks'.
  Bytes dense_;
};

}  // namespace

Bytes Densify(const Tensor& tensor) { return Densifier(tensor).Run(); }

}  // namespace carina::tflite
