#include "core/graph/ir/interpreter.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/graph/ir/builder.h"
#include "core/graph/ir/positions.h"

namespace carina {
namespace {

using Values = std::vector<int64_t>;

// 8- and 16-bit data less a zero point, narrow enough for the compiler to vectorise sums of products.
std::vector<int32_t> Centred(const Tensor& tensor, int64_t zero_point) {
  std::vector<int32_t> values(tensor.type().elements());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<int32_t>(tensor[i] - zero_point);
  return values;
}

int64_t Dot(const int32_t* a, const int32_t* b, int64_t count) {
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += int64_t{a[i]} * b[i];
  return sum;
}

// Calls visit(output pixel, tap, input pixel) for every tap that is not padding.
template <typename Visit>
void ForEachTap(const Window& window, const Shape& input, const Shape& output, Visit visit) {
  const auto inside = [](const WindowAxis& axis, int64_t start, int64_t size) {
    return Range{CeilDiv(std::max<int64_t>(-start, 0), axis.dilation),
                 std::min(axis.kernel, CeilDiv(std::max<int64_t>(size - start, 0), axis.dilation))};
  };
  for (int64_t pixel = 0; pixel < output[0] * output[1] * output[2]; ++pixel) {
    const int64_t batch = pixel / (output[1] * output[2]);
    const int64_t top = pixel / output[2] % output[1] * window.y.stride - window.y.pad_before;
    const int64_t left = pixel % output[2] * window.x.stride - window.x.pad_before;
    const Range rows = inside(window.y, top, input[1]), columns = inside(window.x, left, input[2]);
    for (int64_t ky = rows.begin; ky < rows.end; ++ky) {
      const int64_t row = (batch * input[1] + top + ky * window.y.dilation) * input[2];
      for (int64_t kx = columns.begin; kx < columns.end; ++kx)
        visit(pixel, ky * window.x.kernel + kx, row + left + kx * window.x.dilation);
    }
  }
}

int64_t Combine(const Elementwise& op, int64_t a, int64_t b, DataType a_type, DataType result) {
  using enum Elementwise::Kind;
  const auto amount = [b](int64_t limit) {
    if (b < 0 || b >= limit) throw InputError("a shift by {} is out of range", b);
    return static_cast<int>(b);
  };
  switch (op.kind) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kMin:
      return std::min(a, b);
    case kMax:
      return std::max(a, b);
    case kDiv:
      if (b == 0) throw InputError("division by zero");
      return a / b;
    case kShiftLeft: {
      const int64_t unused = 64 - 8 * SizeOf(result);
      return (a << amount(8 * SizeOf(result)) << unused) >> unused;
    }
    case kShiftRight:
      return ApplyScale(a, {1, amount(32)}, op.requant.rounding);
    case kShiftRightLogical:
      return amount(8 * SizeOf(a_type)) == 0 ? a : (a & (Pow2(8 * static_cast<int>(SizeOf(a_type))) - 1)) >> b;
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    case kEqual:
      return a == b ? 1 : 0;
    case kNotEqual:
      return a != b ? 1 : 0;
    case kGreater:
      return a > b ? 1 : 0;
    case kGreaterEqual:
      return a >= b ? 1 : 0;
    case kAbs:
      return std::abs(a);
    case kCountLeadingZeros:
      return std::countl_zero(static_cast<uint32_t>(a));
  }
  throw InternalError("unknown elementwise operation");
}

// Gives an operation's raw values, before its Requant.
class Evaluator {
 public:
  Evaluator(std::span<const Tensor> operands, const TensorType& result) : operands_(operands), result_(result) {}

  Values operator()(const Conv& op) const {
    const std::vector<int32_t> input = Centred(operands_[0], op.input_zero_point);
    const std::vector<int32_t> weights = Centred(operands_[1], op.weight_zero_point);
    const int64_t outputs = result_.depth(), depth = shape(0).back(), group_depth = depth / op.groups;
    const int64_t group_outputs = outputs / op.groups, taps = op.window.taps();
    Values sums(result_.elements());
    ForEachTap(op.window, shape(0), result_.shape, [&](int64_t pixel, int64_t tap, int64_t from) {
      for (int64_t group = 0, o = 0; group < op.groups; ++group) {
        for (const int64_t end = o + group_outputs; o < end; ++o) {
          sums[pixel * outputs + o] +=
              Dot(&input[from * depth + group * group_depth], &weights[(o * taps + tap) * group_depth], group_depth);
        }
      }
    });
    return sums;
  }

  Values operator()(const MatMul& op) const {
    const std::vector<int32_t> left = Centred(operands_[0], op.left_zero_point);
    const std::vector<int32_t> right = Centred(operands_[1], op.right_zero_point);
    const int64_t rows = result_.shape[1], columns = result_.shape[2], depth = shape(0)[2];
    Values sums(result_.elements());
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      const int64_t row = i / columns;
      sums[i] = Dot(&left[row * depth], &right[(row / rows * columns + i % columns) * depth], depth);
    }
    return sums;
  }

