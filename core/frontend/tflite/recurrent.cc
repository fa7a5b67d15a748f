// The operators with state.

#include <algorithm>
#include <array>

#include "core/base/math.h"
#include "core/frontend/common/fixed_point.h"
#include "core/frontend/common/gates.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

using tflite::ElementType;

// The constant contents of a layer's int8 [rows, depth] weights, or of its int32 [rows] bias.
Tensor ParametersOf(const Node& node, int input, ElementType type, const Shape& shape) {
  const std::optional<Tensor> data = node.builder().constant(node.Value(input, {type}));
  node.Expect(node.In(input).shape == shape, "input {} has the shape {}, but needs {}", input,
              ShapeText(node.In(input).shape), ShapeText(shape));
  if (!data) throw Unsupported("it computes its weights at run time").Remedy("make the weights constant");
  return *data;
}

// Unrolls an LSTM over time. All gates share each operation, side by side: those with a sigmoid, then the cell gate.
class LstmImporter {
 public:
  explicit LstmImporter(Node& node) : node_(node), b_(node.builder()) {
    for (const int extra : {9, 10, 11, 16, 17, 20, 21, 22, 23}) {
      if (node.Has(extra)) {
        throw Unsupported("it has peepholes, a projection or layer normalisation").Remedy("use a plain LSTM");
      }
    }
    node.Value(0, {ElementType::kInt8});
    if (node.op().intermediates.size() != 5 || node.options().Flag("diagonal_recurrent_tensors")) {
      throw Unsupported("it is not the standard LSTM with 8-bit weights and a 16-bit cell");
    }
    gates_ = {kForgetGate, kOutputGate};
    if (node.Has(kInputWeights)) gates_.push_back(kInputGate);
    // Some NPUs scale a wide sum with one operation for each run of equal shifts, so equal ones go side by side.
    std::ranges::stable_sort(gates_, {}, [this](int gate) {
      const int shift = StateShiftOf(gate);
      return std::pair{shift == StateShiftOf(kCellGate), shift};
    });
    gates_.push_back(kCellGate);
    units_ = b_.shape(node.Ranked(kInputWeights + 1, 2))[0];
    const std::optional<int> cell_exponent = ExactLog2(node.In(kCell).scale());
    if (!cell_exponent || *cell_exponent < -15 || *cell_exponent > -9) {
      throw Unsupported("the scale of its cell is no power of two from 2^-15 to 2^-9");
    }
    cell_exponent_ = *cell_exponent;
    if (node.may_approximate()) node.Approximate("its gates are interpolated in a table, as in TFLite Micro");
  }

  void Run() {
    const Shape shape = b_.shape(node_.Ranked(0, 3));
    const int time_axis = node_.options().Flag("time_major") ? 0 : 1;
    const int64_t steps = shape[time_axis], batch = shape[1 - time_axis], columns = units_ * std::ssize(gates_);
    LimitPieces(steps, "time steps");
    const Quantized x = node_.QuantizedIn(0);
    Layer from_input = JoinGates(kInputWeights, shape[2], x.scale);
    for (const int gate : gates_) {
      if (!node_.Has(kBiases + gate)) throw Unsupported("a gate has no bias");
      for (const int64_t bias : ParametersOf(node_, kBiases + gate, ElementType::kInt32, {units_}).Values()) {
        from_input.requant.bias.push_back(bias);
      }
    }
    const ValueId arguments =
        b_.Reshaped(Dense(b_, {x.value, from_input.weights, x.zero_point}, from_input.requant, DataType::kInt16),
                    {shape[0], shape[1], columns});

    const Layer from_state = JoinGates(kStateWeights, units_, node_.In(kState).scale());
    // TFLite saturates only the sum of the two parts, and TFLite Micro each of them too.
    const DataType part_type = from_state.fits_int16 || node_.may_approximate() ? DataType::kInt16 : DataType::kInt32;
    const ValueId all_steps = Converted(b_, arguments, part_type);
    ValueId state = b_.Reshaped(node_.ReadVariable(kState, ElementType::kInt8, batch * units_), {batch, units_});
    ValueId cell = b_.Reshaped(node_.ReadVariable(kCell, ElementType::kInt16, batch * units_), {batch, units_});
    std::vector<ValueId> outputs;
    for (int64_t step = 0; step < steps; ++step) {
      const ValueId input_part = b_.Reshaped(b_.SlicedAlong(all_steps, time_axis, step, 1), {batch, columns});
      const ValueId state_part =
          Dense(b_, {state, from_state.weights, node_.In(kState).zero_point()}, from_state.requant, part_type);
      state = Step(Gates(input_part, state_part), cell);
      outputs.push_back(b_.Reshaped(state, time_axis == 0 ? Shape{1, batch, units_} : Shape{batch, 1, units_}));
    }
    node_.WriteVariable(kState, state);
    node_.WriteVariable(kCell, cell);
    node_.Set(b_.Concatenated(outputs, time_axis));
  }

