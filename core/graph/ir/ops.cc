#include "core/graph/ir/ops.h"

#include "core/base/overloaded.h"

namespace carina {
namespace {

template <typename Kind>
std::string_view Pick(Kind kind, std::initializer_list<std::string_view> names) {
  return names.begin()[static_cast<int>(kind)];
}

template <typename Result, typename AnyOp>
Result* FindRequant(AnyOp& any) {
  return std::visit(
      [](auto& op) -> Result* {
        if constexpr (requires { op.requant; }) {
          return &op.requant;
        } else {
          return nullptr;
        }
      },
      any);
}

}  // namespace

std::string_view NameOf(const Op& op) {
  using Name = std::string_view;
  return std::visit(
      Overloaded{
          [](const Conv&) -> Name { return "conv"; },
          [](const MatMul&) -> Name { return "matmul"; },
          [](const Pool& pool) { return Pick(pool.kind, {"max_pool", "sum_pool", "average_pool"}); },
          [](const Reduce& reduce) {
            return Pick(reduce.kind, {"reduce_sum", "reduce_max", "reduce_min", "arg_max", "arg_min"});
          },
          [](const Elementwise& elementwise) {
            return Pick(elementwise.kind,
                        {"add", "sub", "mul", "min", "max", "div", "shift_left", "shift_right", "shift_right_logical",
                         "and", "or", "xor", "equal", "not_equal", "greater", "greater_equal", "abs", "clz"});
          },
          [](const Rescale&) -> Name { return "rescale"; },
          [](const Resize& resize) { return Pick(resize.kind, {"resize_nearest", "resize_bilinear"}); },
          [](const Gather&) -> Name { return "gather"; },
          [](const Scatter&) -> Name { return "scatter"; },
          [](const Reshape&) -> Name { return "reshape"; },
          [](const Slice&) -> Name { return "slice"; },
          [](const Transpose&) -> Name { return "transpose"; },
          [](const Join&) -> Name { return "join"; },
          [](const Pad&) -> Name { return "pad"; },
          [](const Host&) -> Name { return "host"; },
      },
      op);
}

std::vector<ValueId> OperandsOf(const Op& op) {
  std::vector<ValueId> operands;
  ForEachOperand(op, [&](ValueId value) { operands.push_back(value); });
  return operands;
}

const Requant* RequantOf(const Op& op) { return FindRequant<const Requant>(op); }

Requant* RequantOf(Op& op) { return FindRequant<Requant>(op); }

}  // namespace carina
