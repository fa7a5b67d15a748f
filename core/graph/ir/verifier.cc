#include <algorithm>
#include <numeric>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/graph/ir/graph.h"

namespace carina {
namespace {

// Checks one operation against the types of its operands and its result.
class OperationChecker {
 public:
  OperationChecker(const Graph& graph, const Operation& operation)
      : graph_(graph), operation_(operation), result_(graph[operation.result()].type) {}

  void operator()(const Conv& op) const {
    const TensorType &input = type(op.input), &weights = type(op.weights);
    CheckWindow(op.window, input);
    Expect(op.groups >= 1 && input.depth() % op.groups == 0 && result_.depth() % op.groups == 0, "bad groups");
    Expect(weights.shape == Shape{result_.depth(), op.window.y.kernel, op.window.x.kernel, input.depth() / op.groups} &&
               SizeOf(weights.element) == 1,
           "the weights do not match");
    const WindowAxis& x = op.window.x;
    Expect(!op.folds_width || (op.groups == 1 && x.dilation == 1 && x.pad_before == 0 &&
                               x.PadAfter(input.shape[2], result_.shape[2]) == 0),
           "its width cannot be folded");
  }

  void operator()(const MatMul& op) const {
    const Shape &left = type(op.left).shape, &right = type(op.right).shape;
    Expect(left.size() == 3 && right.size() == 3 && left[0] == right[0] && left[2] == right[2], "operands differ");
    ExpectShape({left[0], left[1], right[1]});
  }

  void operator()(const Pool& op) const {
    CheckWindow(op.window, type(op.input));
    Expect(type(op.input).depth() == result_.depth(), "the depth changes");
    Expect(op.window.y.dilation == 1 && op.window.x.dilation == 1, "it is dilated");
  }

  void operator()(const Reduce& op) const {
    Shape shape = type(op.input).shape;
    Expect(op.axis >= 0 && op.axis < std::ssize(shape), "no such axis");
    shape[op.axis] = 1;
    ExpectShape(shape);
  }

  void operator()(const Elementwise& op) const {
    Expect(op.b.has_value() == (op.kind < Elementwise::Kind::kAbs), "wrong number of operands");
    ExpectBroadcast(type(op.a.value).shape, type(op.b.value_or(op.a).value).shape);
    if (op.drops_bits()) {
      const Requant& requant = op.requant;
      Expect(result_.element == type(op.a.value).element && !requant.table && !requant.rescales() &&
                 requant.zero_point == 0 && requant.min <= MinOf(result_.element) &&
                 requant.max >= MaxOf(result_.element),
             "a shift that drops bits also changes its result");
    }
    for (const Operand& operand : {op.a, op.b.value_or(op.a)}) {
      CheckScale(operand.scale);
      Expect(SizeOf(type(operand.value).element) <= 2 || (operand.zero_point == 0 && operand.scale.is_unit()),
             "a wide operand is offset or scaled");
    }
  }

  void operator()(const Rescale& op) const { ExpectShape(type(op.input).shape); }

  void operator()(const Resize& op) const {
    const Shape& input = type(op.input).shape;
    Expect(input.size() == 4 && result_.rank() == 4, "it is not NHWC");
    ExpectShape({input[0], result_.shape[1], result_.shape[2], input[3]});
    Expect(std::min(op.y.numerator, op.x.numerator) >= 1 && std::min(op.y.denominator, op.x.denominator) >= 0,
           "bad ratio");
  }

  void operator()(const Gather& op) const { Expect(result_ == Indexed(op.values, op.indices), "wrong result"); }

  void operator()(const Scatter& op) const {
    Expect(type(op.updates) == Indexed(op.values, op.indices) && result_ == type(op.values), "wrong result");
  }

  void operator()(const Reshape& op) const {
    Expect(type(op.input).size_bytes() == result_.size_bytes(), "the size changes");
  }

  void operator()(const Slice& op) const { CheckLattice(op.at, result_, type(op.input)); }