 private:
  static constexpr int kInputWeights = 1, kStateWeights = 5, kBiases = 12, kState = 18, kCell = 19;

  static constexpr int kInputGate = 0, kForgetGate = 1, kCellGate = 2, kOutputGate = 3;  // The file's order.

  Scale ArgumentScale(int weights, float input_scale) const {
    return ScaleOf(node_.QuantizedIn(weights).scale * input_scale * 4096);
  }

  int StateShiftOf(int gate) const { return ArgumentScale(kStateWeights + gate, node_.In(kState).scale()).shift; }

  struct Layer {
    ValueId weights;
    Requant requant;
    bool fits_int16 = true;  // Without a bias, whatever the input.
  };

  // The gates' arguments have 3 integer bits.
  Layer JoinGates(int first_input, int64_t depth, float input_scale) {
    Layer layer{.requant = {.scales = {}}};
    Bytes weights;
    for (const int gate : gates_) {
      const Tensor part = ParametersOf(node_, first_input + gate, ElementType::kInt8, {units_, depth});
      Append(weights, part.bytes());
      const Scale scale = ArgumentScale(first_input + gate, input_scale);
      layer.requant.scales.insert(layer.requant.scales.end(), units_, scale);
      for (int64_t unit = 0; unit < units_; ++unit) {
        int64_t total = 0;
        for (int64_t i = 0; i < depth; ++i) total += std::abs(part[unit * depth + i]);
        const int64_t largest = INT8_MAX + 1 + std::abs(node_.In(kState).zero_point());
        layer.fits_int16 = layer.fits_int16 && ApplyScale(total * largest, scale, Rounding::kDouble) <= INT16_MAX;
      }
    }
    layer.weights = b_.Constant(Tensor({DataType::kInt8, {units_ * std::ssize(gates_), depth}}, std::move(weights)));
    return layer;
  }

  GateValues Gates(ValueId input_part, ValueId state_part) {
    const int64_t sigmoid_columns = units_ * (std::ssize(gates_) - 1);
    if (!node_.may_approximate()) {
      return NegatedGates(b_, (Expr(input_part) + state_part).As(DataType::kInt16).Emit(b_), sigmoid_columns, 3);
    }
    const auto through = [&](Table::Kind curve, int64_t begin, int64_t count) {
      const Expr from_input = b_.SlicedAlong(input_part, 1, begin, count);
      return (from_input + b_.SlicedAlong(state_part, 1, begin, count))
          .Scaled({3, 0})
          .Through({curve, DataType::kInt16, {}})
          .Emit(b_);
    };
    const ValueId sigmoid = through(Table::Kind::kSigmoid, 0, sigmoid_columns);
    return {through(Table::Kind::kTanh, sigmoid_columns, units_), sigmoid};
  }

  ValueId TanhOfCell(ValueId cell) {
    if (!node_.may_approximate()) return NegatedGates(b_, cell, 0, 15 + cell_exponent_).tanh;
    const int bits = 12 + cell_exponent_;
    const Scale scale{3 * Pow2(std::max(bits, 0)), std::max(-bits, 0)};
    return Copy(cell).Scaled(scale).Through({Table::Kind::kTanh, DataType::kInt16, {}}).Emit(b_);
  }

