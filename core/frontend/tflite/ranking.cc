// TOPK_V2 and ONE_HOT, which turn scores into classes and classes into masks.

#include <numeric>

#include "core/base/math.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

using Kind = Elementwise::Kind;
using tflite::ElementType;

// Each element gets a key that no other has: its value, then its distance from the end, so that of equal values the
// first comes first. Each round takes the greatest key and sets it to 0.
void ImportTopK(Node& node) {
  GraphBuilder& b = node.builder();
  const ValueId input = node.Value(0, {ElementType::kInt8, ElementType::kUint8, ElementType::kInt16});
  const TensorType type = b.type(input);
  const int64_t count = node.Ints(1, "k", 1)[0];
  node.Expect(type.rank() >= 1 && count >= 1 && count <= type.depth(), "it cannot take the {} greatest of the shape {}",
              count, ShapeText(type.shape));
  LimitPieces(count, "results in a row");
  const int axis = type.rank() - 1, index_bits = std::max(BitLength(type.depth() - 1), 1);
  const int64_t key_bits = 8 * SizeOf(type.element) + index_bits, positions = Pow2(index_bits);
  if (key_bits > 31) throw Unsupported("its rows are too long to rank in 32 bits").Remedy("split its rows");
  const DataType key_type = key_bits < 16 ? DataType::kInt16 : DataType::kInt32;

  LimitListed(type.depth());
  std::vector<int64_t> tags(type.depth());
  for (int64_t i = 0; i < type.depth(); ++i) tags[i] = positions - 1 - i - MinOf(type.element) * positions;
  const Expr scaled = Copy(input).Scaled({positions, 0}).As(key_type);
  ValueId keys = (scaled + b.Constant({key_type, {type.depth()}}, tags)).Emit(b);
  std::vector<ValueId> greatest;
  for (int64_t k = 0; k < count; ++k) {
    if (k > 0) keys = (keys * Min(greatest.back() - Expr(keys), 1)).Emit(b);
    greatest.push_back(b.Reduced(Reduce::Kind::kMax, keys, axis, 0, key_type));
  }
  const Expr best = b.Concatenated(greatest, axis), level = (best - positions / 2).Shifted(index_bits);
  node.Set(Copy(level).Offset(MinOf(type.element)).As(type.element));
  const ValueId indices = (level * positions - best + (positions - 1)).Emit(b);
  node.Set(Converted(b, indices, node.OutType(1).element), 1);
}

void ImportOneHot(Node& node) {
  GraphBuilder& b = node.builder();
  const ValueId indices = node.Narrowed(0);
  const int64_t depth = node.Ints(1, "depth", 1)[0];
  const ValueId on = node.UpTo32Bits(2), off = node.Value(3, {node.In(2).type});
  node.Expect(node.In(2).elements() == 1 && node.In(3).elements() == 1, "its two values are no scalars");
  node.Expect(depth >= 1, "its depth is {}", depth);
  Shape shape = node.In(0).shape;
  const int axis = node.Axis(node.options().Int("axis"), node.In(0).rank() + 1);
  shape.insert(shape.begin() + axis, 1);
  Shape along(shape.size() - axis, 1);
  along[0] = depth;
  LimitListed(depth);
  std::vector<int64_t> classes(depth);
  std::iota(classes.begin(), classes.end(), 0);
  const ValueId column = b.Reshaped(Converted(b, indices, DataType::kInt32), shape);
  const ValueId is_on = b.Binary(Kind::kEqual, column, b.Constant({DataType::kInt32, along}, classes), DataType::kInt8);
  const ValueId if_on = b.Reshaped(on, {});
  node.Set(Selected(b, is_on, if_on, b.Reshaped(off, {})));
}

}  // namespace

std::span<const TfliteImporter> RankingImporters() {
  static constexpr TfliteImporter kImporters[] = {
      {"TOPK_V2", ImportTopK, "8 and 16 bits; a constant k, and a few passes over the data for each result"},
      {"ONE_HOT", ImportOneHot, "bool, and 8, 16 and 32 bits; any axis"},
  };
  return kImporters;
}

}  // namespace carina
