#pragma once

// What the importer of one TFLite operator works with.

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/formats/tflite/model.h"
#include "core/frontend/common/expr.h"
#include "core/frontend/common/imported.h"

namespace carina {

// The state of a subgraph's import, by tensor index.
struct TfliteScope {
  const tflite::Subgraph& subgraph;
  const ImportOptions& options;
  GraphBuilder& builder;
  std::vector<std::optional<ValueId>> values;
  std::vector<int> producers;  // The operator that has written it, or -1.
  std::vector<int> uses;       // By operators, and as an input or output.
  bool is_entry = false;       // The application sees its inputs and outputs.
};

// An 8- or 16-bit tensor with one scale.
struct Quantized {
  DataType type;
  float scale;
  int64_t zero_point;
  ValueId value{};  // Of an input.

  Operand centred() const { return {value, zero_point}; }
};

// An operator with checked access to its operands. A fault of the file throws InputError, and what has no NPU form
// throws Unsupported; both messages are clauses about "it".
class Node {
 public:
  Node(TfliteScope& scope, int index);

  GraphBuilder& builder() const { return scope_.builder; }
  const tflite::Subgraph& subgraph() const { return scope_.subgraph; }
  const tflite::Operator& op() const { return op_; }
  const tflite::Options& options() const { return op_.options; }
  int index() const { return index_; }
  int input_count() const { return static_cast<int>(op_.inputs.size()); }
  int output_count() const { return static_cast<int>(op_.outputs.size()); }

  bool Has(int input) const { return input < input_count() && op_.inputs[input] != tflite::kOmitted; }
  const tflite::Tensor& In(int input) const;
  const tflite::Tensor& Out(int output = 0) const;
  TensorType OutType(int output = 0) const { return GraphTypeOf(Out(output)); }
  // The operator that writes an input, unless it has been asked to stay on the CPU.
  std::optional<Node> Producer(int input) const;

  // An input that holds integers or booleans; one of `types`, if any are given.
  ValueId Value(int input, std::initializer_list<tflite::ElementType> types = {}) const;
  // The same, of any type but int4 and int64.
  ValueId UpTo32Bits(int input) const;
  // The same, or as int32 an int64 input that is known to fit, such as the result of an ARG_MAX.
  ValueId Narrowed(int input) const;
  // An input of the given rank.
  ValueId Ranked(int input, int rank) const;
  std::optional<Tensor> Constant(int input) const;
  // The values of an int32 or int64 input that must be constant, and have `count` of them if that is given.
  std::vector<int64_t> Ints(int input, std::string_view what, std::optional<int64_t> count = std::nullopt) const;
  Quantized QuantizedIn(int input) const;
  Quantized QuantizedOut() const;
  // The same for an operator whose result has the type of an input.
  Quantized QuantizedOutLike(const Quantized& input) const;
  // A variable's contents before the operator, and what it leaves there.
  ValueId ReadVariable(int input, tflite::ElementType type, int64_t elements);
  void WriteVariable(int input, ValueId value);

  // From 0, for an axis that may count from the end.
  int Axis(int64_t axis, int rank) const;
  // Checks that the shapes of some inputs broadcast.
  void ExpectBroadcast(std::initializer_list<int> inputs) const;
  template <typename... Args>
  void Expect(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) const {
    if (!holds) throw InputError(otherwise, std::forward<Args>(args)...);
  }

  // The clamp of the fused activation, or of `activation`, in the result's stored values.
  Requant Activation(std::optional<int64_t> activation = std::nullopt) const;
  // That, after a scale and the result's zero point.
  Requant Requantization(Scale scale, Rounding rounding = Rounding::kDouble) const;
  bool follows_onnx() const { return scope_.options.follows_onnx; }
  // For the scale that ends a layer, a product, a sum along axes or a rescale.
  Rounding rounding() const { return follows_onnx() ? Rounding::kNatural : Rounding::kDouble; }
  // The window of a convolution or pool from `input` to `output`, which are NHWC, by the options.
  Window WindowOf(const Shape& input, int64_t height, int64_t width, bool dilated, Shape& output) const;

  // Marks the graph as an approximation, or throws if the options allow none.
  void Approximate(std::string reason);
  bool may_approximate() const { return scope_.options.allow_inexact; }

  // The zero point of a layer's weights, as the options want it.
  int64_t WeightZeroPoint(int input);
  // Whether the application supplies an input.
  bool IsModelInput(int input) const;

  // Gives an output its value, whose shape must be the file's but for axes of size 1.
  void Set(ValueId value, int output = 0);
  void Set(const Expr& value) { Set(value.Emit(builder())); }

  // What the importer has made.
  std::vector<std::optional<ValueId>> results;
  std::vector<Variable> variables;
  std::string inexact_reason, warning;

 private:
  TfliteScope& scope_;
  int index_;
  const tflite::Operator& op_;
};

struct TfliteImporter {
  std::string_view type;
  void (*import)(Node&);
  std::string_view note;  // For the user: types and limits.
  bool only_moves = false;
};

// Each family of operators has a file.
std::span<const TfliteImporter> ActivationImporters();
std::span<const TfliteImporter> ArithmeticImporters();
std::span<const TfliteImporter> ConversionImporters();
std::span<const TfliteImporter> IndexingImporters();
std::span<const TfliteImporter> LayerImporters();
std::span<const TfliteImporter> LogicImporters();
std::span<const TfliteImporter> MovementImporters();
std::span<const TfliteImporter> RankingImporters();
std::span<const TfliteImporter> RecurrentImporters();
std::span<const TfliteImporter> ReductionImporters();
std::span<const TfliteImporter> ResizeImporters();
std::span<const TfliteImporter> RowImporters();
// Those of own_operators.h, which are not listed for the user.
std::span<const TfliteImporter> OwnImporters();

// Whether the graph can compute with a type.
bool IsIntegerData(tflite::ElementType type);
bool IsFloatData(tflite::ElementType type);

// A constant's contents, in the graph's type.
Tensor ContentsOf(const tflite::Tensor& tensor);
// The memory that ContentsOf() takes, beside the file.
int64_t UnpackedBytes(const tflite::Tensor& tensor);

}  // namespace carina
