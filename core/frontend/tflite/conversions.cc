// QUANTIZE and CAST. A QUANTIZE of floats that are a function of one integer tensor becomes a table of that tensor.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/math.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/common/quantization.h"
#include "core/frontend/tflite/float_kernels.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

using tflite::ElementType;

// Works out what a QUANTIZE gives for every value of the integer tensor that its floats come from.
class FloatIsland {
 public:
  explicit FloatIsland(Node& quantize) : quantize_(quantize), b_(quantize.builder()), origin_{quantize.index()} {}

  // The quantised form of an operator's input.
  ValueId Quantize(const Node& reader, int input) {
    const std::optional<Node> producer = Visit(reader, input);
    // Quantising commutes with moving.
    if (producer && producer->op().type == "RESHAPE" && producer->In(0).elements() == reader.In(input).elements()) {
      return b_.Reshaped(Quantize(*producer, 0), reader.In(input).shape);
    }
    if (producer && producer->op().type == "CONCATENATION") return QuantizeConcatenation(*producer);
    if (producer && producer->op().type == "CAST" && producer->In(0).type == ElementType::kInt32) {
      return QuantizeWholeNumbers(producer->Value(0));
    }
    source_.reset();
    const Tensor floats = Tabulate(reader, input);
    const std::optional<Tensor> results = RunFloatKernel(quantize_.subgraph().tensors, quantize_.op(), {&floats, 1});
    if (!source_ || !results || b_.type(*source_).elements() != reader.In(input).elements()) Refuse();
    b_.set_origin(origin_);
    return b_.Reshaped(Lookup(*results), reader.In(input).shape);
  }

 private:
  static constexpr int kMaxVisits = 256;

  // Within the model it only serves the operator before it, which has the remedy.
  [[noreturn]] void Refuse() const {
    if (!quantize_.IsModelInput(0)) throw Unsupported("it takes floating point from another CPU operator");
    throw Unsupported("its input is floating point")
        .Remedy(fmt::format("supply integers, as with inference_input_type = {}", NameOf(quantize_.Out().type)));
  }

  std::optional<Node> Visit(const Node& reader, int input) {
    std::optional<Node> producer = reader.Producer(input);
    if (++visits_ > kMaxVisits) Refuse();
    if (producer && std::ranges::count(origin_, producer->index()) == 0) origin_.push_back(producer->index());
    return producer;
  }

  ValueId QuantizeConcatenation(const Node& concatenation) {
    if (concatenation.options().Int("fused_activation_function") != tflite::kNoActivation) Refuse();
    const int axis = ConcatenationAxis(concatenation);
    std::vector<ValueId> pieces;
    for (int k = 0; k < concatenation.input_count(); ++k) pieces.push_back(Quantize(concatenation, k));
    return b_.Concatenated(pieces, axis);
  }

  // Results rise with the numbers, so 256 of them make a table if the first and the last saturate.
  ValueId QuantizeWholeNumbers(ValueId numbers) {
    const Quantized y = quantize_.QuantizedOut();
    const auto quantized = [&](int64_t number) {
      return RoundToInt(static_cast<float>(number) / y.scale) + y.zero_point;
    };
    const int64_t first = RoundToInt(std::floor(static_cast<float>(MinOf(y.type) - y.zero_point) * y.scale));
    if (SizeOf(y.type) != 1 || quantized(first) > MinOf(y.type) || quantized(first + 255) < MaxOf(y.type)) Refuse();
    b_.set_origin(origin_);
    const Table table =
        TableOf(DataType::kInt8, y.type, [&](int64_t index) { return quantized(first + index - INT8_MIN); });
    return Copy(numbers).Offset(INT8_MIN - first).Through(table).As(y.type).Emit(b_);
  }

