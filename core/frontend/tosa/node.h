#pragma once

// What the importer of one TOSA operator works with.

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "core/base/error.h"
#include "core/formats/tosa/model.h"
#include "core/frontend/common/expr.h"

namespace carina {

// The state of one import of a block, by tensor index.
struct TosaScope {
  const tosa::Block& block;
  GraphBuilder& builder;
  // Imports another block. Its results may be discarded if `is_speculative`.
  std::function<std::vector<ValueId>(int block, std::span<const ValueId> inputs, bool is_speculative)> call;
  bool is_entry = false, is_speculative = false;
  std::vector<std::optional<ValueId>> values;
  std::vector<std::vector<int>> readers;  // The operators that read it, and -1 if it is an output.
  bool forces_symmetric_weights = false;
  bool has_dropped_zero_point = false;  // Of the operator in hand, because of that.
};

// An operator with checked access to its operands. A fault of the file throws InputError, and what has no NPU form
// throws Unsupported; both messages are clauses about "it".
class TosaNode {
 public:
  // Adds operations whose raw values end in the given Requant and type.
  using Computation = std::function<ValueId(Requant, DataType)>;

  TosaNode(TosaScope& scope, int index) : scope_(scope), index_(index), op_(scope.block.operators[index]) {}

  const TosaScope& scope() const { return scope_; }
  GraphBuilder& builder() const { return scope_.builder; }
  const tosa::Operator& op() const { return op_; }
  const tosa::Attributes& attributes() const { return op_.attributes; }
  int input_count() const { return static_cast<int>(op_.inputs.size()); }

  const tosa::Tensor& In(int input) const;
  const tosa::Tensor& Out(int output = 0) const;
  // An input of one of `types`, or by default of bool, int8, int16 or int32, and of the rank if one is given.
  ValueId Value(int input, std::initializer_list<tosa::Type> types = {},
                std::optional<size_t> rank = std::nullopt) const;
  // The values of an input that must be constant.
  std::vector<int64_t> Ints(int input, std::string_view what, size_t count) const;
  // An input that is the zero point of the tensor `of`, and so must fit its type.
  int64_t ZeroPoint(int input, const tosa::Tensor& of) const;
  // That of a convolution's weights, as the options want it.
  int64_t WeightZeroPoint() const;
  // The attribute, checked against the rank of the first input.
  int Axis() const;
  // Checks that the first inputs have the result's rank and broadcast to its shape.
  void ExpectBroadcast(int inputs) const;

  template <typename... Args>
  void Expect(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) const {
    if (!holds) throw InputError(otherwise, std::forward<Args>(args)...);
  }

  void Set(ValueId value, int output = 0) const;
  void Set(const Expr& value) const { Set(value.Emit(builder())); }
  // Sets the result. If only a RESCALE reads it, sets that one's result instead, with both in one operation.
  void SetRescaled(const Computation& compute) const;
  // Of a RESCALE: sets its result to what `compute` makes with its scales.
  void ApplyRescale(const Computation& compute) const;

 private:
  TosaScope& scope_;
  int index_;
  const tosa::Operator& op_;
};

struct TosaImporter {
  std::string_view type;
  void (*import)(const TosaNode&);
  std::string_view note;  // For the user: types and limits.
};

// Each family of operators has a file.
std::span<const TosaImporter> TosaElementwiseImporters();
std::span<const TosaImporter> TosaLayerImporters();
std::span<const TosaImporter> TosaMovementImporters();

TensorType GraphTypeOf(const tosa::Tensor& tensor);
Tensor ContentsOf(const tosa::Tensor& tensor);

// TOSA computes on int32. If a value is 8- or 16-bit data that was widened for that, this is the data and its scale.
std::optional<Operand> NarrowOperand(const Graph& graph, ValueId value);

}  // namespace carina
