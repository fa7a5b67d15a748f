#pragma once

// A tensor as a model declares it, in any format: what the application and the CPU see.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/tensor.h"

namespace carina {

// Numbered as in TFLite files. Values without a name here occur too.
enum class ElementType : int8_t {
  kFloat32 = 0,
  kInt32 = 2,
  kUint8 = 3,
  kInt64 = 4,
  kString = 5,
  kBool = 6,
  kInt16 = 7,
  kInt8 = 9,
  kResource = 13,
  kVariant = 14,
  kUint32 = 15,
  kUint16 = 16,
  kInt4 = 17,
};

// As in "int8". Empty for a number that is no type.
std::string_view NameOf(ElementType type);
// 0 for strings and variants, whose size is not fixed.
int BitsOf(ElementType type);

// real = scale * (stored - zero point). There are as many zero points as scales, and none if it is not quantised.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int axis = 0;  // Along which several scales run. It means nothing at rank 1.

  bool operator==(const Quantization&) const = default;
};

// How one level of a sparse tensor is stored.
struct SparseLevel {
  bool compressed = false;
  int32_t dense_size = 0;
  std::vector<int32_t> segments, indices;
};

struct Sparsity {
  std::vector<int32_t> traversal_order, block_map;
  std::vector<SparseLevel> levels;  // Empty for a dense tensor.
};

struct DeclaredTensor {
  std::string name;
  ElementType type = ElementType::kInt8;
  std::vector<int64_t> shape;
  Quantization quantization;
  ByteView data;                         // Of a constant; borrowed.
  std::vector<int64_t> shape_signature;  // -1 on dynamic axes, or empty.
  bool is_variable = false;              // State: it keeps its contents from one inference to the next.
  bool has_rank = false;                 // An empty shape surely means a scalar.
  Sparsity sparsity;

  bool is_constant() const { return !data.empty(); }
  // Whether `shape` is only a placeholder on some axis.
  bool has_open_shape() const;
  bool is_sparse() const { return !sparsity.levels.empty(); }
  bool is_quantized() const { return !quantization.scales.empty(); }
  // The first scale and zero point, or 0.
  float scale() const { return is_quantized() ? quantization.scales[0] : 0; }
  int64_t zero_point() const { return is_quantized() ? quantization.zero_points[0] : 0; }
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const;
  int64_t size_bytes() const { return (elements() * BitsOf(type) + 7) / 8; }
};

// The type that it has in the graph, where a type that the NPU lacks is only bytes.
TensorType GraphTypeOf(const DeclaredTensor& tensor);

// As in "[1,8,8,3]".
std::string ShapeText(const Shape& shape);

// The inputs and outputs of a module's function or of a file's subgraph, which must outlive this view.
struct Interface {
  template <typename Function>
  Interface(const Function& function)  // NOLINT(google-explicit-constructor)
      : tensors(function.tensors), inputs(function.inputs), outputs(function.outputs) {}

  std::span<const DeclaredTensor> tensors;
  std::span<const int> inputs, outputs;  // Indices into `tensors`.
};

}  // namespace carina
