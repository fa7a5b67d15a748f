#include "core/check/verify/tensor_files.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/formats/npz/npy.h"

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
    const int64_t frames = std::ssize(file) / std::max<int64_t>(type.size_bytes(), 1);
    const bool may_be_frames = frames > 1 && frames * type.size_bytes() == std::ssize(file);
    throw InputError("it has {} bytes, but {}, which takes {}{}", file.size(), wanted, type.size_bytes(),
                     may_be_frames ? fmt::format("; if those are frames, add --frames {}", frames) : "");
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

std::vector<Bytes> ReadFrames(ByteView file, const DeclaredTensor& tensor, bool any_sign,
                              std::optional<int64_t> count) {
  if (const Shape shape = IsNpy(file) ? ReadNpy(file).shape : Shape(); !count && !shape.empty() && shape[0] > 1) {
    if (Squeezed({shape.begin() + 1, shape.end()}) == Squeezed(tensor.shape)) count = shape[0];
  }
  if (count.value_or(1) == 1) return {ReadTensorFile(file, tensor, any_sign)};
  const int64_t frame_bytes = GraphTypeOf(tensor).size_bytes();
  if (*count > std::ssize(file) / std::max<int64_t>(frame_bytes, 1))
    throw InputError("it has {} bytes, too few for {} frames of {}", file.size(), *count, frame_bytes);
  DeclaredTensor stacked = tensor;
  stacked.shape.insert(stacked.shape.begin(), *count);
  const Bytes all = ReadTensorFile(file, stacked, any_sign);
  std::vector<Bytes> frames;
  for (int64_t frame = 0; frame < *count; ++frame)
    frames.emplace_back(all.begin() + frame * frame_bytes, all.begin() + (frame + 1) * frame_bytes);
  return frames;
}

std::vector<int64_t> ReadIntegers(ByteView file) {
  using enum ElementType;
  const NumpyArray array = ReadNpy(file);
  for (const ElementType type : {kInt8, kUint8, kInt16, kInt32, kInt64}) {
    DeclaredTensor list{.name = "the list", .type = type, .shape = {std::ssize(array.data) * 8 / BitsOf(type)}};
    if (DtypeOf(list) == array.dtype) return Tensor(GraphTypeOf(list), ReadTensorFile(file, list)).Values();
  }
  throw InputError("its dtype is '{}', but it must hold integers, such as int64", array.dtype);
}

Bytes ToNpy(ByteView bytes, const DeclaredTensor& tensor) { return WriteNpy({DtypeOf(tensor), tensor.shape, bytes}); }

}  // namespace carina::verify
