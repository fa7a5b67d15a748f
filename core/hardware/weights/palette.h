#pragma once

// How the standard format turns a weight into an index, and an index into bits.

#include <array>
#include <cstdint>

#include "core/hardware/weights/symbols.h"

namespace carina::weights {

inline constexpr int kIndexLimit = 512;

// Indices below `size` name an entry. The others count codes up from `direct_offset`.
struct Palette {
  int size = 0;  // 0, or 2 to 32.
  int entry_bits = 2;
  int direct_offset = 0;
  std::array<uint16_t, 32> entries{};

  int header_bits() const { return 13 + size * entry_bits; }
  // Of an index in the fixed-width coding.
  int fixed_bits() const;
  bool operator==(const Palette&) const = default;
};

// By symbol; kIndexLimit for one that the palette cannot reach.
using IndexTable = std::array<uint16_t, 256>;
IndexTable IndicesOf(const Palette& palette, Alphabet alphabet);

// Golomb-Rice with 0 to 5 remainder bits, the same six with the quotient truncated at 2, then fixed width.
struct IndexCoding {
  static constexpr int kCount = 13;
  int number = 0;

  constexpr bool fixed() const { return number == 12; }
  constexpr bool truncated() const { return number >= 6 && !fixed(); }
  constexpr int max_quotient() const { return fixed() ? 0 : (truncated() ? 2 : 31); }
  int remainder_bits(const Palette& palette) const { return fixed() ? palette.fixed_bits() : number % 6; }
  // Of the index 0.
  int least_bits(const Palette& palette) const { return remainder_bits(palette) + (fixed() ? 0 : 1); }
  // What a quotient adds to least_bits().
  constexpr int extra_bits(int quotient) const { return truncated() && quotient > 1 ? 1 : quotient; }
};
inline constexpr IndexCoding kFixedWidth{12};

struct PaletteChoice {
  Palette palette;
  IndexCoding coding;  // The best single one.
  int64_t index_bits = 0;
};

// A palette that reaches every counted symbol in few bits, given that its header is sent `headers` times. With
// `zero_first`, zero gets the index 0 if it is counted at all.
PaletteChoice ChoosePalette(const Histogram& histogram, Alphabet alphabet, int64_t headers = 1,
                            bool zero_first = false);

}  // namespace carina::weights
