#include <algorithm>

#include "core/base/math.h"
#include "core/hardware/weights/bit_buffer.h"
#include "core/hardware/weights/streams.h"

namespace carina::weights {

Bytes EncodeFastStream(ByteView symbols, Alphabet alphabet, bool raw) {
  const Histogram histogram = CountSymbols(symbols);
  std::vector<int> used;
  int least = 0, most = 0;
  for (int symbol = 0; symbol < 256; ++symbol) {
    if (histogram[symbol] == 0) continue;
    used.push_back(symbol);
    least = std::min(least, alphabet.WeightOf(symbol));
    most = std::max(most, alphabet.WeightOf(symbol));
  }
  const int entry_bits = raw ? 8 : FastEntryBits(std::ssize(used));
  const int64_t size_bytes = kFastHeaderBytes + RoundUp(CeilDiv(std::ssize(symbols) * entry_bits, 8), 32);
  Bytes stream(size_bytes + kBitSlackBytes);
  constexpr size_t kOffsetByte = 13, kTableByte = 14;

  if (entry_bits == 8) {
    const auto offset = static_cast<uint8_t>(std::clamp(0, -128 - least, 127 - most));
    stream[0] = 1;
    stream[kOffsetByte] = offset;
    std::ranges::transform(symbols, &stream[kFastHeaderBytes],
                           [offset](uint8_t symbol) { return static_cast<uint8_t>(symbol + offset); });
  } else {
    stream[0] = entry_bits == 2 ? 2 : 0;
    std::array<uint8_t, 256> entries{};
    BitWriter table(&stream[kTableByte]);
    for (size_t entry = 0; entry < used.size(); ++entry) {
      entries[used[entry]] = static_cast<uint8_t>(entry);
      table.Put(alphabet.CodeOf(used[entry]), 9);
    }
    BitWriter body(&stream[kFastHeaderBytes]);
    for (const uint8_t symbol : symbols) body.Put(entries[symbol], entry_bits);
  }
  stream.resize(size_bytes);
  return stream;
}

}  // namespace carina::weights
