#include "tests/fuzz/models/network.h"

#include <cmath>
#include <numeric>

namespace carina::fuzz {

int64_t Product(const Shape& shape) { return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()); }

int64_t Network::Depth() {
  if (OneIn(3)) return Between(1, 20);
  return OneIn(12) ? Between(60, 300) : Pick<int64_t>({1, 3, 4, 8, 8, 15, 16, 16, 17, 24, 32, 32, 33, 48, 64});
}

tflite::Activation Network::DrawActivation() {
  using namespace tflite;
  return Pick({kNoActivation, kNoActivation, kNoActivation, kNoActivation, kRelu, kRelu, kRelu6, kReluN1To1});
}

int Network::AsMap(int tensor) {
  Shape shape = ShapeOf(tensor);
  if (shape.size() == 4) return tensor;
  while (shape.size() < 4) shape.insert(shape.begin(), 1);
  for (; shape.size() > 4; shape.erase(shape.begin() + 1)) shape[2] *= shape[1];
  return Reshape(tensor, shape);
}

tflite::Tensor Network::SameAs(int tensor, Shape shape) {
  return {.type = TypeOf(tensor), .shape = std::move(shape), .quantization = (*this)[tensor].quantization};
}

int Network::Partner(int tensor, const Shape& shape) {
  std::vector<int> fitting;
  for (const int other : results) {
    if (TypeOf(other) == TypeOf(tensor) && ShapeOf(other) == shape && (other != tensor || OneIn(4)))
      fitting.push_back(other);
  }
  if (!fitting.empty() && !OneIn(5)) return fitting[Between(0, std::ssize(fitting) - 1)];
  return OneIn(2) ? Input(shape, TypeOf(tensor)) : RandomConstant(shape, TypeOf(tensor));
}

int Network::Skew(int tensor) {
  Quantization& quantization = (*this)[tensor].quantization;
  if (OneIn(10)) {
    if (OneIn(2)) quantization.scales[0] = std::exp2(std::round(std::log2(quantization.scales[0])));
    quantization.scales[0] = std::ldexp(quantization.scales[0], static_cast<int>(Between(-5, 5)));
  }
  if (TypeOf(tensor) != ElementType::kInt16 && OneIn(6)) {
    quantization.zero_points[0] = Pick({-128, -128, 0, 127}) + (TypeOf(tensor) == ElementType::kUint8 ? 128 : 0);
  }
  return tensor;
}

int Network::PositionOfExtreme(int tensor, int axis, bool largest) {
  tflite::Tensor result{.type = Pick({ElementType::kInt32, ElementType::kInt64}), .shape = ShapeOf(tensor)};
  result.shape.erase((axis < 0 ? result.shape.end() : result.shape.begin()) + axis);
  return Add(largest ? "ARG_MAX" : "ARG_MIN", {tensor, Ints({axis})}, result,
             {largest ? "ArgMaxOptions" : "ArgMinOptions", {{"output_type", static_cast<int64_t>(result.type)}}});
}

}  // namespace carina::fuzz
