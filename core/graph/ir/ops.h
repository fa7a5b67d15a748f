#pragma once

// The primitives of the graph. They know no source format and no target: every scale is explicit integer arithmetic.
// An operation's result type belongs to its result value. Raw values are exact integers, and end in a Requant.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "core/base/arithmetic.h"
#include "core/base/tensor.h"
#include "core/base/window.h"

namespace carina {

enum class ValueId : uint32_t {};
enum class OpId : uint32_t {};

// Sums (input - zero point) * (weight - zero point) over a window; padding adds nothing. Input and result are NHWC.
// The weights are 8-bit [outputs, height, width, input depth / groups], constant or not. Output channel o reads group
// o / (outputs / groups), so a depthwise layer has as many groups as input channels.
struct Conv {
  ValueId input, weights;
  int64_t input_zero_point = 0, weight_zero_point = 0;
  int64_t groups = 1;
  Window window;
  Requant requant;
  // No change to the result: the NPU takes each row of a window as one deep pixel, from a view in which they overlap.
  // Needs one group, and along x neither padding nor dilation.
  bool folds_width = false;
  bool operator==(const Conv&) const = default;
};

// [batch, rows, k] times the transpose of [batch, columns, k] gives [batch, rows, columns]. Zero points are subtracted.
struct MatMul {
  ValueId left, right;
  int64_t left_zero_point = 0, right_zero_point = 0;
  Requant requant;
  // It runs as a convolution, whose weights the NPU writes from `right`. That is int8, and `left` is int8 or int16.
  bool writes_weights = false;
  bool operator==(const MatMul&) const = default;
};

// Over the elements of a window that are not padding, each less the zero point. NHWC, 8 or 16 bits, no dilation.
struct Pool {
  enum class Kind : uint8_t {
    kMax,
    kSum,
    kAverage,  // Their sum over their number; halves go away from zero.
  };
  Kind kind;
  ValueId input;
  int64_t input_zero_point = 0;
  Window window;
  Requant requant;
  bool operator==(const Pool&) const = default;
};

// Along one axis, which the result keeps with size 1. The zero point is subtracted first.
struct Reduce {
  enum class Kind : uint8_t { kSum, kMax, kMin, kArgMax, kArgMin };  // Of equal extremes, the first counts.
  Kind kind;
  ValueId input;
  int axis = 0;
  int64_t input_zero_point = 0;
  Requant requant;
  bool operator==(const Reduce&) const = default;
};

// An input of an elementwise operation: less its zero point, then scaled. Only 8- and 16-bit data is offset or scaled.
struct Operand {
  ValueId value;
  int64_t zero_point = 0;
  Scale scale;            // With Rounding::kDouble.
  int headroom_bits = 0;  // See ApplyScale.
  bool operator==(const Operand&) const = default;
};

// Operands broadcast as in NumPy, and may be of different types. The raw value of all kinds but kMul must fit int32.
struct Elementwise {
  enum class Kind : uint8_t {
    kAdd,
    kSub,
    kMul,
    kMin,
    kMax,
    kDiv,                // Towards zero; b is not 0.
    kShiftLeft,          // The low bits that a's type holds, for b below that width.
    kShiftRight,         // a / 2^b for b in 0 .. 31, rounded as the Requant says. Its scale must be unit.
    kShiftRightLogical,  // a, taken as unsigned of its own width.
    kAnd,
    kOr,
    kXor,
    kEqual,  // Comparisons give 1 or 0.
    kNotEqual,
    kGreater,
    kGreaterEqual,
    // These have no b.
    kAbs,
    kCountLeadingZeros,  // Of an int32.
  };
  Kind kind;
  Operand a;
  std::optional<Operand> b;
  Requant requant;