  // Updates the cell and gives the new state.
  ValueId Step(const GateValues& gates, ValueId& cell) {
    const auto gate = [&](int which) {
      return Expr(b_.SlicedAlong(gates.sigmoid.value(), 1, (std::ranges::find(gates_, which) - gates_.begin()) * units_,
                                 units_));
    };
    const Expr forget = gate(kForgetGate), output = gate(kOutputGate);
    // Exact gates are negated, which cancels in the product of two. The roundings treat both signs alike.
    const bool are_negated = !node_.may_approximate();
    const Expr input = node_.Has(kInputWeights) ? gate(kInputGate) : (are_negated ? -INT16_MAX : INT16_MAX) - forget;
    const Expr kept = (forget * cell).Scaled(RoundingShiftScale(15));
    const Expr added = (input * gates.tanh).Scaled(RoundingShiftScale(30 + cell_exponent_));
    Expr sum = are_negated ? added - kept : kept + added;
    const float clip = node_.options().Float("cell_clip") / node_.In(kCell).scale();
    if (const auto bound = static_cast<int64_t>(clip > 0 ? std::min(clip, 32767.0F) : 0); bound > 0) {
      sum = std::move(sum).Clamped(-bound, bound);
    }
    cell = sum.Emit(b_);
    const tflite::Tensor& hidden = node_.subgraph().tensors[node_.op().intermediates[4]];
    if (!(hidden.scale() > 0)) throw Unsupported("its hidden state has no scale");
    node_.Expect(Saturate(hidden.zero_point(), DataType::kInt8) == hidden.zero_point(), "its zero point exceeds int8");
    return (output * TanhOfCell(cell))
        .Scaled(ScaleOf(0x1p-30F / hidden.scale()))
        .Offset(hidden.zero_point())
        .As(DataType::kInt8)
        .Emit(b_);
  }

  Node& node_;
  GraphBuilder& b_;
  std::vector<int> gates_;  // In the order of their columns.
  int64_t units_;
  int cell_exponent_;
};

void ImportLstm(Node& node) { LstmImporter(node).Run(); }

// Each filter remembers its last results, and a unit sums those of `rank` filters with weights over time.
void ImportSvdf(Node& node) {
  GraphBuilder& b = node.builder();
  node.Value(0, {ElementType::kInt8});
  const Quantized x = node.QuantizedIn(0), over_time = node.QuantizedIn(2), y = node.QuantizedOutLike(x);
  const Shape input = b.shape(node.Ranked(0, 2)), memory_shape = b.shape(node.Ranked(2, 2));
  const int64_t batch = input[0], filters = memory_shape[0], memory = memory_shape[1],
                rank = node.options().Int("rank");
  node.Expect(rank >= 1 && filters % rank == 0, "its rank {} does not divide its {} filters", rank, filters);
  const int64_t units = filters / rank;
  const ValueId weights = b.Constant(ParametersOf(node, 1, ElementType::kInt8, {filters, input[1]}));
  const ValueId before =
      b.Reshaped(node.ReadVariable(4, node.In(2).type, batch * filters * memory), {batch, filters, memory});
  const tflite::Tensor& state = node.In(4);
  const DataType type = over_time.type;
  if (!state.is_quantized()) throw Unsupported("its state has no scale");

  Requant requant = Scaling(ScaleOf(x.scale * node.QuantizedIn(1).scale / state.scale()));
  if (state.zero_point() != 0) {
    if (type != DataType::kInt8) throw Unsupported("its int16 state has a zero point");
    // The kernel saturates first, and lets the zero point wrap.
    requant.table = TableOf(type, type, [&](int64_t v) { return static_cast<int8_t>(v + state.zero_point()); });
  }
  std::vector<ValueId> pieces;
  if (memory > 1) pieces.push_back(b.SlicedAlong(before, 2, 1, memory - 1));
  pieces.push_back(b.Reshaped(Dense(b, {x.value, weights, x.zero_point}, requant, type), {batch, filters, 1}));
  const ValueId after = b.Concatenated(pieces, 2);
  node.WriteVariable(4, after);

  const Expr products = (Expr(after).Less(state.zero_point()) * over_time.value).As(DataType::kInt32);
  const ValueId by_unit = b.Reshaped(products.Emit(b), {batch, units, rank * memory});
  const Expr sums = b.Reshaped(b.Reduced(Reduce::Kind::kSum, by_unit, 2, 0, DataType::kInt32), {batch, units});
  const Expr biased = node.Has(3) ? sums + b.Constant(ParametersOf(node, 3, ElementType::kInt32, {units})) : sums;
  node.Set(Copy(biased).Scaled(ScaleOf(state.scale() * over_time.scale / y.scale)).Offset(y.zero_point).As(y.type));
}

}  // namespace

std::span<const TfliteImporter> RecurrentImporters() {
  static constexpr TfliteImporter kImporters[] = {
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", ImportLstm,
       "int8, without peepholes, projection or layer normalisation; `--allow-inexact` makes its gates tables, and far "
       "faster"},
      {"SVDF", ImportSvdf, "int8, with an int8 or int16 state"},
  };
  return kImporters;
}

}  // namespace carina