  // The input for each value of the source from the lowest up, or its one value if it is constant.
  Tensor Tabulate(const Node& reader, int input) {
    if (const std::optional<Tensor> constant = reader.Constant(input); constant && constant->type().elements() == 1) {
      return constant->As({constant->type().element, {1}});
    }
    if (reader.In(input).type != ElementType::kFloat32) {
      const ValueId value = reader.Value(input);
      const DataType type = b_.element(value);
      if (SizeOf(type) > 2 || source_.value_or(value) != value) Refuse();
      source_ = value;
      std::vector<int64_t> all(MaxOf(type) - MinOf(type) + 1);
      std::iota(all.begin(), all.end(), MinOf(type));
      return Tensor::FromValues({type, {std::ssize(all)}}, all);
    }
    const std::optional<Node> producer = Visit(reader, input);
    if (!producer || producer->input_count() > 2) Refuse();
    std::vector<Tensor> operands;
    for (int k = 0; k < producer->input_count(); ++k) operands.push_back(Tabulate(*producer, k));
    const std::optional<Tensor> result = RunFloatKernel(producer->subgraph().tensors, producer->op(), operands);
    if (!result) Refuse();
    return *result;
  }

  ValueId Lookup(const Tensor& results) {
    const DataType from = b_.element(source_.value()), to = results.type().element;
    if (SizeOf(from) == 1) {
      // A direct table gives 8 or 32 bits.
      const DataType entries = SizeOf(to) == 1 ? to : DataType::kInt32;
      const ValueId found = b_.Rescaled(
          *source_, 0, entries, {.table = TableOf(from, to, [&](int64_t v) { return results[v - MinOf(from)]; })});
      return entries == to ? found : b_.Rescaled(found, 0, to);
    }
    Table table{Table::Kind::kInterpolated, from, {}};
    for (int64_t i = 0; i < 512; ++i) table.entries.push_back(static_cast<int32_t>(results[128 * i]));
    table.entries.push_back(
        static_cast<int32_t>(Saturate(results[65535] + (results[65535] - results[65408]) / 127, from)));
    int64_t error = 0;
    for (int64_t v = INT16_MIN; v <= INT16_MAX; ++v) {
      error = std::max(error, std::abs(ApplyTable(v, table, from) - results[v - INT16_MIN]));
    }
    if (error > 1 || SizeOf(to) > 2 || !SlopesFit(table)) {
      throw Unsupported("its input is a floating-point function of int16 data that no 16-bit table holds")
          .Remedy("give the function an int8 input");
    }
    if (error == 1) quantize_.Approximate("a 16-bit table only interpolates its floating-point input");
    const ValueId found = b_.Rescaled(*source_, 0, from, {.table = std::move(table)});
    return from == to ? found : b_.Rescaled(found, 0, to);
  }

  Node& quantize_;
  GraphBuilder& b_;
  Origin origin_;
  std::optional<ValueId> source_;
  int visits_ = 0;
};

void ImportQuantize(Node& node) {
  if (IsFloatData(node.In(0).type)) return node.Set(FloatIsland(node).Quantize(node, 0));
  const ValueId input =
      node.Value(0, {ElementType::kInt8, ElementType::kUint8, ElementType::kInt16, ElementType::kInt32});
  const tflite::Tensor &from = node.In(0), &to = node.Out();
  if (from.quantization.scales.size() != 1 || to.quantization.scales.size() != 1 || BitsOf(to.type) > 32 ||
      Saturate(from.zero_point(), DataType::kInt16) != from.zero_point() ||
      Saturate(to.zero_point(), DataType::kInt16) != to.zero_point()) {
    throw Unsupported("its input or its result lacks a single scale and a 16-bit zero point");
  }
  node.Set(node.builder().Rescaled(input, from.zero_point(), node.OutType().element,
                                   node.Requantization(ScaleOf(double{from.scale()} / to.scale()))));
}

void ImportCast(Node& node) {
  const ValueId input = node.Value(0);
  if (node.Out().type == ElementType::kBool) {
    return node.Set(Expr(Elementwise::Kind::kNotEqual, input, 0).As(DataType::kInt8));
  }
  node.Set(Converted(node.builder(), input, node.OutType().element));
}

}  // namespace

std::span<const TfliteImporter> ConversionImporters() {
  static constexpr TfliteImporter kImporters[] = {
      {"QUANTIZE", ImportQuantize,
       "between integer types; from float32 if that is an elementwise function of one 8-bit tensor, which becomes a "
       "table"},
      {"CAST", ImportCast, "between bool and integer types"},
  };
  return kImporters;
}

}  // namespace carina
