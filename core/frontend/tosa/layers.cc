// TOSA's operators on windows and axes.

#include "core/frontend/common/layers.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/frontend/tosa/node.h"

namespace carina {
namespace {

// The inputs of a convolution with `rank` axes.
Factors ConvFactors(const TosaNode& node, size_t rank) {
  using enum tosa::Type;
  const Factors factors{node.Value(0, {kInt8, kInt16}, rank), node.Value(1, {kInt4, kInt8}, rank),
                        node.ZeroPoint(3, node.In(0)), node.WeightZeroPoint()};
  node.Expect(node.In(3).type == node.In(0).type && node.In(4).type == node.In(1).type,
              "its zero points have the wrong types");
  node.Expect(node.Out().shape.size() == rank && node.Out().shape[0] == node.In(0).shape[0],
              "its result has another rank or batch");
  return factors;
}

// The window of spatial axis `axis`, of `axes`, checked against the shapes.
WindowAxis AxisOfWindow(const TosaNode& node, size_t axis, size_t axes, int64_t kernel) {
  const tosa::Attributes& given = node.attributes();
  node.Expect(given.stride.size() == axes && given.pad.size() == 2 * axes &&
                  (given.dilation.empty() || given.dilation.size() == axes),
              "its strides, pads or dilations do not suit {} axes", axes);
  const WindowAxis window{kernel, given.stride[axis], given.dilation.empty() ? 1 : given.dilation[axis],
                          given.pad[2 * axis]};
  const int64_t after = given.pad[2 * axis + 1];
  node.Expect(std::min({kernel, window.stride, window.dilation}) >= 1 && std::min(window.pad_before, after) >= 0,
              "its kernel, strides and dilations must be positive, and its pads not negative");
  const int64_t size =
      FloorDiv(node.In(0).shape[axis + 1] + window.pad_before + after - window.extent(), window.stride) + 1;
  node.Expect(size == node.Out().shape[axis + 1], "it gives {} elements on axis {}, but its result has {}", size,
              axis + 1, node.Out().shape[axis + 1]);
  return window;
}

// Adds the bias, and the RESCALE that follows, to the sums that `accumulate` makes.
void SetBiased(const TosaNode& node, int64_t channels, const TosaNode::Computation& accumulate) {
  GraphBuilder& b = node.builder();
  const ValueId bias = node.Value(2, {tosa::Type::kInt32, tosa::Type::kInt48}, 1);
  node.Expect(node.Out().shape.back() == channels && node.Out().type == node.In(2).type &&
                  (node.In(2).shape[0] == channels || node.In(2).shape[0] == 1),
              "its bias or its result does not suit {} output channels", channels);
  const std::optional<Tensor> known = b.constant(bias);
  if (!known) {
    if (b.element(bias) != DataType::kInt32) throw Unsupported("it computes a 48-bit bias at run time");
    return node.Set(Expr(accumulate({}, DataType::kInt32)) + bias);
  }
  node.SetRescaled([&](Requant requant, DataType type) {
    requant.bias = known->Values();
    requant.bias.resize(channels, (*known)[0]);
    return accumulate(std::move(requant), type);
  });
}

void ExpectDepth(const TosaNode& node, int64_t depth) {
  node.Expect(node.In(0).shape.back() == depth, "its input has {} channels, but its weights are made for {}",
              node.In(0).shape.back(), depth);
}

void ImportConv2d(const TosaNode& node) {
  GraphBuilder& b = node.builder();
  const Factors factors = ConvFactors(node, 4);
  const Shape &input = node.In(0).shape, &weights = node.In(1).shape, &output = node.Out().shape;
  ExpectDepth(node, weights[3]);
  const Window window{AxisOfWindow(node, 0, 2, weights[1]), AxisOfWindow(node, 1, 2, weights[2])};
  SetBiased(node, weights[0], [&](const Requant& requant, DataType type) {
    // A linear layer comes with its rows as the batch.
    if (window.taps() * input[1] * input[2] * output[1] * output[2] == 1 &&
        window.y.pad_before + window.x.pad_before == 0) {
      return b.Reshaped(Dense(b, factors, requant, type), output);
    }
    return b.Add(ConvOf(factors, 1, window, requant), {type, output});
  });
}

void ImportDepthwiseConv2d(const TosaNode& node) {
  GraphBuilder& b = node.builder();
  Factors factors = ConvFactors(node, 4);
  const Shape& weights = node.In(1).shape;
  ExpectDepth(node, weights[2]);
  const Window window{AxisOfWindow(node, 0, 2, weights[0]), AxisOfWindow(node, 1, 2, weights[1])};
  const int64_t channels = weights[2] * weights[3];
  factors.weights = b.Transposed(b.Reshaped(factors.weights, {1, weights[0], weights[1], channels}), {3, 1, 2, 0});
  SetBiased(node, channels, [&](const Requant& requant, DataType type) {
    return b.Add(ConvOf(factors, weights[2], window, requant), {type, node.Out().shape});
  });
}

// The planes that an output plane reads are laid side by side as channels, which leaves a batch of 2D convolutions.
void ImportConv3d(const TosaNode& node) {
  GraphBuilder& b = node.builder();
  Factors factors = ConvFactors(node, 5);
  const Shape &input = node.In(0).shape, &weights = node.In(1).shape, &output = node.Out().shape;
  ExpectDepth(node, weights[4]);
  const WindowAxis planes = AxisOfWindow(node, 0, 3, weights[1]);
  const Window window{AxisOfWindow(node, 1, 3, weights[2]), AxisOfWindow(node, 2, 3, weights[3])};
  LimitPieces(planes.extent() + planes.pad_before, "planes in its window");
  const ValueId padded = b.Padded(factors.input, {0, planes.pad_before, 0, 0, 0},
                                  {0, planes.PadAfter(input[1], output[1]), 0, 0, 0}, factors.input_zero_point);
  std::vector<ValueId> taps;
  for (int64_t tap = 0; tap < planes.kernel; ++tap) {
    taps.push_back(b.SlicedAlong(padded, 1, tap * planes.dilation, output[1], planes.stride));
  }
  const int64_t batch = output[0] * output[1], depth = planes.kernel * input[4];
  factors.input = b.Reshaped(b.Concatenated(taps, 4), {batch, input[2], input[3], depth});
  factors.weights =
      b.Reshaped(b.Transposed(factors.weights, {0, 2, 3, 1, 4}), {weights[0], weights[2], weights[3], depth});
  SetBiased(node, weights[0], [&](const Requant& requant, DataType type) {
    return b.Reshaped(b.Add(ConvOf(factors, 1, window, requant), {type, {batch, output[2], output[3], output[4]}}),
                      output);
  });
}

void ImportTransposeConv2d(const TosaNode& node) {
  const Factors factors = ConvFactors(node, 4);
  const tosa::Attributes& given = node.attributes();
  const Shape& weights = node.In(1).shape;
  ExpectDepth(node, weights[3]);
  node.Expect(given.stride.size() == 2 && given.pad.size() == 4 && std::ranges::min(given.stride) >= 1,
              "it needs two positive strides and four pads");
  const auto along = [&](size_t axis) {
    const int64_t size = (node.In(0).shape[axis + 1] - 1) * given.stride[axis] + weights[axis + 1] +
                         given.pad[2 * axis] + given.pad[2 * axis + 1];
    node.Expect(size == node.Out().shape[axis + 1], "its result has another size than {} on axis {}", size, axis + 1);
    return WindowAxis{weights[axis + 1], given.stride[axis], 1, -given.pad[2 * axis]};
  };
  const Window window{along(0), along(1)};
  SetBiased(node, weights[0], [&](const Requant& requant, DataType type) {
    return TransposedConv(node.builder(), ConvOf(factors, 1, window, requant), {type, node.Out().shape});
  });
}

void ImportMatMul(const TosaNode& node) {
  GraphBuilder& b = node.builder();
  const ValueId left = node.Value(0, {tosa::Type::kInt8, tosa::Type::kInt16}, 3),
                right = node.Value(1, {node.In(0).type}, 3);
  const Shape &rows = node.In(0).shape, &columns = node.In(1).shape;
  node.Expect(rows[0] == columns[0] && rows[2] == columns[1] &&
                  node.Out().shape == Shape{rows[0], rows[1], columns[2]} && node.Out().type >= tosa::Type::kInt32 &&
                  node.In(2).type == node.In(0).type && node.In(3).type == node.In(0).type,
              "its operands and its result do not suit each other");
  const Factors factors{left, b.Transposed(right, {0, 2, 1}), node.ZeroPoint(2, node.In(0)),
                        node.ZeroPoint(3, node.In(1))};
  node.SetRescaled([&](const Requant& requant, DataType type) { return BatchedDense(b, factors, requant, type); });
}

template <Pool::Kind kPool>
void ImportPool2d(const TosaNode& node) {
  const ValueId input = node.Value(0, {tosa::Type::kInt8, tosa::Type::kInt16}, 4);
  const std::vector<int64_t>&kernel = node.attributes().kernel, &pad = node.attributes().pad;
  const Shape& output = node.Out().shape;
  node.Expect(kernel.size() == 2 && output.size() == 4 && node.attributes().dilation.empty(),
              "it needs a kernel of 2 axes and a result of 4");
  Pool pool{kPool, input, 0, {AxisOfWindow(node, 0, 2, kernel[0]), AxisOfWindow(node, 1, 2, kernel[1])}};
  node.Expect(std::max(pad[0], pad[1]) < kernel[0] && std::max(pad[2], pad[3]) < kernel[1],
              "its pads are not below its kernel");
  if (kPool == Pool::Kind::kAverage) {
    pool.input_zero_point = node.ZeroPoint(1, node.In(0));
    pool.requant.zero_point = node.ZeroPoint(2, node.Out());
    // TOSA multiplies by a 30-bit reciprocal, which is the exact division only while the sum is short.
    if (const int64_t count = pool.window.taps();
        count >= Pow2(29 - 8 * static_cast<int>(SizeOf(node.builder().element(input))))) {
      if (std::ranges::max(pad) > 0 || count > Pow2(30)) throw Unsupported("its padded window is too large");
      const int bits = BitLength(count - 1);
      pool.kind = Pool::Kind::kSum;
      pool.requant.scales = {{((Pow2(30) + 1) << bits) / count, 30 + bits}};
      pool.requant.rounding = Rounding::kNatural;
    }
  }
  const Shape& shape = node.In(0).shape;
  node.Set(
      node.builder().Add(std::move(pool), {node.builder().element(input), {shape[0], output[1], output[2], shape[3]}}));
}

void ImportResize(const TosaNode& node) {
  const ValueId input = node.Value(0, {tosa::Type::kInt8, tosa::Type::kInt16}, 4);
  const std::vector<int64_t> scale = node.Ints(1, "scale", 4), offset = node.Ints(2, "offset", 2),
                             border = node.Ints(3, "border", 2);
  node.Expect(std::ranges::min(scale) >= 1 && std::max(scale[0], scale[2]) <= 2048, "its scale is out of range");
  Shape shape = node.In(0).shape;
  const auto along = [&](size_t k) {
    const int64_t unit = scale[2 * k], most = 16 * unit;
    node.Expect(scale[2 * k + 1] < most, "it shrinks an axis to a sixteenth or less");
    node.Expect(offset[k] >= -unit && offset[k] < most, "its offset {} is out of range", offset[k]);
    node.Expect(border[k] >= -most && border[k] < unit, "its border {} is out of range", border[k]);
    shape[k + 1] = FloorDiv((shape[k + 1] - 1) * scale[2 * k] - offset[k] + border[k], scale[2 * k + 1]) + 1;
    return ResizeAxis{scale[2 * k], scale[2 * k + 1], offset[k]};
  };
  Resize resize{node.attributes().bilinear ? Resize::Kind::kBilinear : Resize::Kind::kNearest, input, along(0),
                along(1)};
  node.Expect(shape == node.Out().shape && (node.Out().type >= tosa::Type::kInt32) == node.attributes().bilinear,
              "its result does not suit its scale and its mode");
  node.SetRescaled([&](Requant requant, DataType type) {
    resize.requant = std::move(requant);
    return node.builder().Add(resize, {type, shape});
  });
}

void ImportArgMax(const TosaNode& node) {
  GraphBuilder& b = node.builder();
  const ValueId index = b.Reduced(Reduce::Kind::kArgMax, node.Value(0, {tosa::Type::kInt8, tosa::Type::kInt16}),
                                  node.Axis(), 0, DataType::kInt32);
  Shape shape = b.shape(index);
  shape.erase(shape.begin() + node.Axis());
  node.Set(b.Reshaped(index, shape));
}

template <Reduce::Kind kExtreme>
void ImportReduceExtreme(const TosaNode& node) {
  const ValueId input = node.Value(0);
  node.Set(node.builder().Reduced(kExtreme, input, node.Axis(), 0, node.builder().element(input)));
}

void ImportSumAlongAxis(const TosaNode& node) {
  GraphBuilder& b = node.builder();
  Reduce sum{Reduce::Kind::kSum, node.Value(0, {tosa::Type::kInt32}), node.Axis()};
  Shape shape = node.In(0).shape;
  shape[sum.axis] = 1;
  node.Expect(shape == node.Out().shape, "its result does not have the reduced shape");
  const std::optional<OpId> producer = b.graph()[sum.input].producer;
  const Reduce* earlier = producer ? std::get_if<Reduce>(&b.graph()[*producer].op) : nullptr;
  if (const std::optional<Operand> narrow = NarrowOperand(b.graph(), sum.input); narrow && narrow->scale.is_unit()) {
    sum.input = narrow->value;
    sum.input_zero_point = narrow->zero_point;
  } else if (earlier != nullptr && earlier->kind == sum.kind && earlier->requant == Requant{} &&
             std::abs(earlier->axis - sum.axis) == 1 && node.scope().readers[node.op().inputs[0]].size() == 1) {
    // Sums over neighbouring axes are one sum.
    Shape merged = b.shape(earlier->input);
    merged[sum.axis] *= std::exchange(merged[earlier->axis], 1);
    sum.input_zero_point = earlier->input_zero_point;
    sum.input = b.Reshaped(earlier->input, merged);
  }
  node.SetRescaled([&](Requant requant, DataType type) {
    sum.requant = std::move(requant);
    return b.Add(sum, {type, shape});
  });
}

}  // namespace

std::span<const TosaImporter> TosaLayerImporters() {
  static constexpr std::string_view kConvTypes = "int8 and int16; int4 or int8 weights, constant or not";
  static constexpr TosaImporter kImporters[] = {
      {"CONV2D", ImportConv2d, kConvTypes},
      {"CONV3D", ImportConv3d, kConvTypes},
      {"DEPTHWISE_CONV2D", ImportDepthwiseConv2d, kConvTypes},
      {"TRANSPOSE_CONV2D", ImportTransposeConv2d, kConvTypes},
      {"MATMUL", ImportMatMul, "int8 and int16; fastest with a constant int8 right side"},
      {"AVG_POOL2D", ImportPool2d<Pool::Kind::kAverage>, "int8 and int16"},
      {"MAX_POOL2D", ImportPool2d<Pool::Kind::kMax>, "int8 and int16"},
      {"RESIZE", ImportResize, "int8 and int16; nearest and bilinear"},
      {"ARGMAX", ImportArgMax, "int8 and int16; any axis"},
      {"REDUCE_MAX", ImportReduceExtreme<Reduce::Kind::kMax>, "any axis"},
      {"REDUCE_MIN", ImportReduceExtreme<Reduce::Kind::kMin>, "any axis"},
      {"REDUCE_ANY", ImportReduceExtreme<Reduce::Kind::kMax>, "any axis"},
      {"REDUCE_ALL", ImportReduceExtreme<Reduce::Kind::kMin>, "any axis"},
      {"REDUCE_SUM", ImportSumAlongAxis, "any axis; fuses with the RESCALEs around it"},
  };
  return kImporters;
}

}  // namespace carina
