#pragma once

#include <optional>
#include <vector>

#include "core/graph/passes/rewriter.h"

namespace carina::legalise {

__extension__ using Int128 = __int128;

// Constants that broadcast against a LongNumber.
struct LongConstant {
  Shape shape;
  std::vector<Int128> values;
};

// A tensor of integers of any size, as int32 tensors of digits. Each method adds operations to the graph.
class LongNumber {
 public:
  // As many additions as a digit has room for.
  static constexpr int64_t kMaxTerms = 2048;
  static constexpr int kDigitBits = 14;

  // It starts as 0.
  explicit LongNumber(Rewriter& graph) : graph_(&graph) {}

  // Adds an int32 tensor times 2^shift.
  void Add(ValueId term, int shift = 0);
  void Add(const LongConstant& term);
  // Adds `factor` times an int32 tensor whose magnitudes are at most 2^kDigitBits.
  void AddProduct(ValueId small, const LongConstant& factor, size_t first_digit = 0);
  LongNumber Times(const LongConstant& factor);
  // -1 where it is negative, else 0.
  ValueId Sign();
  // The int32 that is left without the lowest digits, rounded down. It must fit, unless `saturates`: then a magnitude
  // above 2^29 only keeps its sign and stays that large.
  ValueId WithoutDigits(size_t count, bool saturates);

 private:
  void AddToDigit(size_t digit, ValueId value);
  // Brings each digit but the last into 0 .. 2^kDigitBits - 1. The last keeps the sign.
  void Carry();

  Rewriter* graph_;
  std::vector<std::optional<ValueId>> digits_;  // The lowest first. One that is missing is 0.
  bool is_carried_ = false;
};

}  // namespace carina::legalise
