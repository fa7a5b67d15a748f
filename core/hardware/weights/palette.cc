#include "core/hardware/weights/palette.h"

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "core/base/math.h"

namespace carina::weights {
namespace {

// Outside a palette, zero is sent as negative zero. The code 0 is then never needed, and all indices move down by one.
constexpr int kNegativeZero = 1;

struct CountedCode {
  int64_t count;
  int code;
};

int DirectIndex(const Palette& palette, int code) {
  return std::max(code, kNegativeZero) - palette.direct_offset + palette.size;
}

// Prices the palette of the first `size` codes. Nothing if that pushes another code out of reach.
std::optional<PaletteChoice> PricePalette(std::span<const CountedCode> codes, int size) {
  const auto listed = codes.first(std::min<size_t>(size, codes.size())), direct = codes.subspan(listed.size());
  Palette palette{.size = size, .direct_offset = 31};
  for (const CountedCode& entry : direct) {
    palette.direct_offset = std::min(palette.direct_offset, std::max(entry.code, kNegativeZero));
  }

  std::array<int64_t, kIndexLimit> at_least{};  // How many weights have this index or a higher one.
  int last = 0;
  for (const CountedCode& entry : listed) {
    last = static_cast<int>(&entry - listed.data());
    palette.entries[last] = static_cast<uint16_t>(entry.code);
    palette.entry_bits = std::max(palette.entry_bits, BitLength(entry.code));
    at_least[last] = entry.count;
  }
  for (const CountedCode& entry : direct) {
    const int index = DirectIndex(palette, entry.code);
    if (index >= kIndexLimit) return std::nullopt;
    at_least[index] = entry.count;
    last = std::max(last, index);
  }
  for (int index = last; index > 0; --index) at_least[index - 1] += at_least[index];
  if (size == 0) palette.entry_bits = std::max(2, BitLength(last));

  PaletteChoice best{palette, {}, INT64_MAX};
  for (int number = 0; number < IndexCoding::kCount; ++number) {
    const IndexCoding coding{number};
    const int shift = coding.remainder_bits(palette);
    if (last >> shift > coding.max_quotient()) continue;
    int64_t bits = at_least[0] * coding.least_bits(palette);
    for (int quotient = 1; quotient <= coding.extra_bits(last >> shift); ++quotient)
      bits += at_least[quotient << shift];
    if (bits < best.index_bits) best = {palette, coding, bits};
  }
  return best;
}

}  // namespace

int Palette::fixed_bits() const { return size > 0 ? BitLength(size - 1) : entry_bits; }

IndexTable IndicesOf(const Palette& palette, Alphabet alphabet) {
  IndexTable indices;
  for (int symbol = 0; symbol < 256; ++symbol) {
    const int index = DirectIndex(palette, alphabet.CodeOf(symbol));
    indices[symbol] = static_cast<uint16_t>(index < palette.size ? kIndexLimit : std::min(index, kIndexLimit));
  }
  // Backwards, so that the unused entry of a palette with one value yields to it.
  for (int index = palette.size - 1; index >= 0; --index) {
    const int code = palette.entries[index];
    indices[(code % 2 == 0 ? code / 2 : -(code / 2)) & 255] = static_cast<uint16_t>(index);
  }
  return indices;
}

PaletteChoice ChoosePalette(const Histogram& histogram, Alphabet alphabet, int64_t headers, bool zero_first) {
  std::vector<CountedCode> codes;
  codes.reserve(256);
  for (int symbol = 0; symbol < 256; ++symbol) {
    if (histogram[symbol] > 0) codes.push_back({histogram[symbol], alphabet.CodeOf(symbol)});
  }
  const int most = std::min(32, static_cast<int>(codes.size()));
  const int pinned = zero_first && histogram[0] > 0 ? 1 : 0;
  std::partial_sort(codes.begin() + pinned, codes.begin() + most, codes.end(), [](const auto& a, const auto& b) {
    return a.count != b.count ? a.count > b.count : a.code < b.code;
  });

  const auto cost = [&](const PaletteChoice& choice) {
    return choice.index_bits + headers * choice.palette.header_bits();
  };
  PaletteChoice best = *PricePalette(codes, 0);
  for (const int size : {2, 3, 4, 8, 16, 32}) {
    const auto choice = PricePalette(codes, std::max(2, std::min(size, most)));
    if (choice && cost(*choice) < cost(best)) best = *choice;
    if (size >= most) break;
  }
  return best;
}

}  // namespace carina::weights
