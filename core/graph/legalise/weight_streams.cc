#include "core/base/math.h"
#include "core/graph/legalise/rules.h"

namespace carina::legalise {
namespace {

// A stream has whole groups of outputs and blocks of inputs, and must be one slice of the weight format.
constexpr int64_t kOutputGroup = 8, kInputBlock = 32, kWeightsOfSlice = (1 << 15) - 1;
// A stream has about so many outputs, and one operation writes a run of so many inputs for all of them.
constexpr int64_t kOutputsOfStream = 64, kRun = 8;

// Both forms are priced in cycles of the output unit, which bounds them on every U55 and U65. The elementwise form
// passes each product through it. The other passes each weight through a table, and each row of the left operand twice.
constexpr int64_t kCyclesOfProduct = 1, kCyclesOfWeight = 2;
// The second form also takes some operations to frame a stream, and then one for each run of inputs.
constexpr int64_t kCyclesOfFraming = 600, kCyclesOfRun = 40;

}  // namespace

Result WriteWeightsIfItPays(Rewriter& graph, const MatMul& op, const TensorType& type) {
  const TensorType left = graph.type(op.left), right = graph.type(op.right);
  const bool suits_left =
      left.element == DataType::kInt8 || (left.element == DataType::kInt16 && op.left_zero_point == 0);
  if (op.writes_weights || graph.features().multiplies_feature_maps || graph.graph()[op.right].constant ||
      right.element != DataType::kInt8 || !suits_left) {
    return std::nullopt;
  }
  const int64_t rows = left.shape[1], columns = right.shape[1], length = left.depth();
  const int64_t inputs = RoundUp(length, kInputBlock);
  if (kOutputGroup * inputs > kWeightsOfSlice) return std::nullopt;
  const int64_t cycles = kCyclesOfWeight * RoundUp(columns, kOutputGroup) * inputs + rows * length +
                         CeilDiv(columns, kOutputsOfStream) * (kCyclesOfFraming + kCyclesOfRun * CeilDiv(length, kRun));
  if (cycles >= kCyclesOfProduct * rows * columns * length) return std::nullopt;
  MatMul written = op;
  written.writes_weights = true;
  return graph.Add(std::move(written), type);
}

}  // namespace carina::legalise
