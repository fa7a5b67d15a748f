#include "core/check/verify/tensor_files.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/check/verify/numpy_files.h"

namespace carina::verify {
namespace {

// As in "<i2".
std::string DtypeOf(const DeclaredTensor& tensor) {
  if (tensor.type == ElementType::kBool) return "|b1";
  const DataType type = GraphTypeOf(tensor).element;
  const char kind = type == DataType::kFloat32 ? 'f' : (IsInteger(type) && IsSigned(type) ? 'i' : 'u');
  return fmt::format("{}{}{}", SizeOf(type) == 1 ? '|' : '<', kind, SizeOf(type));
}

Shape Squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Bytes FromColumnMajor(ByteView data, const TensorType& type) {
  const int64_t size = SizeOf(type.element);
  const std::vector<int64_t> strides = DenseStrides(type.shape);
  Bytes bytes(data.size());
  for (int64_t from = 0; from < type.elements(); ++from) {
    int64_t to = 0, rest = from;
    for (int axis = 0; axis < type.rank(); rest /= type.shape[axis++]) to += rest % type.shape[axis] * strides[axis];
    std::copy_n(&data[from * size], size, &bytes[to * size]);
  }
  return bytes;
}

}  // namespace

Bytes ReadTensorFile(ByteView file, const DeclaredTensor& tensor, bool any_sign) {
  const TensorType type = GraphTypeOf(tensor);
  const std::string wanted = fmt::format("'{}' is {}{}", tensor.name, NameOf(tensor.type), ShapeText(tensor.shape));
  if (!IsNpy(file)) {
    if (std::ssize(file) == type.size_bytes()) return {file.begin(), file.end()};
    throw InputError("it has {} bytes, but {}, which takes {}", file.size(), wanted, type.size_bytes());
  }

  const NumpyArray array = ReadNpy(file);
  std::string dtype = array.dtype;
  if (any_sign) std::ranges::replace_if(dtype, [](char kind) { return kind == 'u' || kind == 'b'; }, 'i');
  if (dtype != DtypeOf(tensor)) {
    const std::string advice = tensor.is_quantized() && dtype.starts_with("<f")
                                   ? fmt::format("; store round(x / {}) + {}", tensor.scale(), tensor.zero_point())
                                   : "";
    throw InputError("its dtype is '{}', but {}, which NumPy calls '{}'{}", array.dtype, wanted, DtypeOf(tensor),
                     advice);
  }
  const bool is_flat = array.shape == Shape{type.elements()};
  if (!is_flat && Squeezed(array.shape) != Squeezed(type.shape)) {
    throw InputError("its shape is {}, but {}", ShapeText(array.shape), wanted);
  }
  if (std::ssize(array.data) != type.size_bytes()) {
    throw InputError("it has {} bytes of data, but its shape takes {}", array.data.size(), type.size_bytes());
  }
  return array.column_major && !is_flat ? FromColumnMajor(array.data, type)
                                        : Bytes(array.data.begin(), array.data.end());
}

Bytes ToNpy(ByteView bytes, const DeclaredTensor& tensor) { return WriteNpy({DtypeOf(tensor), tensor.shape, bytes}); }

}  // namespace carina::verify
