// An 8-bit MUL, ADD or SUB with a constant for each channel -> a 1x1 depthwise layer, at which the output unit is
// quicker. Converters leave these pairs for a batch normalisation that follows an activation.
//
// A product is that layer as it stands. For a sum each channel needs a weight, a bias and a scale that give all its 256
// results, and the weight only serves to make the bias finer.

#include <cmath>
#include <map>

#include "core/graph/output_unit/rules.h"
#include "core/graph/output_unit/scale_fit.h"

namespace carina::output_unit {
namespace {

// scale(weight * v + bias), with v the data less its zero point.
struct Line {
  int64_t weight, bias;
  Scale scale;
};

class ChannelSum {
 public:
  ChannelSum(const Elementwise& op, bool data_is_first, DataType type)
      : requant_(op.requant),
        data_(data_is_first ? op.a : op.b.value()),
        constant_(data_is_first ? op.b.value() : op.a),
        data_sign_(op.kind == Kind::kSub && !data_is_first ? -1 : 1),
        constant_sign_(op.kind == Kind::kSub && data_is_first ? -1 : 1),
        lowest_(MinOf(type) - data_.zero_point),
        levels_{ClampOf(requant_, type).min - requant_.zero_point, ClampOf(requant_, type).max - requant_.zero_point} {
    for (int64_t i = 0; i <= UINT8_MAX; ++i) scaled_data_.push_back(data_sign_ * Scaled(lowest_ + i, data_));
  }

  std::optional<Line> LineFor(int64_t stored_constant) const {
    constexpr int64_t kLeastWeight = 128;
    constexpr double kLargestBias = 0x1p24;
    const int64_t addend = constant_sign_ * Scaled(stored_constant - constant_.zero_point, constant_);
    const double in_steps_of_data = static_cast<double>(addend) / GainOf(data_.scale);
    if (!(std::abs(in_steps_of_data) * UINT8_MAX < kLargestBias) || requant_.scale(0).multiplier == 0) return {};
    std::vector<int64_t> wanted;
    for (const int64_t term : scaled_data_)
      wanted.push_back(ApplyScale(term + addend, requant_.scale(0), requant_.rounding));
    for (int64_t weight = UINT8_MAX; weight >= kLeastWeight; --weight) {
      const double gain = GainOf(data_.scale) * GainOf(requant_.scale(0)) / static_cast<double>(weight);
      const int64_t bias = std::llround(in_steps_of_data * static_cast<double>(weight));
      ScaleFit fit(gain, ScaleFit::ShiftFor(gain), Rounding::kNatural, levels_);
      bool fits = true;
      for (int64_t i = 0; fits && i <= UINT8_MAX; ++i)
        fits = fit.Demand(data_sign_ * weight * (lowest_ + i) + bias, wanted[i]);
      if (fits) return Line{data_sign_ * weight, bias, fit.scale()};
    }
    return {};
  }

 private:
  static int64_t Scaled(int64_t value, const Operand& operand) {
    return ApplyScale(value, operand.scale, Rounding::kDouble, operand.headroom_bits);
  }

  const Requant& requant_;
  Operand data_, constant_;
  int64_t data_sign_, constant_sign_, lowest_;
  Bounds levels_;
  std::vector<int64_t> scaled_data_;
};

// Sets the layer's weights and scales, unless some channel has no line.
bool FitSum(Rewriter& graph, const ChannelSum& sum, const Tensor& constants, Conv& layer) {
  std::map<int64_t, std::optional<Line>> lines;  // By constant.
  std::vector<int64_t> weights;
  layer.requant.scales.clear();
  layer.requant.rounding = Rounding::kNatural;
  for (const int64_t constant : constants.Values()) {
    if (!lines.contains(constant)) lines[constant] = sum.LineFor(constant);
    const std::optional<Line>& line = lines[constant];
    if (!line) return false;
    layer.weight_zero_point = line->weight < 0 ? UINT8_MAX : 0;
    weights.push_back(line->weight + layer.weight_zero_point);
    layer.requant.bias.push_back(line->bias);
    layer.requant.scales.push_back(line->scale);
  }
  layer.weights = graph.Constant({DataType::kUint8, {layer.groups, 1, 1, 1}}, weights);
  return true;
}

}  // namespace

Result ConstantsAsWeights(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  if (!HasUnevenRates(graph) || op.kind > Kind::kMul || SizeOf(type.element) != 1 || op.requant.table ||
      op.requant.per_channel() || op.requant.rounding > Rounding::kNatural)
    return {};
  const bool data_is_first = !graph.constant(op.a.value);
  const Operand &data = data_is_first ? op.a : op.b.value(), &other = data_is_first ? op.b.value() : op.a;
  const std::optional<Tensor> constants = graph.constant(other.value);
  const int64_t depth = type.depth();
  if (!constants || constants->type().elements() != depth || constants->type().depth() != depth || depth == 1 ||
      SizeOf(constants->type().element) != 1 || graph.type(data.value) != type)
    return {};
  const double before = ElementCycles(graph, op.kind == Kind::kMul ? OutputWork::kMul : OutputWork::kAdd);
  // The layer's records come from flash for each block, unless they are given room in SRAM, so it must win clearly.
  constexpr double kLeastReturn = 4;
  if ((before - LayerElementCycles(graph, type)) * static_cast<double>(type.elements()) <
      kLeastReturn * kChannelCycles * static_cast<double>(depth))
    return {};

  Conv layer{.input_zero_point = data.zero_point, .groups = depth, .requant = op.requant};
  if (op.kind == Kind::kMul) {
    if (data.scale != Scale{} || other.scale != Scale{}) return {};
    layer.weights = graph.Reshaped(other.value, {depth, 1, 1, 1});
    layer.weight_zero_point = other.zero_point;
  } else if (!FitSum(graph, ChannelSum(op, data_is_first, type.element), *constants, layer)) {
    return {};
  }
  layer.input = graph.Reshaped(data.value, MapOf(type));
  return graph.Reshaped(graph.Add(std::move(layer), {type.element, MapOf(type)}), type.shape);
}

}  // namespace carina::output_unit
