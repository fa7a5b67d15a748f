#include "core/frontend/tflite/float_islands.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/base/math.h"
#include "core/frontend/common/int16_function.h"
#include "core/frontend/common/quantization.h"
#include "core/frontend/tflite/float_kernels.h"
#include "core/frontend/tflite/import.h"
#include "core/frontend/tflite/obstacles.h"

namespace carina {
namespace {

using tflite::ElementType;

// A tensor as a function of an integer one: its value for each of the source's. Without a source it is one constant.
struct Tabulated {
  std::optional<ValueId> source;
  Tensor values;
};

bool OnlyMoves(const Node& node) {
  const TfliteImporter* importer = FindTfliteImporter(node.op().type);
  return importer != nullptr && importer->only_moves;
}

// Whether an operator that moves data puts in zeros of its own.
bool AddsZeros(const tflite::Operator& op) {
  return op.type == "PAD" || op.type == "PADV2" || op.type == "SCATTER_ND" || op.type == "SPACE_TO_BATCH_ND";
}

std::vector<int> FloatInputsOf(const Node& node) {
  std::vector<int> inputs;
  for (int k = 0; k < node.input_count(); ++k) {
    if (node.Has(k) && node.In(k).type == ElementType::kFloat32) inputs.push_back(k);
  }
  return inputs;
}

// Follows the floats that one operator reads back to integers.
class FloatIsland {
 public:
  explicit FloatIsland(Node& end) : end_(end), b_(end.builder()), origin_{end.index()} {}

  // What the QUANTIZE at the end would give for an operator's input.
  ValueId Quantize(const Node& reader, int input) {
    const std::optional<Node> producer = Visit(reader, input);
    // Quantising commutes with moving. SCATTER_ND does not fill with the zero point.
    if (producer && OnlyMoves(*producer) && producer->op().type != "SCATTER_ND") {
      std::map<int, ValueId> operands;
      for (const int k : FloatInputsOf(*producer)) operands[k] = Quantize(*producer, k);
      return Moved(*producer, operands, end_.Out(), reader.op().inputs[input]);
    }
    if (producer && producer->op().type == "CAST" && producer->In(0).type == ElementType::kInt32) {
      return QuantizeWholeNumbers(producer->Value(0));
    }
    if (const std::optional<Tensor> constant = reader.Constant(input)) return b_.Constant(RunEnd({*constant}));
    const Tabulated floats = Tabulate(reader, input);
    return ThroughFunction(end_, SourceOf(floats, reader.In(input)), RunEnd({floats.values}));
  }

  void Compare() {
    end_.ExpectBroadcast({0, 1});
    const Tabulated left = Tabulate(end_, 0), right = Tabulate(end_, 1);
    if (!left.source || !right.source || left.source == right.source) {
      const ValueId source = SourceOf(left.source ? left : right, end_.Out());
      return end_.Set(ThroughFunction(end_, source, RunEnd({left.values, right.values})));
    }
    const std::vector<ValueId> ranks = Ranks({left, right});
    ImportOnIntegers(end_, {{0, ranks[0]}, {1, ranks[1]}});
  }

  void FindExtreme() { ImportOnIntegers(end_, {{0, Ranks({Tabulate(end_, 0)})[0]}}); }

 private:
  static constexpr int kMaxVisits = 256;

  // Within the model a QUANTIZE only serves the operator before it, which has the remedy.
  [[noreturn]] void Refuse() const {
    if (!end_.IsModelInput(0)) throw Unsupported("it takes floating point from another CPU operator");
    throw Unsupported("its input is floating point")
        .Remedy(fmt::format("supply integers, with --input-type {}", NameOf(end_.Out().type)));
  }

  std::optional<Node> Visit(const Node& reader, int input) {
    std::optional<Node> producer = reader.Producer(input);
    if (++visits_ > kMaxVisits || reader.In(input).elements() == 0) Refuse();
    if (producer && std::ranges::count(origin_, producer->index()) == 0) origin_.push_back(producer->index());
    b_.set_origin(origin_);
    return producer;
  }

  Tensor RunEnd(const std::vector<Tensor>& operands) const {
    const std::optional<Tensor> results = RunFloatKernel(end_.subgraph().tensors, end_.op(), operands);
    if (!results) Refuse();
    return *results;
  }

  // In the shape of the tensor that was tabulated.
  ValueId SourceOf(const Tabulated& function, const tflite::Tensor& tensor) const {
    if (!function.source || b_.type(*function.source).elements() != tensor.elements()) Refuse();
    return b_.Reshaped(*function.source, tensor.shape);
  }

