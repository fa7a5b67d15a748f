#pragma once

#include <cstdint>
#include <deque>
#include <random>
#include <string>
#include <vector>

#include "core/formats/tflite/model.h"

namespace carina::tflite {

// A convolution's or a pool's window. The sizes are height, then width.
struct WindowSpec {
  int64_t height = 1, width = 1;
  int64_t stride_height = 1, stride_width = 1;
  Padding padding = kSame;
  Activation activation = kNoActivation;
  int64_t dilation_height = 1, dilation_width = 1;
};

// Makes models for tests and examples. Tensors are indices. Weights and scales are drawn from the
// seed, the same on every platform, and so that results spread over the range of their type.
class ModelBuilder {
 public:
  using Shape = std::vector<int64_t>;

  explicit ModelBuilder(uint32_t seed = 1);

  // The model so far, for what the helpers lack. Its constants live as long as the builder.
  Model& model() { return model_; }
  Subgraph& subgraph() { return model_.subgraphs.front(); }
  Tensor& operator[](int tensor) { return subgraph().tensors.at(tensor); }

  // From `low` to `high`, both included.
  int64_t Draw(int64_t low, int64_t high);

  // A tensor for an operator's result. 8- and 16-bit ones get a drawn scale and zero point.
  Tensor Like(ElementType type, Shape shape);
  int AddTensor(Tensor tensor);
  int Input(Shape shape, ElementType type = ElementType::kInt8);
  int Constant(Tensor tensor, const std::vector<int64_t>& values);
  int RandomConstant(Shape shape, ElementType type = ElementType::kInt8);
  // An int32 vector.
  int Ints(const std::vector<int64_t>& values);
  // Any operator with one result.
  int Add(std::string type, std::vector<int> inputs, Tensor result, Options options = {});

  int Conv(int input, int64_t depth, const WindowSpec& window = {}, int64_t groups = 1);
  int Depthwise(int input, const WindowSpec& window, int64_t multiplier = 1);
  int TransposeConv(int input, int64_t depth, const WindowSpec& window);
  int FullyConnected(int input, int64_t depth, Activation activation = kNoActivation);
  // MAX_POOL_2D or AVERAGE_POOL_2D.
  int Pool(std::string type, int input, const WindowSpec& window);
  // ADD, SUB, MUL, SQUARED_DIFFERENCE, MAXIMUM, ... The operands broadcast.
  int Binary(std::string type, int a, int b, Activation activation = kNoActivation);
  // An operator that keeps the shape: LOGISTIC, TANH, SOFTMAX, RELU, HARD_SWISH, LEAKY_RELU, ABS, QUANTIZE, ...
  int Unary(std::string type, int input);
  // MEAN, SUM, REDUCE_MAX or REDUCE_MIN, over axes that are not negative.
  int Reduce(std::string type, int input, const std::vector<int64_t>& axes, bool keep_dims = true);
  // RESIZE_BILINEAR or RESIZE_NEAREST_NEIGHBOR.
  int Resize(std::string type, int input, int64_t height, int64_t width, bool align_corners = false,
             bool half_pixel_centers = false);
  int Reshape(int input, const Shape& shape);
  int Transpose(int input, const std::vector<int64_t>& order);
  int Slice(int input, const Shape& begin, const Shape& size);
  int Pad(int input, const Shape& before, const Shape& after);
  // Inputs that are quantised otherwise than the first get a QUANTIZE.
  int Concatenate(std::vector<int> inputs, int axis);

  // A handle to a new resource variable, to which CALL_ONCE assigns a constant.
  int Variable(int initial);
  int Read(int handle, Tensor result);
  void Assign(int handle, int value);

  // The file.
  Bytes Finish(std::vector<int> outputs);

 private:
  // A result with the type and the quantisation of `input`.
  Tensor Moved(int input, Shape shape);
  // Adds weights with `taps` products for each result, a bias, and the operator.
  int AddLayer(std::string type, int input, Shape weight_shape, int channel_axis, int64_t taps, Shape result_shape,
               Options options);

  Model model_;
  std::deque<Bytes> data_;
  std::mt19937 random_;
};

}  // namespace carina::tflite