  Values operator()(const Pool& op) const {
    const std::vector<int32_t> input = Centred(operands_[0], op.input_zero_point);
    const int64_t depth = result_.depth();
    Values values(result_.elements(), op.kind == Pool::Kind::kMax ? INT32_MIN : 0);
    Values counts(values.size() / depth);
    ForEachTap(op.window, shape(0), result_.shape, [&](int64_t pixel, int64_t, int64_t from) {
      ++counts[pixel];
      for (int64_t c = 0; c < depth; ++c) {
        int64_t& value = values[pixel * depth + c];
        const int64_t next = input[from * depth + c];
        value = op.kind == Pool::Kind::kMax ? std::max(value, next) : value + next;
      }
    });
    for (int64_t i = 0; op.kind == Pool::Kind::kAverage && i < std::ssize(values); ++i) {
      const int64_t count = std::max<int64_t>(counts[i / depth], 1);
      values[i] = (2 * values[i] + (values[i] < 0 ? -count : count)) / (2 * count);
    }
    return values;
  }

  Values operator()(const Reduce& op) const {
    using enum Reduce::Kind;
    const int64_t length = shape(0)[op.axis], inner = DenseStrides(shape(0))[op.axis];
    Values values(result_.elements());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const auto at = [&](int64_t k) {
        return operands_[0][(i / inner * length + k) * inner + i % inner] - op.input_zero_point;
      };
      int64_t sum = 0, best = 0;
      for (int64_t k = 0; k < length; ++k) {
        sum += at(k);
        if (op.kind == kMax || op.kind == kArgMax ? at(k) > at(best) : at(k) < at(best)) best = k;
      }
      const int64_t extreme = op.kind == kArgMax || op.kind == kArgMin ? best : at(best);
      values[i] = op.kind == kSum ? sum : extreme;
    }
    return values;
  }

  Values operator()(const Elementwise& op) const {
    const auto scaled = [](const Tensor& tensor, const Operand& operand) {
      Values values = tensor.Values();
      for (int64_t& value : values) {
        value = ApplyScale(value - operand.zero_point, operand.scale, Rounding::kDouble, operand.headroom_bits);
      }
      return values;
    };
    const Values a = scaled(operands_[0], op.a), b = op.b ? scaled(operands_[1], *op.b) : Values{0};
    const size_t rank = result_.shape.size();
    Values values;
    values.reserve(result_.elements());
    ForEachPosition<2>(
        result_.shape, {BroadcastTo(shape(0), rank), BroadcastTo(op.b ? shape(1) : Shape{}, rank)},
        [&](const auto& at) {
          values.push_back(Combine(op, a[at[0]], b[at[1]], operands_[0].type().element, result_.element));
        });
    return values;
  }

  Values operator()(const Rescale& op) const {
    Values values = operands_[0].Values();
    for (int64_t& value : values) value -= op.input_zero_point;
    return values;
  }

  Values operator()(const Resize& op) const {
    struct Neighbours {
      int64_t index[2], weight[2];
    };
    const auto locate = [&op](const ResizeAxis& axis, int64_t output, int64_t size) {
      const int64_t position = output * axis.denominator + axis.offset, n = axis.numerator;
      const int64_t i = FloorDiv(position, n), fraction = position - i * n;
      const int64_t upper = 2 * fraction >= n ? 1 : 0;
      const bool nearest = op.kind == Resize::Kind::kNearest;
      return Neighbours{{std::clamp<int64_t>(i, 0, size - 1), std::clamp<int64_t>(i + 1, 0, size - 1)},
                        {nearest ? 1 - upper : n - fraction, nearest ? upper : fraction}};
    };
    const Shape &in = shape(0), &out = result_.shape;
    Values values(result_.elements());
    for (int64_t pixel = 0; pixel < out[0] * out[1] * out[2]; ++pixel) {
      const Neighbours y = locate(op.y, pixel / out[2] % out[1], in[1]), x = locate(op.x, pixel % out[2], in[2]);
      for (int corner = 0; corner < 4; ++corner) {
        const int64_t from = (pixel / (out[1] * out[2]) * in[1] + y.index[corner / 2]) * in[2] + x.index[corner % 2];
        const int64_t weight = y.weight[corner / 2] * x.weight[corner % 2];
        for (int64_t c = 0; c < in[3]; ++c) values[pixel * in[3] + c] += weight * operands_[0][from * in[3] + c];
      }
    }
    return values;
  }

  Values operator()(const Gather&) const {
    Values values(result_.elements());
    ForEachIndexed([&](int64_t in_order, int64_t indexed) { values[in_order] = operands_[0][indexed]; });
    return values;
  }

  Values operator()(const Scatter&) const {
    Values values = operands_[0].Values();
    ForEachIndexed([&](int64_t in_order, int64_t indexed) { values[indexed] = operands_[2][in_order]; });
    return values;
  }

  Values operator()(const Reshape&) const { return operands_[0].As(result_).Values(); }

  Values operator()(const Slice& op) const { return Read(OnLattice(shape(0), op.at)); }

  Values operator()(const Transpose& op) const {
    const std::vector<int64_t> strides = DenseStrides(shape(0));
    Strided from;
    for (const int axis : op.order) from.strides.push_back(strides[axis]);
    return Read(from);
  }

  Values operator()(const Join& op) const {
    Values values(result_.elements());
    for (size_t k = 0; k < op.pieces.size(); ++k) Write(operands_[k], op.pieces[k].at, values);
    return values;
  }

  Values operator()(const Pad& op) const {
    Values values(result_.elements(), op.value);
    Write(operands_[0], {op.before, UnitLattice(op.before.size()).step}, values);
    return values;
  }

  Values operator()(const Host&) const { throw InternalError("a CPU operator cannot be evaluated"); }

 private:
  const Shape& shape(size_t operand) const { return operands_[operand].type().shape; }

  Values Read(const Strided& from) const {
    Values values;
    values.reserve(result_.elements());
    ForEachPosition<1>(result_.shape, {from}, [&](const auto& at) { values.push_back(operands_[0][at[0]]); });
    return values;
  }

  void Write(const Tensor& piece, const Lattice& lattice, Values& values) const {
    int64_t next = 0;
    ForEachPosition<1>(piece.type().shape, {OnLattice(result_.shape, lattice)},
                       [&](const auto& at) { values[at[0]] = piece[next++]; });
  }

  // Calls visit(position in [n, w, c], position in the values) for a gather or a scatter.
  template <typename Visit>
  void ForEachIndexed(Visit visit) const {
    const int64_t rows = shape(0)[1], depth = shape(0)[2], per_batch = shape(1)[1];
    for (int64_t i = 0; i < operands_[1].type().elements(); ++i) {
      const int64_t row = operands_[1][i];
      if (row < 0 || row >= rows) throw InputError("the index {} is outside 0 to {}", row, rows - 1);
      for (int64_t c = 0; c < depth; ++c) visit(i * depth + c, (i / per_batch * rows + row) * depth + c);
    }
  }

  std::span<const Tensor> operands_;
  const TensorType& result_;
};

}  // namespace