  // Such a shift has a result of a's type, and a Requant that does nothing.
  bool drops_bits() const { return kind == Kind::kShiftLeft || kind == Kind::kShiftRightLogical; }
  bool operator==(const Elementwise&) const = default;
};

// The input less its zero point, through a Requant: a change of scale or type, a clamp, or a table.
struct Rescale {
  ValueId input;
  int64_t input_zero_point = 0;
  Requant requant;
  bool operator==(const Rescale&) const = default;
};

// NHWC, on stored values.
struct Resize {
  enum class Kind : uint8_t {
    kNearest,   // From half way on, element i + 1.
    kBilinear,  // Weighted by integers, so the raw value is too large by the product of the numerators.
  };
  Kind kind;
  ValueId input;
  ResizeAxis y, x;
  Requant requant;
  bool operator==(const Resize&) const = default;
};

// result[n, w, c] = values[n, indices[n, w], c]. Indices are int32 and in range.
struct Gather {
  ValueId values, indices;
  bool operator==(const Gather&) const = default;
};

// `values`, but with result[n, indices[n, w], c] = updates[n, w, c]. Indices are int32, in range and distinct.
struct Scatter {
  ValueId values, indices, updates;
  bool operator==(const Scatter&) const = default;
};

// The same bytes under another shape, or another type.
struct Reshape {
  ValueId input;
  bool operator==(const Reshape&) const = default;
};

// Evenly spaced positions on each axis: begin + i * step.
struct Lattice {
  std::vector<int64_t> begin, step;
  bool operator==(const Lattice&) const = default;
};

// The input's elements on a lattice. A negative step reverses an axis, and a step of 0 repeats an element.
struct Slice {
  ValueId input;
  Lattice at;
  bool operator==(const Slice&) const = default;
};

// Axis k of the result is axis order[k] of the input.
struct Transpose {
  ValueId input;
  std::vector<int> order;
  bool operator==(const Transpose&) const = default;
};

// The opposite of slicing: each piece is written to a lattice with positive steps, and together they write every
// element exactly once. It concatenates and interleaves.
struct Join {
  struct Piece {
    ValueId value;
    Lattice at;
    bool operator==(const Piece&) const = default;
  };
  std::vector<Piece> pieces;
  bool operator==(const Join&) const = default;
};

// The input at offset `before` in a result that is otherwise `value`.
struct Pad {
  ValueId input;
  std::vector<int64_t> before;
  int64_t value = 0;
  bool operator==(const Pad&) const = default;
};

// A value where the application or the CPU sees it: as a dense tensor of the source subgraph.
struct Port {
  ValueId value;
  int tensor = 0;
  bool operator==(const Port&) const = default;
};

// A source operator that stays on the CPU as it came. The source's own constants are not among its inputs.
struct Host {
  int source_operator = 0;
  std::vector<Port> inputs;
  std::vector<int> result_tensors;  // One for each result.
  // It has effects that no value shows, so it is never dropped and keeps its order among its kind.
  bool has_effects = false;
  std::string reason, remedy;  // Why it is here, and what the user could change.
  bool operator==(const Host&) const = default;
};

using Op = std::variant<Conv, MatMul, Pool, Reduce, Elementwise, Rescale, Resize, Gather, Scatter, Reshape, Slice,
                        Transpose, Join, Pad, Host>;

// As in "conv", "max_pool" or "add".
std::string_view NameOf(const Op& op);

// Visits the values that an operation reads, with repeats, in the order of its members. `AnyOp` is Op or const Op.
template <typename AnyOp, typename Visit>
void ForEachOperand(AnyOp& any, Visit visit) {
  std::visit(
      [&](auto& op) {
        using Kind = std::remove_cvref_t<decltype(op)>;
        if constexpr (std::is_same_v<Kind, MatMul>) {
          visit(op.left);
          visit(op.right);
        } else if constexpr (std::is_same_v<Kind, Elementwise>) {
          visit(op.a.value);
          if (op.b) visit(op.b->value);
        } else if constexpr (std::is_same_v<Kind, Gather> || std::is_same_v<Kind, Scatter>) {
          visit(op.values);
          visit(op.indices);
          if constexpr (std::is_same_v<Kind, Scatter>) visit(op.updates);
        } else if constexpr (std::is_same_v<Kind, Join>) {
          for (auto& piece : op.pieces) visit(piece.value);
        } else if constexpr (std::is_same_v<Kind, Host>) {
          for (auto& port : op.inputs) visit(port.value);
        } else {
          visit(op.input);
          if constexpr (std::is_same_v<Kind, Conv>) visit(op.weights);
        }
      },
      any);
}

// The same as a list.
std::vector<ValueId> OperandsOf(const Op& op);

// Null for the operations that only move data.
const Requant* RequantOf(const Op& op);
Requant* RequantOf(Op& op);

}  // namespace carina
