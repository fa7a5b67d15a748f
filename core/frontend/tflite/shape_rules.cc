#include "core/frontend/tflite/shape_rules.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/frontend/common/quantization.h"
#include "core/frontend/tflite/strided_slice.h"

namespace carina {
namespace {

using Operands = const ShapeOperands&;
using Shapes = std::vector<Shape>;

void Require(bool holds) {
  if (!holds) throw InputError("its operands do not suit it");
}

size_t AxisOf(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  Require(axis >= -count && axis < count);
  return axis < 0 ? axis + count : axis;
}

Shape Part(const Shape& shape, size_t begin, size_t end) {
  Require(begin <= end && end <= shape.size());
  return {shape.begin() + static_cast<ptrdiff_t>(begin), shape.begin() + static_cast<ptrdiff_t>(end)};
}

// `shape` with `inserted` in place of the axes from `begin` to `end`.
Shape Spliced(const Shape& shape, size_t begin, size_t end, const Shape& inserted) {
  Shape result = Part(shape, 0, begin);
  result.insert(result.end(), inserted.begin(), inserted.end());
  std::ranges::copy(Part(shape, end, shape.size()), std::back_inserter(result));
  return result;
}

Shape WithLast(const Shape& shape, const Shape& last) { return Spliced(shape, shape.size() - 1, shape.size(), last); }

// Of sizes from the file, whose product could overflow. Any that is too large for a tensor will do as well as another.
int64_t Product(int64_t a, int64_t b) { return Saturate(a, DataType::kInt32) * Saturate(b, DataType::kInt32); }

int64_t ExactQuotient(int64_t dividend, int64_t divisor) {
  Require(divisor > 0 && dividend % divisor == 0);
  return dividend / divisor;
}

Shape Joint(const Shape& a, const Shape& b) {
  const Shape left = WithRank(a, b.size()), right = WithRank(b, a.size());
  Require(std::ranges::equal(left, right, [](int64_t m, int64_t n) { return m == n || m == 1 || n == 1; }));
  return BroadcastShape(a, b);
}

template <int kInput>
Shapes OfInput(Operands op) {
  return {op.In(kInput)};
}

template <int kInput>
Shapes GivenBy(Operands op) {
  return {op.Ints(kInput)};
}

Shapes DependsOnData(Operands /*op*/) { throw NotKnownYet(); }

Shapes Broadcast(Operands op) {
  Shape shape;
  for (int k = 0; k < op.input_count(); ++k) shape = Joint(shape, op.In(k));
  return {shape};
}

// Layers.

// `axis` is the letter that the options have for it.
int64_t WindowCount(Operands op, int64_t size, int64_t kernel, char axis) {
  const int64_t stride = op.options().Int(fmt::format("stride_{}", axis));
  const int64_t dilation = std::max<int64_t>(op.options().Int(fmt::format("dilation_{}_factor", axis)), 1);
  const int64_t starts = op.options().Int("padding") == tflite::kSame ? size : size - (kernel - 1) * dilation;
  Require(stride >= 1 && kernel >= 1 && starts >= 1);
  return CeilDiv(starts, stride);
}

Shapes Windows(Operands op, int64_t height, int64_t width, int64_t depth) {
  const Shape& input = op.In(0, 4);
  return {{input[0], WindowCount(op, input[1], height, 'h'), WindowCount(op, input[2], width, 'w'), depth}};
}

template <int kChannelAxis>
Shapes Convolution(Operands op) {
  const Shape& weights = op.In(1, 4);
  return Windows(op, weights[1], weights[2], weights[kChannelAxis]);
}

Shapes Convolution3d(Operands op) {
  const Shape &input = op.In(0, 5), &weights = op.In(1, 5);
  return {{input[0], WindowCount(op, input[1], weights[0], 'd'), WindowCount(op, input[2], weights[1], 'h'),
           WindowCount(op, input[3], weights[2], 'w'), weights[4]}};
}

Shapes Pooling(Operands op) {
  return Windows(op, op.options().Int("filter_height"), op.options().Int("filter_width"), op.In(0, 4)[3]);
}

Shapes FullyConnected(Operands op) {
  const Shape &input = op.In(0), &weights = op.In(1, 2);
  if (op.options().Flag("keep_num_dims") && !input.empty() && input.back() == weights[1])
    return {WithLast(input, {weights[0]})};
  return {{ExactQuotient(ElementCount(input), weights[1]), weights[0]}};
}

Shapes BatchMatMul(Operands op) {
  const Shape &left = op.In(0), &right = op.In(1);
  Shape shape = Joint(Part(left, 0, left.size() - 2), Part(right, 0, right.size() - 2));
  shape.push_back(left.end()[op.options().Flag("adj_x") ? -1 : -2]);
  shape.push_back(right.end()[op.options().Flag("adj_y") ? -2 : -1]);
  return {shape};
}

// The weights that carry the last result into the output gate have a column for each element of a result.
Shapes SequenceLstm(Operands op) { return {WithLast(op.In(0), {op.In(8, 2)[1]})}; }

Shapes Rnn(Operands op) { return {WithLast(op.In(0), {op.In(1, 2)[0]})}; }

Shapes Svdf(Operands op) { return {{op.In(0, 2)[0], ExactQuotient(op.In(1, 2)[0], op.options().Int("rank"))}}; }

Shapes Resized(Operands op) { return {Spliced(op.In(0, 4), 1, 3, op.Ints(1, 2))}; }

Shapes RealFourierTransform(Operands op) {
  const Shape &input = op.In(0), lengths = op.Ints(1, 2);
  return {Spliced(input, input.size() - 2, input.size(), {lengths[0], lengths[1] / 2 + 1})};
}

// Reductions.

constexpr int64_t kDropped = -1;  // Marks an axis of a shape until it is erased.

Shapes Reduced(Operands op) {
  Shape shape = op.In(0);
  for (const int64_t axis : op.Ints(1)) {
    if (!shape.empty()) shape[AxisOf(axis, shape.size())] = op.options().Flag("keep_dims") ? 1 : kDropped;
  }
  std::erase(shape, kDropped);
  return {shape};
}

Shapes ArgExtreme(Operands op) {
  const size_t axis = AxisOf(op.Int(1), op.In(0).size());
  return {Spliced(op.In(0), axis, axis + 1, {})};
}

Shapes TopK(Operands op) { return Shapes(2, WithLast(op.In(0), {op.Int(1)})); }

// The indices, in one version their scores, and how many of them count.
Shapes Suppression(Operands op) {
  Shapes shapes(op.op().type.ends_with("V5") ? 2 : 1, {op.Int(2)});
  shapes.emplace_back();
  return shapes;
}

// The boxes, their classes, their scores, and how many of them count.
Shapes Detections(Operands op) {
  const std::optional<int64_t> boxes = op.op().CustomInt("max_detections");
  if (!boxes) throw NotKnownYet();
  const int64_t count =
      Product(*boxes, std::max<int64_t>(op.op().CustomInt("max_classes_per_detection").value_or(1), 1));
  return {{1, count, 4}, {1, count}, {1, count}, {1}};
}

// Movement.

Shapes Reshaped(Operands op) {
  const bool has_operand =
      op.Has(1) && op.TensorOf(1).rank() == 1 && op.TensorOf(1).type == tflite::ElementType::kInt32;
  if (!has_operand && !op.options().fields.contains("new_shape")) throw NotKnownYet();
  Shape shape = has_operand ? op.Ints(1) : op.options().Get<Shape>("new_shape");
  if (!has_operand && shape == Shape{0}) shape.clear();  // How old files spell a scalar.
  const int64_t elements = ElementCount(op.In(0));
  const auto product = [&] { return std::accumulate(shape.begin(), shape.end(), int64_t{1}, Product); };
  if (const auto rest = std::ranges::find(shape, -1); rest != shape.end()) {
    *rest = 1;
    *rest = elements == 0 ? 0 : ExactQuotient(elements, product());
  }
  Require(product() == elements);
  return {shape};
}

Shapes Squeezed(Operands op) {
  Shape shape = op.In(0);
  const Shape axes = op.options().Get<Shape>("squeeze_dims");
  for (const int64_t axis : axes) shape[AxisOf(axis, shape.size())] = kDropped;
  std::erase(shape, axes.empty() ? 1 : kDropped);
  Require(ElementCount(shape) == ElementCount(op.In(0)));
  return {shape};
}

Shape WithNewAxis(const Shape& shape, int64_t position, int64_t size) {
  const size_t axis = AxisOf(position, shape.size() + 1);
  return Spliced(shape, axis, axis, {size});
}

Shapes Expanded(Operands op) { return {WithNewAxis(op.In(0), op.Int(1), 1)}; }

Shapes Packed(Operands op) { return {WithNewAxis(op.In(0), op.options().Int("axis"), op.input_count())}; }

Shapes OneHot(Operands op) { return {WithNewAxis(op.In(0), op.options().Int("axis"), op.Int(1))}; }

Shapes Unpacked(Operands op) {
  const size_t axis = AxisOf(op.options().Int("axis"), op.In(0).size());
  return Shapes(op.op().outputs.size(), Spliced(op.In(0), axis, axis + 1, {}));
}

Shapes Concatenated(Operands op) {
  Shape shape = op.In(0);
  const size_t axis = AxisOf(op.options().Int("axis"), shape.size());
  for (int k = 1; k < op.input_count(); ++k) shape[axis] += op.In(k, shape.size())[axis];
  return {shape};
}

Shapes SplitEvenly(Operands op) {
  Shape shape = op.In(1);
  int64_t& size = shape[AxisOf(op.Int(0), shape.size())];
  size = ExactQuotient(size, std::ssize(op.op().outputs));
  return Shapes(op.op().outputs.size(), shape);
}

Shapes SplitBySizes(Operands op) {
  const Shape &input = op.In(0), sizes = op.Ints(1);
  const size_t axis = AxisOf(op.Int(2), input.size());
  const int64_t rest = input[axis] - (std::reduce(sizes.begin(), sizes.end()) + 1);
  Shapes shapes;
  for (const int64_t size : sizes) shapes.push_back(Spliced(input, axis, axis + 1, {size == -1 ? rest : size}));
  return shapes;
}

Shapes WithPadding(Operands op) {
  Shape shape = op.In(0);
  const Shape amounts = op.Ints(1, 2 * shape.size());
  for (size_t k = 0; k < amounts.size(); ++k) shape[k / 2] += amounts[k];
  return {shape};
}

Shapes Permuted(Operands op) {
  const Shape& input = op.In(0);
  Shape shape;
  for (const int64_t axis : op.Ints(1, input.size())) shape.push_back(input[AxisOf(axis, input.size())]);
  return {shape};
}

Shapes Repeated(Operands op) {
  Shape shape = op.In(0);
  std::ranges::transform(shape, op.Ints(1, shape.size()), shape.begin(), Product);
  return {shape};
}

Shapes SpaceToDepth(Operands op) {
  const Shape& s = op.In(0, 4);
  const int64_t block = op.options().Int("block_size");
  return {{s[0], ExactQuotient(s[1], block), ExactQuotient(s[2], block), Product(s[3], block * block)}};
}

Shapes DepthToSpace(Operands op) {
  const Shape& s = op.In(0, 4);
  const int64_t block = op.options().Int("block_size");
  return {{s[0], s[1] * block, s[2] * block, ExactQuotient(s[3], block * block)}};
}

template <bool kIntoBatch>
Shapes BetweenSpaceAndBatch(Operands op) {
  Shape shape = op.In(0);
  const Shape block = op.Ints(1), amounts = op.Ints(2, 2 * block.size());
  Require(block.size() < shape.size());
  for (size_t k = 0; k < block.size(); ++k) {
    const int64_t border = amounts[2 * k] + amounts[2 * k + 1];
    shape[0] = kIntoBatch ? Product(shape[0], block[k]) : ExactQuotient(shape[0], block[k]);
    shape[k + 1] = kIntoBatch ? ExactQuotient(shape[k + 1] + border, block[k]) : shape[k + 1] * block[k] - border;
  }
  return {shape};
}

Shapes Sliced(Operands op) {
  Shape sizes = op.Ints(2, op.TensorOf(0).shape.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == -1) sizes[axis] = op.In(0)[axis] - op.Ints(1, sizes.size())[axis];
  }
  return {sizes};
}

Shapes SlicedInStrides(Operands op) {
  return {StridedSliceOf(op.options(), op.In(0), op.Ints(1), op.Ints(2), op.Ints(3)).result};
}

Shapes Gathering(Operands op) {
  const Shape &input = op.In(0), &indices = op.In(1);
  const size_t axis = AxisOf(op.options().Int("axis"), input.size());
  const int64_t shared = op.options().Int("batch_dims");
  return {Spliced(input, axis, axis + 1, Part(indices, shared < 0 ? shared + indices.size() : shared, indices.size()))};
}

Shapes GatheringByTuples(Operands op) {
  const Shape &input = op.In(0), &indices = op.In(1);
  Require(!indices.empty());
  return {WithLast(indices, Part(input, indices.back(), input.size()))};
}

Shapes Embedded(Operands op) { return {Spliced(op.In(1), 0, 1, op.In(0, 1))}; }

// The operators that compute shapes.

Shapes OfShape(Operands op) { return {{std::ssize(op.In(0))}}; }

Shapes OfRank(Operands /*op*/) { return Shapes(1); }

Shapes OfJointShape(Operands op) { return {{std::max(op.In(0, 1)[0], op.In(1, 1)[0])}}; }

Shapes Counted(Operands op) {
  const double steps = (op.Number(1) - op.Number(0)) / op.Number(2);
  Require(steps >= 0 && steps <= INT32_MAX);
  // TFLite divides floats in single precision.
  const bool is_float = op.TensorOf(0).type == tflite::ElementType::kFloat32;
  return {{static_cast<int64_t>(std::ceil(is_float ? static_cast<float>(steps) : steps))}};
}

using ShapeRule = Shapes (*)(Operands);

std::map<std::string_view, ShapeRule> RulesByOperator() {
  const std::pair<ShapeRule, std::vector<std::string_view>> groups[] = {
      {OfInput<0>, {"ABS", "ADD_N", "BUCKETIZE", "CAST", "CEIL", "COMPLEX_ABS", "COS", "CUMSUM", "DENSIFY"}},
      {OfInput<0>, {"DEQUANTIZE", "DYNAMIC_UPDATE_SLICE", "ELU", "EXP", "FAKE_QUANT", "FLOOR", "GELU", "HARD_SWISH"}},
      {OfInput<0>, {"IMAG", "L2_NORMALIZATION", "LEAKY_RELU", "LOCAL_RESPONSE_NORMALIZATION", "LOG", "LOGICAL_NOT"}},
      {OfInput<0>, {"LOGISTIC", "LOG_SOFTMAX", "MATRIX_SET_DIAG", "NEG", "QUANTIZE", "REAL", "RELU", "RELU6"}},
      {OfInput<0>, {"RELU_0_TO_1", "RELU_N1_TO_1", "REVERSE_SEQUENCE", "REVERSE_V2", "ROUND", "RSQRT", "SIGN", "SIN"}},
      {OfInput<0>, {"SOFTMAX", "SQRT", "SQUARE", "TANH", "ZEROS_LIKE"}},
      {OfInput<1>, {"SELECT"}},
      {Broadcast, {"ADD", "ATAN2", "BITWISE_XOR", "DIV", "EQUAL", "FLOOR_DIV", "FLOOR_MOD", "GREATER"}},
      {Broadcast, {"GREATER_EQUAL", "LESS", "LESS_EQUAL", "LOGICAL_AND", "LOGICAL_OR", "MAXIMUM", "MINIMUM", "MUL"}},
      {Broadcast, {"NOT_EQUAL", "POW", "PRELU", "RIGHT_SHIFT", "SELECT_V2", "SQUARED_DIFFERENCE", "SUB"}},
      {GivenBy<0>, {"CONV_3D_TRANSPOSE", "FILL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "TRANSPOSE_CONV"}},
      {GivenBy<1>, {"BROADCAST_TO", "SPARSE_TO_DENSE"}},
      {GivenBy<2>, {"SCATTER_ND"}},
      {DependsOnData, {"EMBEDDING_LOOKUP_SPARSE", "SEGMENT_SUM", "SKIP_GRAM", "UNIQUE", "WHERE"}},
      {Convolution<0>, {"CONV_2D"}},
      {Convolution<3>, {"DEPTHWISE_CONV_2D"}},
      {Convolution3d, {"CONV_3D"}},
      {Pooling, {"AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"}},
      {FullyConnected, {"FULLY_CONNECTED"}},
      {BatchMatMul, {"BATCH_MATMUL"}},
      {SequenceLstm, {"UNIDIRECTIONAL_SEQUENCE_LSTM"}},
      {Rnn, {"RNN", "UNIDIRECTIONAL_SEQUENCE_RNN"}},
      {Svdf, {"SVDF"}},
      {Resized, {"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}},
      {RealFourierTransform, {"RFFT2D"}},
      {Reduced, {"MEAN", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM"}},
      {ArgExtreme, {"ARG_MAX", "ARG_MIN"}},
      {TopK, {"TOPK_V2"}},
      {Suppression, {"NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"}},
      {Reshaped, {"RESHAPE"}},
      {Squeezed, {"SQUEEZE"}},
      {Expanded, {"EXPAND_DIMS"}},
      {Packed, {"PACK"}},
      {OneHot, {"ONE_HOT"}},
      {Unpacked, {"UNPACK"}},
      {Concatenated, {"CONCATENATION"}},
      {SplitEvenly, {"SPLIT"}},
      {SplitBySizes, {"SPLIT_V"}},
      {WithPadding, {"MIRROR_PAD", "PAD", "PADV2"}},
      {Permuted, {"TRANSPOSE"}},
      {Repeated, {"TILE"}},
      {SpaceToDepth, {"SPACE_TO_DEPTH"}},
      {DepthToSpace, {"DEPTH_TO_SPACE"}},
      {BetweenSpaceAndBatch<true>, {"SPACE_TO_BATCH_ND"}},
      {BetweenSpaceAndBatch<false>, {"BATCH_TO_SPACE_ND"}},
      {Sliced, {"SLICE"}},
      {SlicedInStrides, {"STRIDED_SLICE"}},
      {Gathering, {"GATHER"}},
      {GatheringByTuples, {"GATHER_ND"}},
      {Embedded, {"EMBEDDING_LOOKUP"}},
      {OfShape, {"SHAPE"}},
      {OfRank, {"RANK"}},
      {OfJointShape, {"BROADCAST_ARGS"}},
      {Counted, {"RANGE"}},
  };
  std::map<std::string_view, ShapeRule> rules;
  for (const auto& [rule, types] : groups) {
    for (const std::string_view type : types) rules[type] = rule;
  }
  return rules;
}

}  // namespace

const tflite::Tensor& ShapeOperands::TensorOf(int input) const {
  Require(Has(input));
  return subgraph_.tensors[op_.inputs[input]];
}

const Shape& ShapeOperands::In(int input, std::optional<size_t> rank) const {
  const tflite::Tensor& tensor = TensorOf(input);
  if (tensor.has_open_shape()) throw NotKnownYet();
  Require(tensor.shape.size() == rank.value_or(tensor.shape.size()));
  return tensor.shape;
}

std::vector<int64_t> ShapeOperands::Ints(int input, std::optional<size_t> count) const {
  std::vector<int64_t> values;
  if (ElementCount(In(input)) > 0) {
    const std::optional<Tensor> contents = contents_(op_.inputs[input]);
    if (!contents) throw NotKnownYet();
    Require(IsInteger(contents->type().element));
    values = contents->Values();
  }
  Require(values.size() == count.value_or(values.size()));
  // No size or index is larger, and so sums and products of two cannot overflow.
  for (int64_t& value : values) value = Saturate(value, DataType::kInt32);
  return values;
}

double ShapeOperands::Number(int input) const {
  if (TensorOf(input).type != tflite::ElementType::kFloat32) return static_cast<double>(Int(input));
  const std::optional<Tensor> contents = contents_(op_.inputs[input]);
  if (!contents) throw NotKnownYet();
  return Load<float>(contents->bytes().data());
}

std::optional<std::vector<Shape>> ResultShapes(const ShapeOperands& operands) {
  static const std::map<std::string_view, ShapeRule> kRules = RulesByOperator();
  const tflite::Operator& op = operands.op();
  const bool detects = op.name() == tflite::kDetectionOperator;
  if (op.is_newer() || (!detects && !kRules.contains(op.type))) return std::nullopt;
  Shapes shapes = detects ? Detections(operands) : kRules.at(op.type)(operands);
  Require(shapes.size() == op.outputs.size());
  for (const Shape& shape : shapes) Require(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }));
  return shapes;
}

}  // namespace carina