  // Imports an operator as if its float tensors were like `integers`, with `operands` for its float inputs.
  std::vector<std::optional<ValueId>> Retyped(const Node& node, const std::map<int, ValueId>& operands,
                                              const tflite::Tensor& integers) const {
    if (operands.empty() || AnyOperand(node.subgraph(), node.op(), &tflite::Tensor::has_open_shape)) Refuse();
    tflite::Subgraph alone{.operators = {node.op()}};
    const ImportOptions options;
    TfliteScope scope{alone, options, b_};
    const auto declare = [&](tflite::Tensor tensor, std::optional<ValueId> value) {
      if (tensor.type == ElementType::kFloat32)
        tensor = {
            .name = tensor.name, .type = integers.type, .shape = tensor.shape, .quantization = integers.quantization};
      alone.tensors.push_back(std::move(tensor));
      scope.values.push_back(value);
      scope.producers.push_back(-1);
      return static_cast<int>(alone.tensors.size()) - 1;
    };
    tflite::Operator& op = alone.operators.front();
    for (int k = 0; k < node.input_count(); ++k) {
      if (!node.Has(k)) continue;
      const ValueId value = operands.contains(k) ? operands.at(k) : node.Value(k);
      if (b_.type(value).elements() != node.In(k).elements()) Refuse();
      op.inputs[k] = declare(node.In(k), b_.Reshaped(value, node.In(k).shape));
    }
    for (int k = 0; k < node.output_count(); ++k) op.outputs[k] = declare(node.Out(k), std::nullopt);
    Node retyped(scope, 0);
    FindTfliteImporter(op.type)->import(retyped);
    return retyped.results;
  }

  // What an operator that only moves data would write to the tensor `result`, if it moved integers.
  ValueId Moved(const Node& mover, const std::map<int, ValueId>& operands, const tflite::Tensor& integers,
                int result) const {
    const std::vector<int>& outputs = mover.op().outputs;
    const std::optional<ValueId> moved =
        Retyped(mover, operands, integers).at(std::ranges::find(outputs, result) - outputs.begin());
    if (!moved) Refuse();
    return *moved;
  }

  // A tensor without a scale, of a value's type.
  tflite::Tensor PlainLike(ValueId value) const {
    const DataType type = b_.element(value);
    if (SizeOf(type) == 2) return {.type = ElementType::kInt16};
    return {.type = type == DataType::kInt8 ? ElementType::kInt8 : ElementType::kUint8};
  }

  void ImportOnIntegers(Node& node, const std::map<int, ValueId>& operands) const {
    node.results = Retyped(node, operands, PlainLike(operands.at(0)));
  }