Tensor Evaluate(const Op& op, std::span<const Tensor> operands, const TensorType& result) {
  if (std::holds_alternative<Reshape>(op)) return operands[0].As(result);
  Values values = std::visit(Evaluator(operands, result), op);
  if (const Requant* requant = RequantOf(op)) {
    const int64_t depth = result.depth();
    for (int64_t first = 0; first < std::ssize(values); first += depth) {
      for (int64_t c = 0; c < depth; ++c) {
        values[first + c] = ApplyRequant(values[first + c], *requant, c, result.element);
      }
    }
  }
  return Tensor::FromValues(result, values);
}

Interpretation Interpret(const Graph& graph, std::span<const Tensor> inputs, std::span<const Tensor> variables,
                         const HostKernel& host) {
  CARINA_CHECK(inputs.size() == graph.inputs.size() && variables.size() == graph.variables.size(),
               "the graph has {} inputs and {} variables", graph.inputs.size(), graph.variables.size());
  std::vector<Tensor> known(graph.values.size());
  const auto define = [&](ValueId id, const Tensor& tensor) {
    known[static_cast<size_t>(id)] = tensor.As(graph[id].type);
  };
  const auto read = [&](ValueId id) { return graph[id].constant.value_or(known[static_cast<size_t>(id)]); };
  for (size_t k = 0; k < inputs.size(); ++k) define(graph.inputs[k].value, inputs[k]);
  for (size_t k = 0; k < variables.size(); ++k) define(graph.variables[k].before, variables[k]);

  for (const Operation& operation : graph.operations) {
    std::vector<Tensor> operands;
    for (const ValueId operand : OperandsOf(operation.op)) operands.push_back(read(operand));
    if (const auto* kept = std::get_if<Host>(&operation.op)) {
      if (!host) throw InputError("operator {} runs on the CPU, and there is no kernel for it", kept->source_operator);
      const std::vector<Tensor> results = host(*kept, operands);
      for (size_t k = 0; k < operation.results.size(); ++k) define(operation.results[k], results.at(k));
    } else {
      define(operation.result(), Evaluate(operation.op, operands, graph[operation.result()].type));
    }
  }

  Interpretation result;
  for (const Port& output : graph.outputs) result.outputs.push_back(read(output.value));
  for (const Variable& variable : graph.variables) result.variables.push_back(read(variable.after));
  return result;
}

}  // namespace carina
