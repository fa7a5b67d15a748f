#include "core/schedule/result/table_bytes.h"

namespace carina {
namespace {

// Both functions come from one odd curve: the sigmoid less a half. The hardware offsets and scales it.
std::vector<int32_t> CentredSigmoid(Table::Kind kind) {
  constexpr int32_t kHalf = 32768;
  const std::vector<int32_t>& sigmoid = SigmoidTable();
  std::vector<int32_t> points(513);
  for (size_t j = 0; j < sigmoid.size(); ++j) {
    points[256 + j] = sigmoid[j] - kHalf;
    points[256 - j] = kHalf - sigmoid[j];
  }
  // TFLite's sigmoid never falls below 1. The lowest point would land on a tie that rounds to 0.
  if (kind == Table::Kind::kSigmoid) points[1] = points[2];
  points[0] = points[1];
  points[512] = points[511];
  return points;
}

}  // namespace

Bytes EncodeTable(const npu::Stage& stage) {
  const Table& table = stage.requant.table.value();
  std::vector<int64_t> values;
  if (table.kind == Table::Kind::kDirect) {
    values.assign(table.entries.begin(), table.entries.end());
  } else {
    const std::vector<int32_t> points = table.entries.empty() ? CentredSigmoid(table.kind) : table.entries;
    for (size_t i = 0; i + 1 < points.size(); ++i) values.insert(values.end(), {points[i], points[i + 1] - points[i]});
  }
  const DataType type = table.kind == Table::Kind::kDirect ? stage.result : DataType::kInt16;
  const Tensor packed = Tensor::FromValues({type, {std::ssize(values)}}, values);
  return {packed.bytes().begin(), packed.bytes().end()};
}

}  // namespace carina