  // Integers of one type that are ordered as the floats are, within each tensor and between them.
  std::vector<ValueId> Ranks(const std::vector<Tabulated>& functions) const {
    std::vector<float> all;
    for (const Tabulated& function : functions) {
      if (!function.source || function.values.type().element != DataType::kFloat32) Refuse();
      const std::vector<float> own = FloatsOf(function.values);
      all.insert(all.end(), own.begin(), own.end());
    }
    if (std::ranges::any_of(all, [](float v) { return std::isnan(v); })) Refuse();
    std::ranges::sort(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
    const DataType first = b_.element(functions[0].source.value());
    const DataType type = all.size() <= 256 && SizeOf(first) == 1 ? first : DataType::kInt16;
    if (std::ssize(all) > Pow2(16)) Refuse();

    std::vector<ValueId> results;
    for (const Tabulated& function : functions) {
      std::vector<int64_t> ranks;
      for (const float v : FloatsOf(function.values))
        ranks.push_back(MinOf(type) + (std::ranges::lower_bound(all, v) - all.begin()));
      const ValueId source = function.source.value();
      // An approximate rank could be off by far more than 1 in the result.
      if (b_.element(source) == type && ranks == AllValuesOf(type).Values()) {
        results.push_back(source);
      } else if (const Tensor table = Tensor::FromValues({type, {std::ssize(ranks)}}, ranks); ranks.size() == 256) {
        results.push_back(ThroughFunction(end_, source, table));
      } else {
        results.push_back(ExactInt16Function(b_, source, table));
      }
    }
    return results;
  }

  // Results rise with the numbers, so 256 of them make a table if the first and the last saturate.
  ValueId QuantizeWholeNumbers(ValueId numbers) {
    const Quantized y = end_.QuantizedOut();
    const auto quantized = [&](int64_t number) {
      return RoundToInt(static_cast<float>(number) / y.scale) + y.zero_point;
    };
    const int64_t first = RoundToInt(std::floor(static_cast<float>(MinOf(y.type) - y.zero_point) * y.scale));
    if (SizeOf(y.type) != 1 || quantized(first) > MinOf(y.type) || quantized(first + 255) < MaxOf(y.type)) Refuse();
    const Table table =
        TableOf(DataType::kInt8, y.type, [&](int64_t index) { return quantized(first + index - INT8_MIN); });
    return Copy(numbers).Offset(INT8_MIN - first).Through(table).As(y.type).Emit(b_);
  }

  Tabulated Tabulate(const Node& reader, int input) {
    if (const std::optional<Tensor> constant = reader.Constant(input); constant && constant->type().elements() == 1) {
      return {std::nullopt, constant->As({constant->type().element, {1}})};
    }
    if (reader.In(input).type == ElementType::kResource) Refuse();
    if (reader.In(input).type != ElementType::kFloat32) {
      const ValueId value = reader.Value(input);
      if (SizeOf(b_.element(value)) > 2) Refuse();
      return {value, AllValuesOf(b_.element(value))};
    }
    const int tensor = reader.op().inputs[input];
    if (!known_.contains(tensor)) {
      const std::optional<Node> producer = Visit(reader, input);
      if (!producer) Refuse();
      known_.emplace(tensor, OnlyMoves(*producer) ? TabulateMoved(*producer, tensor) : TabulateResult(*producer));
    }
    return known_.at(tensor);
  }

  // The same function, of the source moved in the same way.
  Tabulated TabulateMoved(const Node& mover, int result) {
    const std::vector<int> inputs = FloatInputsOf(mover);
    if (inputs.size() != 1 || AddsZeros(mover.op())) Refuse();
    Tabulated function = Tabulate(mover, inputs[0]);
    const ValueId source = SourceOf(function, mover.In(inputs[0]));
    function.source = Moved(mover, {{inputs[0], source}}, PlainLike(source), result);
    return function;
  }

  Tabulated TabulateResult(const Node& node) {
    if (node.input_count() > 2 || node.op().type == "L2_POOL_2D") Refuse();
    std::optional<ValueId> source;
    std::vector<Tensor> operands;
    for (int k = 0; k < node.input_count(); ++k) {
      const Tabulated operand = Tabulate(node, k);
      if (source && operand.source && source != operand.source) Refuse();
      if (operand.source) source = operand.source;
      operands.push_back(operand.values);
    }
    const std::optional<Tensor> result = RunFloatKernel(node.subgraph().tensors, node.op(), operands);
    if (!result) Refuse();
    return {source, *result};
  }

  Node& end_;
  GraphBuilder& b_;
  Origin origin_;
  std::map<int, Tabulated> known_;  // By tensor.
  int visits_ = 0;
};

}  // namespace

ValueId QuantizedIsland(Node& quantize) { return FloatIsland(quantize).Quantize(quantize, 0); }

bool ImportOrderOfIslands(Node& node) {
  const tflite::Operator& op = node.op();
  const bool finds_extreme = op.type == "ARG_MAX" || op.type == "ARG_MIN";
  if ((!finds_extreme && !IsComparison(op)) || op.is_newer() || node.input_count() != 2 || node.output_count() != 1 ||
      !node.Has(0) || node.In(0).type != ElementType::kFloat32 || node.Out().is_variable ||
      AnyOperand(node.subgraph(), op, &tflite::Tensor::has_open_shape))
    return false;
  try {
    FloatIsland island(node);
    finds_extreme ? island.FindExtreme() : island.Compare();
    return true;
  } catch (const Unsupported&) {
    return false;
  }
}

ValueId ThroughFunction(Node& node, ValueId input, const Tensor& results) {
  GraphBuilder& b = node.builder();
  const DataType from = b.element(input), to = results.type().element;
  if (SizeOf(from) == 1) {
    // A direct table gives 8 or 32 bits.
    const DataType entries = SizeOf(to) == 1 ? to : DataType::kInt32;
    const ValueId found = b.Rescaled(input, 0, entries,
                                     {.table = TableOf(from, to, [&](int64_t v) { return results[v - MinOf(from)]; })});
    return entries == to ? found : b.Rescaled(found, 0, to);
  }
  if (SizeOf(to) > 2) throw Unsupported("it gives more than 16 bits from a floating-point function of int16 data");
  if (const std::optional<ValueId> simple = SimpleInt16Function(b, input, results)) return *simple;
  const std::optional<Interpolation> interpolation = InterpolationOf(results);
  const bool may_be_off = node.may_approximate() && node.Out().type != ElementType::kBool;
  if (!interpolation || interpolation->error > (may_be_off ? 1 : 0)) {
    try {
      return ExactInt16Function(b, input, results);
    } catch (const Unsupported&) {
      if (!node.follows_onnx() || !interpolation || interpolation->error > 1 || node.Out().type == ElementType::kBool)
        throw;
    }
  } else if (interpolation->error > 0) {
    node.Approximate("a 16-bit table only interpolates its function");
  }
  const ValueId found = b.Rescaled(input, 0, from, {.table = interpolation->table});
  return from == to ? found : b.Rescaled(found, 0, to);
}

Tensor AllValuesOf(DataType type) {
  std::vector<int64_t> all(MaxOf(type) - MinOf(type) + 1);
  std::iota(all.begin(), all.end(), MinOf(type));
  return Tensor::FromValues({type, {std::ssize(all)}}, all);
}

}  // namespace carina
