#include "core/formats/tflite/builder.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/formats/tflite/file.h"

namespace carina::tflite {
namespace {

using Shape = ModelBuilder::Shape;

Shape WindowResult(const Shape& input, const WindowSpec& window, int64_t depth) {
  const auto along = [&](int64_t size, int64_t kernel, int64_t stride, int64_t dilation) {
    return CeilDiv(window.padding == kSame ? size : size - (kernel - 1) * dilation, stride);
  };
  return {input.at(0), along(input.at(1), window.height, window.stride_height, window.dilation_height),
          along(input.at(2), window.width, window.stride_width, window.dilation_width), depth};
}

Options WindowOptions(std::string table, const WindowSpec& window, bool dilated) {
  Options options{std::move(table),
                  {{"padding", window.padding},
                   {"stride_h", window.stride_height},
                   {"stride_w", window.stride_width},
                   {"fused_activation_function", window.activation}}};
  if (dilated) {
    options.fields["dilation_h_factor"] = window.dilation_height;
    options.fields["dilation_w_factor"] = window.dilation_width;
  }
  return options;
}

int64_t LowestOf(ElementType type) { return type == ElementType::kUint8 ? 0 : -Pow2(std::min(BitsOf(type), 16) - 1); }

}  // namespace

ModelBuilder::ModelBuilder(uint32_t seed) : random_(seed) { model_.subgraphs.push_back({.name = "main"}); }

int64_t ModelBuilder::Draw(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
}

Tensor ModelBuilder::Like(ElementType type, Shape shape) {
  Tensor tensor{.type = type, .shape = std::move(shape)};
  if (type == ElementType::kInt8 || type == ElementType::kUint8) {
    tensor.quantization = {{static_cast<float>(Draw(300, 600)) / 10'000}, {LowestOf(type) + Draw(98, 158)}};
  } else if (type == ElementType::kInt16) {
    tensor.quantization = {{static_cast<float>(Draw(300, 600)) / 2'560'000}, {0}};
  }
  return tensor;
}

int ModelBuilder::AddTensor(Tensor tensor) {
  const auto index = static_cast<int>(subgraph().tensors.size());
  if (tensor.name.empty()) tensor.name = fmt::format("t{}", index);
  subgraph().tensors.push_back(std::move(tensor));
  return index;
}

int ModelBuilder::Input(Shape shape, ElementType type) {
  subgraph().inputs.push_back(AddTensor(Like(type, std::move(shape))));
  return subgraph().inputs.back();
}

int ModelBuilder::Constant(Tensor tensor, const std::vector<int64_t>& values) {
  CARINA_CHECK(std::ssize(values) == tensor.elements() && BitsOf(tensor.type) % 8 == 0, "the values do not fit");
  Bytes& data = data_.emplace_back();
  for (const int64_t& value : values) {
    Append(data, {reinterpret_cast<const uint8_t*>(&value), static_cast<size_t>(BitsOf(tensor.type) / 8)});
  }
  tensor.data = data;
  return AddTensor(std::move(tensor));
}

int ModelBuilder::RandomConstant(Shape shape, ElementType type) {
  Tensor tensor = Like(type, std::move(shape));
  std::vector<int64_t> values(tensor.elements());
  for (int64_t& value : values) value = LowestOf(type) + Draw(0, Pow2(std::min(BitsOf(type), 16)) - 1);
  return Constant(std::move(tensor), values);
}

int ModelBuilder::Ints(const std::vector<int64_t>& values) {
  return Constant({.type = ElementType::kInt32, .shape = {std::ssize(values)}}, values);
}

int ModelBuilder::Add(std::string type, std::vector<int> inputs, Tensor result, Options options) {
  const int output = AddTensor(std::move(result));
  subgraph().operators.push_back({std::move(type), std::move(inputs), {output}, std::move(options)});
  return output;
}

Tensor ModelBuilder::Moved(int input, Shape shape) {
  return {.type = (*this)[input].type, .shape = std::move(shape), .quantization = (*this)[input].quantization};
}

int ModelBuilder::AddLayer(std::string type, int input, Shape weight_shape, int channel_axis, int64_t taps,
                           Shape result_shape, Options options) {
  const ElementType data_type = (*this)[input].type;
  const bool is_unsigned = data_type == ElementType::kUint8, is_wide = data_type == ElementType::kInt16;
  Tensor result = Like(data_type, std::move(result_shape));
  const int64_t depth = weight_shape[channel_axis];

  // Weights are bell-shaped with a deviation of about 37, and the sum of their products should keep the input's spread.
  const double gain = result.scale() / (*this)[input].scale() / (37 * std::sqrt(static_cast<double>(taps)));
  Tensor weights{.type = is_unsigned ? data_type : ElementType::kInt8, .shape = std::move(weight_shape)};
  Tensor bias{.type = is_wide ? ElementType::kInt64 : ElementType::kInt32, .shape = {depth}};
  weights.quantization.axis = channel_axis;
  for (int64_t channel = 0; channel < (is_unsigned || type == "FULLY_CONNECTED" ? 1 : depth); ++channel) {
    weights.quantization.scales.push_back(static_cast<float>(gain * static_cast<double>(Draw(70, 140)) / 100));
    weights.quantization.zero_points.push_back(is_unsigned ? Draw(124, 131) : 0);
    bias.quantization.scales.push_back((*this)[input].scale() * weights.quantization.scales.back());
    bias.quantization.zero_points.push_back(0);
  }
  std::vector<int64_t> values(weights.elements(), is_unsigned ? 128 : 0), biases(depth);
  for (int64_t& value : values) {
    for (int term = 0; term < 4; ++term) value += Draw(-31, 31);
  }
  for (int64_t& value : biases) value = Draw(-2000, 2000) * (is_wide ? 256 : 1);

  std::vector<int> inputs = {input, Constant(std::move(weights), values), Constant(std::move(bias), biases)};
  if (type == "TRANSPOSE_CONV") inputs = {Ints(result.shape), inputs[1], input, inputs[2]};
  return Add(std::move(type), std::move(inputs), std::move(result), std::move(options));
}

int ModelBuilder::Conv(int input, int64_t depth, const WindowSpec& window, int64_t groups) {
  const Shape in = (*this)[input].shape;
  return AddLayer("CONV_2D", input, {depth, window.height, window.width, in.at(3) / groups}, 0,
                  window.height * window.width * in[3] / groups, WindowResult(in, window, depth),
                  WindowOptions("Conv2DOptions", window, true));
}

int ModelBuilder::Depthwise(int input, const WindowSpec& window, int64_t multiplier) {
  const Shape in = (*this)[input].shape;
  Options options = WindowOptions("DepthwiseConv2DOptions", window, true);
  options.fields["depth_multiplier"] = multiplier;
  return AddLayer("DEPTHWISE_CONV_2D", input, {1, window.height, window.width, in.at(3) * multiplier}, 3,
                  window.height * window.width, WindowResult(in, window, in[3] * multiplier), std::move(options));
}

int ModelBuilder::TransposeConv(int input, int64_t depth, const WindowSpec& window) {
  const Shape in = (*this)[input].shape;
  const auto along = [&](int64_t size, int64_t kernel, int64_t stride) {
    return size * stride + (window.padding == kSame ? 0 : std::max<int64_t>(kernel - stride, 0));
  };
  return AddLayer("TRANSPOSE_CONV", input, {depth, window.height, window.width, in.at(3)}, 0,
                  CeilDiv(window.height * window.width, window.stride_height * window.stride_width) * in[3],
                  {in[0], along(in[1], window.height, window.stride_height),
                   along(in[2], window.width, window.stride_width), depth},
                  WindowOptions("TransposeConvOptions", window, false));
}

int ModelBuilder::FullyConnected(int input, int64_t depth, Activation activation) {
  const int64_t taps = (*this)[input].shape.back();
  return AddLayer("FULLY_CONNECTED", input, {depth, taps}, 0, taps, {(*this)[input].elements() / taps, depth},
                  {"FullyConnectedOptions", {{"fused_activation_function", activation}}});
}

int ModelBuilder::Pool(std::string type, int input, const WindowSpec& window) {
  const Shape in = (*this)[input].shape;
  Options options = WindowOptions("Pool2DOptions", window, false);
  options.fields["filter_height"] = window.height;
  options.fields["filter_width"] = window.width;
  return Add(std::move(type), {input}, Moved(input, WindowResult(in, window, in.at(3))), std::move(options));
}

int ModelBuilder::Binary(std::string type, int a, int b, Activation activation) {
  Shape shape = (*this)[a].shape, other = (*this)[b].shape;
  if (shape.size() < other.size()) std::swap(shape, other);
  std::transform(other.rbegin(), other.rend(), shape.rbegin(), shape.rbegin(), std::ranges::max);
  if (type == "MAXIMUM" || type == "MINIMUM") return Add(std::move(type), {a, b}, Moved(a, std::move(shape)));
  Tensor result = Like((*this)[a].type, std::move(shape));
  if (result.is_quantized()) result.quantization.scales[0] *= type == "ADD" || type == "SUB" ? 1.5F : 4.0F;
  static const std::map<std::string, std::string> kTables = {
      {"ADD", "AddOptions"}, {"SUB", "SubOptions"}, {"MUL", "MulOptions"}};
  Options options;
  if (kTables.contains(type)) options = {kTables.at(type), {{"fused_activation_function", activation}}};
  return Add(std::move(type), {a, b}, std::move(result), std::move(options));
}

int ModelBuilder::Unary(std::string type, int input) {
  Tensor result = Like((*this)[input].type, (*this)[input].shape);
  const bool is_wide = result.type == ElementType::kInt16;
  const int64_t lowest = LowestOf(result.type);
  if (type == "LOGISTIC" || type == "SOFTMAX") {
    result.quantization = is_wide ? Quantization{{1.0F / 32768}, {0}} : Quantization{{1.0F / 256}, {lowest}};
  } else if (type == "TANH" || type == "L2_NORMALIZATION") {
    result.quantization = is_wide ? Quantization{{1.0F / 32768}, {0}} : Quantization{{1.0F / 128}, {lowest + 128}};
  } else if (type == "LOG_SOFTMAX") {
    result.quantization = {{1.0F / 16}, {lowest + 255}};
  }
  Options options;
  if (type == "SOFTMAX") options = {"SoftmaxOptions", {{"beta", 1.0}}};
  if (type == "LEAKY_RELU") options = {"LeakyReluOptions", {{"alpha", 0.2}}};
  return Add(std::move(type), {input}, std::move(result), std::move(options));
}

int ModelBuilder::Reduce(std::string type, int input, const std::vector<int64_t>& axes, bool keep_dims) {
  Shape shape;
  for (int axis = 0; axis < (*this)[input].rank(); ++axis) {
    const bool reduced = std::ranges::count(axes, axis) != 0;
    if (!reduced || keep_dims) shape.push_back(reduced ? 1 : (*this)[input].shape[axis]);
  }
  Tensor result = type == "MEAN" || type == "SUM" ? Like((*this)[input].type, shape) : Moved(input, shape);
  return Add(std::move(type), {input, Ints(axes)}, std::move(result), {"ReducerOptions", {{"keep_dims", keep_dims}}});
}

int ModelBuilder::Resize(std::string type, int input, int64_t height, int64_t width, bool align_corners,
                         bool half_pixel_centers) {
  const Shape in = (*this)[input].shape;
  Options options{type == "RESIZE_BILINEAR" ? "ResizeBilinearOptions" : "ResizeNearestNeighborOptions",
                  {{"align_corners", align_corners}, {"half_pixel_centers", half_pixel_centers}}};
  const int size = Ints({height, width});
  return Add(std::move(type), {input, size}, Moved(input, {in.at(0), height, width, in.at(3)}), std::move(options));
}

int ModelBuilder::Reshape(int input, const Shape& shape) {
  const int operand = Ints(shape);
  return Add("RESHAPE", {input, operand}, Moved(input, shape));
}

int ModelBuilder::Transpose(int input, const std::vector<int64_t>& order) {
  Shape shape;
  for (const int64_t axis : order) shape.push_back((*this)[input].shape.at(axis));
  const int operand = Ints(order);
  return Add("TRANSPOSE", {input, operand}, Moved(input, shape));
}

int ModelBuilder::Slice(int input, const Shape& begin, const Shape& size) {
  std::vector<int> inputs = {input, Ints(begin), Ints(size)};
  return Add("SLICE", std::move(inputs), Moved(input, size));
}

int ModelBuilder::Pad(int input, const Shape& before, const Shape& after) {
  Shape shape = (*this)[input].shape;
  std::vector<int64_t> amounts;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    amounts.insert(amounts.end(), {before.at(axis), after.at(axis)});
    shape[axis] += before[axis] + after[axis];
  }
  const int operand = Constant({.type = ElementType::kInt32, .shape = {std::ssize(shape), 2}}, amounts);
  return Add("PAD", {input, operand}, Moved(input, shape));
}

int ModelBuilder::Concatenate(std::vector<int> inputs, int axis) {
  const int first = inputs.at(0);
  Shape shape = (*this)[first].shape;
  shape.at(axis) = 0;
  for (int& input : inputs) {
    shape[axis] += (*this)[input].shape.at(axis);
    if ((*this)[input].quantization == (*this)[first].quantization) continue;
    input = Add("QUANTIZE", {input}, Moved(first, (*this)[input].shape));
  }
  return Add("CONCATENATION", std::move(inputs), Moved(first, shape), {"ConcatenationOptions", {{"axis", axis}}});
}

int ModelBuilder::Variable(int initial) {
  if (model_.subgraphs.size() == 1) {
    model_.subgraphs.emplace_back();
    const Operator call{.type = "CALL_ONCE", .options = {"CallOnceOptions", {{"init_subgraph_index", 1}}}};
    subgraph().operators.insert(subgraph().operators.begin(), call);
  }
  Subgraph& setup = model_.subgraphs[1];
  const int first = static_cast<int>(setup.tensors.size());
  const Options name{"VarHandleOptions", {{"shared_name", std::to_string(first)}, {"container", std::string()}}};
  const Tensor handle{.type = ElementType::kResource};
  setup.tensors.insert(setup.tensors.end(), {handle, (*this)[initial]});
  setup.operators.push_back({.type = "VAR_HANDLE", .outputs = {first}, .options = name});
  setup.operators.push_back({.type = "ASSIGN_VARIABLE", .inputs = {first, first + 1}});
  return Add("VAR_HANDLE", {}, handle, name);
}

int ModelBuilder::Read(int handle, Tensor result) { return Add("READ_VARIABLE", {handle}, std::move(result)); }

void ModelBuilder::Assign(int handle, int value) {
  subgraph().operators.push_back({.type = "ASSIGN_VARIABLE", .inputs = {handle, value}});
}

Bytes ModelBuilder::Finish(std::vector<int> outputs) {
  subgraph().outputs = std::move(outputs);
  return Write(model_);
}

}  // namespace carina::tflite
