#pragma once

#include <optional>

#include "core/graph/ir/builder.h"

namespace carina {

// Minus the 16-bit sigmoid and tanh of TFLite's LSTM, to the bit and with 15 fraction bits, on an int16 [rows,
// columns]. The first `sigmoid_columns` get the sigmoid and have 3 integer bits. The others, at least one, get tanh and
// have `tanh_integer_bits`: 0 to 6, or beside a sigmoid 3. The negatives take one operation fewer, and a cell only
// multiplies by them.
struct GateValues {
  ValueId tanh;
  std::optional<ValueId> sigmoid;
};
GateValues NegatedGates(GraphBuilder& builder, ValueId input, int64_t sigmoid_columns, int tanh_integer_bits);

}  // namespace carina
