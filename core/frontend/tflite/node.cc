#include "core/frontend/tflite/node.h"

#include <algorithm>
#include <ranges>

#include "core/base/math.h"
#include "core/formats/tflite/sparse.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/common/quantization.h"

namespace carina {
namespace {

using tflite::ElementType;

Quantized QuantizationOf(const tflite::Tensor& tensor) {
  const DataType type = GraphTypeOf(tensor).element;
  if (tensor.type == ElementType::kBool || !IsIntegerData(tensor.type) || SizeOf(type) > 2) {
    throw Unsupported("it has no NPU form for {} data", NameOf(tensor.type)).Remedy("use int8 or int16");
  }
  if (tensor.quantization.scales.size() != 1) {
    throw Unsupported("its tensor '{}' has {} scales, not one", tensor.name, tensor.quantization.scales.size())
        .Remedy("give the tensor one scale and zero point");
  }
  return {type, tensor.scale(), tensor.zero_point()};
}

Shape WithoutUnitAxes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// An int64 value made again as an int32, if it is a constant, an index or a widened value that has only been moved.
std::optional<ValueId> AsInt32(GraphBuilder& b, ValueId value, int depth = 0) {
  constexpr int kMaxDepth = 16;
  const TensorType narrow{DataType::kInt32, b.shape(value)};
  if (b.element(value) != DataType::kInt64 || depth > kMaxDepth) return std::nullopt;
  if (const std::optional<Tensor> constant = b.constant(value)) {
    const std::vector<int64_t> values = constant->Values();
    if (std::ranges::min(values) < INT32_MIN || std::ranges::max(values) > INT32_MAX) return std::nullopt;
    return b.Constant(narrow, values);
  }
  const std::optional<OpId> producer = b.graph()[value].producer;
  if (!producer) return std::nullopt;
  Op op = b.graph()[*producer].op;
  const auto* reduce = std::get_if<Reduce>(&op);
  const auto* rescale = std::get_if<Rescale>(&op);
  if ((reduce != nullptr && reduce->kind >= Reduce::Kind::kArgMax) ||
      (rescale != nullptr && rescale->requant == Requant{}))
    return b.Add(std::move(op), narrow);
  if (!std::holds_alternative<Reshape>(op) && !std::holds_alternative<Slice>(op) &&
      !std::holds_alternative<Transpose>(op))
    return std::nullopt;
  const std::optional<ValueId> input = AsInt32(b, OperandsOf(op)[0], depth + 1);
  if (!input) return std::nullopt;
  ForEachOperand(op, [moved = *input](ValueId& operand) { operand = moved; });
  return b.Add(std::move(op), narrow);
}

}  // namespace

bool IsIntegerData(ElementType type) {
  using enum ElementType;
  return type == kInt4 || type == kInt8 || type == kUint8 || type == kInt16 || type == kInt32 || type == kInt64 ||
         type == kBool;
}

bool IsFloatData(ElementType type) { return NameOf(type).find("float") != std::string_view::npos; }

int64_t UnpackedBytes(const tflite::Tensor& tensor) {
  if (!tensor.is_constant() || (!tensor.is_sparse() && tensor.type != ElementType::kInt4)) return 0;
  const int64_t size_bytes = GraphTypeOf(tensor).size_bytes();
  const bool stays_sparse = tensor.is_sparse() && (BitsOf(tensor.type) < 8 || tensor.elements() == 0 ||
                                                   size_bytes > kMaxUnpackedGrowth * std::ssize(tensor.data));
  return stays_sparse ? 0 : size_bytes;
}

Tensor ContentsOf(const tflite::Tensor& tensor) {
  const TensorType type = GraphTypeOf(tensor);
  if (tensor.is_sparse()) {
    return UnpackedBytes(tensor) > 0 ? Tensor(type, tflite::Densify(tensor))
                                     : Tensor::Borrow({DataType::kOpaque, {std::ssize(tensor.data)}}, tensor.data);
  }
  if (tensor.type != ElementType::kInt4) return Tensor::Borrow(type, tensor.data.first(type.size_bytes()));
  return UnpackedInt4(type.shape, tensor.data);
}

Node::Node(TfliteScope& scope, int index) : scope_(scope), index_(index), op_(scope.subgraph.operators[index]) {
  results.resize(op_.outputs.size());
}

const tflite::Tensor& Node::In(int input) const {
  Expect(Has(input), "it has too few inputs: input {} is missing", input);
  return subgraph().tensors[op_.inputs[input]];
}

const tflite::Tensor& Node::Out(int output) const {
  Expect(output < output_count(), "it has too few outputs: output {} is missing", output);
  return subgraph().tensors[op_.outputs[output]];
}

std::optional<Node> Node::Producer(int input) const {
  const int producer = Has(input) ? scope_.producers[op_.inputs[input]] : -1;
  if (producer < 0 || In(input).has_open_shape() || subgraph().operators[producer].is_newer() ||
      scope_.options.kept.contains(producer) ||
      std::ranges::count(scope_.options.cpu_operator_types, subgraph().operators[producer].type) != 0) {
    return std::nullopt;
  }
  return Node(scope_, producer);
}

ValueId Node::Value(int input, std::initializer_list<ElementType> types) const {
  const tflite::Tensor& tensor = In(input);
  if (tensor.is_variable) throw Unsupported("it reads the variable '{}'", tensor.name);
  if (tensor.elements() == 0) throw Unsupported("its tensor '{}' is empty", tensor.name);
  if (tensor.has_open_shape()) throw Unsupported("the shape of '{}' is not known before the model runs", tensor.name);
  const ValueId value = scope_.values[op_.inputs[input]].value();
  if (!IsIntegerData(tensor.type) || !IsInteger(builder().element(value)) ||
      (types.size() > 0 && std::ranges::count(types, tensor.type) == 0)) {
    throw Unsupported("it has no NPU form for {}{} data", tensor.is_sparse() ? "sparse " : "", NameOf(tensor.type));
  }
  return value;
}

ValueId Node::UpTo32Bits(int input) const {
  using enum ElementType;
  return Value(input, {kBool, kInt8, kUint8, kInt16, kInt32});
}

ValueId Node::Narrowed(int input) const {
  const std::optional<ValueId> narrow = AsInt32(builder(), Value(input));
  return narrow ? *narrow : UpTo32Bits(input);
}

ValueId Node::Ranked(int input, int rank) const {
  Expect(In(input).rank() == rank, "input {} has the shape {}, but needs rank {}", input, ShapeText(In(input).shape),
         rank);
  return Value(input);
}

std::optional<Tensor> Node::Constant(int input) const {
  if (In(input).is_variable || In(input).elements() == 0) return std::nullopt;
  const ValueId value = scope_.values[op_.inputs[input]].value();
  return builder().element(value) == DataType::kOpaque ? std::nullopt : builder().constant(value);
}

std::vector<int64_t> Node::Ints(int input, std::string_view what, std::optional<int64_t> count) const {
  const tflite::Tensor& tensor = In(input);
  Expect(tensor.type == ElementType::kInt32 || tensor.type == ElementType::kInt64,
         "its {} must be int32 or int64, not {}", what, NameOf(tensor.type));
  Expect(tensor.elements() == count.value_or(tensor.elements()), "its {} must be {} values, not {}", what,
         count.value_or(0), tensor.elements());
  if (tensor.elements() == 0) return {};
  const std::optional<Tensor> data = Constant(input);
  if (!data)
    throw Unsupported("it computes its {} at run time", what).Remedy(fmt::format("make the {} constant", what));
  std::vector<int64_t> values = data->Values();
  // No size or index is larger, and so sums and products of two cannot overflow.
  for (int64_t& value : values) value = Saturate(value, DataType::kInt32);
  return values;
}

Quantized Node::QuantizedIn(int input) const {
  const ValueId value = Value(input);
  Quantized tensor = QuantizationOf(In(input));
  tensor.value = value;
  return tensor;
}

Quantized Node::QuantizedOut() const { return QuantizationOf(Out()); }

Quantized Node::QuantizedOutLike(const Quantized& input) const {
  const Quantized output = QuantizedOut();
  if (output.type != input.type) {
    throw Unsupported("it turns {} into {}", NameOf(input.type), NameOf(output.type))
        .Remedy("give its inputs and its result one type");
  }
  return output;
}

ValueId Node::ReadVariable(int input, ElementType type, int64_t elements) {
  const tflite::Tensor& tensor = In(input);
  Expect(tensor.is_variable && tensor.elements() == elements, "input {} must be a variable of {} elements", input,
         elements);
  if (tensor.type != type) throw Unsupported("its state is {}, not {}", NameOf(tensor.type), NameOf(type));
  if (scope_.uses[op_.inputs[input]] > 1 || tensor.is_constant()) {
    throw Unsupported("its state '{}' has other users, or initial contents", tensor.name)
        .Remedy("give each layer a state of its own");
  }
  const ValueId before = builder().External(GraphTypeOf(tensor));
  variables.push_back({op_.inputs[input], before, before});
  return before;
}

void Node::WriteVariable(int input, ValueId value) {
  std::ranges::find(variables, op_.inputs[input], &Variable::tensor)->after =
      builder().Reshaped(value, In(input).shape);
}

int Node::Axis(int64_t axis, int rank) const {
  Expect(axis >= -rank && axis < rank, "its axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

void Node::ExpectBroadcast(std::initializer_list<int> inputs) const {
  Shape joint;
  for (const int input : inputs) {
    const Shape& shape = In(input).shape;
    const auto agree = [](int64_t a, int64_t b) { return a == b || a == 1 || b == 1; };
    const auto [a, b] = std::ranges::mismatch(joint | std::views::reverse, shape | std::views::reverse, agree);
    Expect(a == joint.rend() || b == shape.rend(), "the shapes {} and {} do not broadcast", ShapeText(joint),
           ShapeText(shape));
    joint = BroadcastShape(joint, shape);
  }
  Expect(WithoutUnitAxes(joint) == WithoutUnitAxes(Out().shape),
         "its inputs broadcast to the shape {}, but its result has {}", ShapeText(joint), ShapeText(Out().shape));
}

Requant Node::Activation(std::optional<int64_t> activation) const {
  const int64_t function = activation.value_or(options().Int("fused_activation_function"));
  Requant requant;
  if (function == tflite::kNoActivation) return requant;
  if (function < 0 || function > tflite::kRelu6) {
    throw Unsupported("its fused activation is no kind of RELU").Remedy("make the activation an operator of its own");
  }
  const Quantized result = SizeOf(OutType().element) > 2 ? Quantized{DataType::kInt32, 1, 0} : QuantizedOut();
  const auto stored = [&](float bound) {
    return Saturate(result.zero_point + RoundToInt(bound / result.scale), result.type);
  };
  requant.min = stored(function == tflite::kReluN1To1 ? -1 : 0);
  if (function != tflite::kRelu) requant.max = stored(function == tflite::kRelu6 ? 6 : 1);
  return requant;
}

Requant Node::Requantization(Scale scale, Rounding rounding) const {
  Requant requant = Activation();
  requant.scales = {scale};
  requant.rounding = rounding;
  requant.zero_point = Out().zero_point();
  return requant;
}

Window Node::WindowOf(const Shape& input, int64_t height, int64_t width, bool dilated, Shape& output) const {
  const int64_t padding = options().Int("padding");
  if (padding != tflite::kSame && padding != tflite::kValid)
    throw Unsupported("its kind of padding, {}, is newer than this compiler", padding);
  const auto along = [&](int axis, int64_t kernel, std::string_view name) {
    WindowAxis window{kernel, options().Int(fmt::format("stride_{}", name[0])),
                      dilated ? options().Int(fmt::format("dilation_{}_factor", name[0])) : 1};
    Expect(window.stride >= 1, "its {} stride is {}, but must be at least 1", name, window.stride);
    Expect(window.dilation >= 1, "its {} dilation is {}, but must be at least 1", name, window.dilation);
    Expect(kernel >= 1 && window.extent() <= INT32_MAX, "the {} of its window is out of range", name);
    output[axis] = CeilDiv(padding == tflite::kSame ? input[axis] : input[axis] - window.extent() + 1, window.stride);
    Expect(output[axis] >= 1, "the {} of its window exceeds that of the shape {}", name, ShapeText(input));
    window.pad_before = window.PadAfter(input[axis], output[axis]) / 2;
    return window;
  };
  return {along(1, height, "height"), along(2, width, "width")};
}

void Node::Approximate(std::string reason) {
  if (!may_approximate()) {
    throw Unsupported("{}", reason).Remedy("pass --allow-inexact, if results may be off by 1");
  }
  inexact_reason = std::move(reason);
}

int64_t Node::WeightZeroPoint(int input) {
  const tflite::Tensor& weights = In(input);
  if (!scope_.options.force_symmetric_weights || weights.type == ElementType::kUint8 || !Constant(input))
    return weights.zero_point();
  if (std::ranges::any_of(weights.quantization.zero_points, [](int64_t zero_point) { return zero_point != 0; }))
    warning = kSymmetricWeightsWarning;
  return 0;
}

bool Node::IsModelInput(int input) const {
  const tflite::Tensor& tensor = In(input);
  return scope_.is_entry && scope_.producers[op_.inputs[input]] < 0 && !tensor.is_constant() && !tensor.is_variable;
}

void Node::Set(ValueId value, int output) {
  const TensorType given = builder().type(value), declared = OutType(output);
  Expect(WithoutUnitAxes(given.shape) == WithoutUnitAxes(declared.shape),
         "it gives the shape {}, but its result '{}' has {}", ShapeText(given.shape), Out(output).name,
         ShapeText(declared.shape));
  Expect(given.element == declared.element, "it gives {}, but its result '{}' is {}", NameOf(given.element),
         Out(output).name, NameOf(Out(output).type));
  results[output] = builder().Reshaped(value, declared.shape);
}

}  // namespace carina