  void operator()(const Transpose& op) const {
    TensorType expected{type(op.input).element, {}};
    std::vector<int> axes(type(op.input).shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    Expect(std::ranges::is_permutation(op.order, axes), "the order is no permutation");
    for (const int axis : op.order) expected.shape.push_back(type(op.input).shape[axis]);
    Expect(result_ == expected, "wrong result");
  }

  void operator()(const Join& op) const {
    int64_t elements = 0;
    for (const Join::Piece& piece : op.pieces) {
      CheckLattice(piece.at, type(piece.value), result_);
      Expect(std::ranges::all_of(piece.at.step, [](int64_t step) { return step > 0; }), "a step is not positive");
      elements += type(piece.value).elements();
    }
    Expect(elements == result_.elements(), "the pieces do not fill the result");
  }

  void operator()(const Pad& op) const {
    CheckLattice({op.before, std::vector<int64_t>(op.before.size(), 1)}, type(op.input), result_);
  }

  void operator()(const Host&) const {}

  void CheckRequant(const Requant& requant) const {
    Expect(IsInteger(result_.element), "the result is no integer");
    Expect(requant.bias.empty() || std::ssize(requant.bias) == result_.depth(), "wrong number of biases");
    Expect(requant.scales.size() == 1 || std::ssize(requant.scales) == result_.depth(), "wrong number of scales");
    for (const Scale& scale : requant.scales) CheckScale(scale);
    if (!requant.table) return;
    constexpr size_t kEntries[] = {256, 513, 0, 0};
    const bool direct = requant.table->kind == Table::Kind::kDirect;
    Expect(requant.table->entries.size() == kEntries[static_cast<int>(requant.table->kind)] &&
               SizeOf(requant.table->index_type) == (direct ? 1 : 2),
           "a malformed table");
  }

 private:
  const TensorType& type(ValueId value) const { return graph_[value].type; }

  void Expect(bool holds, const char* otherwise) const {
    if (!holds) Fail(otherwise);
  }

  [[noreturn]] void Fail(const char* fault) const {
    throw InternalError("%{} = {} to {}: {}", static_cast<uint32_t>(operation_.result()), NameOf(operation_.op),
                        ToString(result_), fault);
  }

  void ExpectShape(const Shape& shape) const { Expect(result_.shape == shape, "wrong result shape"); }

  void ExpectBroadcast(const Shape& a, const Shape& b) const {
    const Shape& result = result_.shape;
    Expect(result.size() == std::max(a.size(), b.size()), "wrong result rank");
    for (size_t back = 1; back <= result.size(); ++back) {
      const auto size = [back](const Shape& shape) { return back <= shape.size() ? shape[shape.size() - back] : 1; };
      const int64_t x = size(a), y = size(b);
      Expect(size(result) == std::max(x, y) && (x == y || std::min(x, y) == 1), "wrong result shape");
    }
  }

  void CheckScale(const Scale& scale) const {
    Expect(scale.multiplier >= 0 && scale.multiplier < Pow2(31) && scale.shift >= 0 && scale.shift < 64,
           "a scale is out of range");
  }

  void CheckWindow(const Window& window, const TensorType& input) const {
    Expect(input.rank() == 4 && result_.rank() == 4 && input.shape[0] == result_.shape[0], "it is not NHWC");
    Expect(SizeOf(input.element) <= 2, "the input is too wide");
    for (const WindowAxis& axis : {window.y, window.x}) {
      Expect(std::min({axis.kernel, axis.stride, axis.dilation}) >= 1 && axis.pad_before >= 0, "a bad window");
    }
  }

  void CheckLattice(const Lattice& at, const TensorType& part, const TensorType& whole) const {
    const size_t rank = whole.shape.size();
    Expect(
        part.element == whole.element && part.shape.size() == rank && at.begin.size() == rank && at.step.size() == rank,
        "types or ranks differ");
    for (size_t axis = 0; axis < rank; ++axis) {
      const int64_t first = at.begin[axis], last = first + (part.shape[axis] - 1) * at.step[axis];
      Expect(std::min(first, last) >= 0 && std::max(first, last) < whole.shape[axis], "it reaches outside");
    }
  }

  TensorType Indexed(ValueId values, ValueId indices) const {
    const TensorType &data = type(values), &index = type(indices);
    Expect(
        data.rank() == 3 && index.rank() == 2 && data.shape[0] == index.shape[0] && index.element == DataType::kInt32,
        "the indices do not match");
    return {data.element, {data.shape[0], index.shape[1], data.shape[2]}};
  }

  const Graph& graph_;
  const Operation& operation_;
  const TensorType& result_;
};

}  // namespace

void Verify(const Graph& graph) {
  std::vector<uint8_t> defined(graph.values.size());
  const auto define = [&](ValueId id) {
    const auto index = static_cast<size_t>(id);
    CARINA_CHECK(index < defined.size() && defined[index] == 0 && !graph[id].constant, "%{} is defined twice", index);
    defined[index] = 1;
  };
  const auto use = [&](ValueId id) {
    const auto index = static_cast<size_t>(id);
    CARINA_CHECK(index < defined.size() && (defined[index] != 0 || graph[id].constant),
                 "%{} is read before it is defined", index);
  };
  for (const Port& port : graph.inputs) define(port.value);
  for (const Variable& variable : graph.variables) define(variable.before);
  for (size_t index = 0; index < graph.operations.size(); ++index) {
    const Operation& operation = graph.operations[index];
    ForEachOperand(operation.op, use);
    for (const ValueId result : operation.results) {
      define(result);
      CARINA_CHECK(graph[result].producer == static_cast<OpId>(index), "%{} names another producer",
                   static_cast<uint32_t>(result));
    }
    if (std::holds_alternative<Host>(operation.op)) continue;
    CARINA_CHECK(operation.results.size() == 1 && graph[operation.result()].type.elements() > 0,
                 "operation {} needs one result that is not empty", index);
    const OperationChecker checker(graph, operation);
    std::visit(checker, operation.op);
    if (const Requant* requant = RequantOf(operation.op)) checker.CheckRequant(*requant);
  }
  for (const Port& port : graph.outputs) use(port.value);
  for (const Variable& variable : graph.variables) use(variable.after);
}

}  // namespace carina
