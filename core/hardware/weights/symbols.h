#pragma once

// The weights of one filter take at most 256 values, so the encoders work on one byte for each.

#include <array>
#include <cstdint>
#include <cstdlib>

#include "core/base/bytes.h"

namespace carina::weights {

// A symbol is a weight modulo 256, which makes zero the symbol 0. The largest weight tells the signs apart.
struct Alphabet {
  int max_weight = 127;  // 0 to 255.

  constexpr int WeightOf(int symbol) const { return symbol <= max_weight ? symbol : symbol - 256; }

  // The 9-bit sign and magnitude by which streams name a weight.
  constexpr int CodeOf(int symbol) const {
    const int weight = WeightOf(symbol);
    return weight < 0 ? 1 - 2 * weight : 2 * weight;
  }
};

// By symbol.
using Histogram = std::array<int64_t, 256>;

inline Histogram CountSymbols(ByteView symbols) {
  // Four tables, so that a run of one symbol does not wait on one counter.
  std::array<std::array<uint32_t, 256>, 4> counts{};
  size_t i = 0;
  for (; i + 4 <= symbols.size(); i += 4) {
    for (size_t lane = 0; lane < 4; ++lane) ++counts[lane][symbols[i + lane]];
  }
  for (; i < symbols.size(); ++i) ++counts[0][symbols[i]];
  Histogram total;
  for (size_t s = 0; s < 256; ++s) total[s] = int64_t{counts[0][s]} + counts[1][s] + counts[2][s] + counts[3][s];
  return total;
}

}  // namespace carina::weights
