#include "core/check/sim/weight_stream.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/base/error.h"

namespace carina::sim {
namespace {

class BitReader {
 public:
  explicit BitReader(ByteView bytes) : bytes_(bytes) {}

  // Up to 32 bits.
  uint32_t Read(unsigned bits) {
    const size_t byte = position_ / 8;
    uint64_t word = 0;
    if (byte + 8 <= bytes_.size()) [[likely]] {
      word = Load<uint64_t>(&bytes_[byte]);
    } else {
      if (bits > remaining()) throw InputError("the weight stream ends inside a slice");
      std::memcpy(&word, bytes_.data() + byte, bytes_.size() - byte);
    }
    word >>= position_ % 8;
    position_ += bits;
    return static_cast<uint32_t>(word & ((uint64_t{1} << bits) - 1));
  }

  size_t remaining() const { return bytes_.size() * 8 - position_; }

 private:
  ByteView bytes_;
  size_t position_ = 0;
};

int16_t WeightOfCode(uint32_t code) {
  const auto magnitude = static_cast<int16_t>(code >> 1);
  return (code & 1) != 0 ? static_cast<int16_t>(-magnitude) : magnitude;
}

// The indices or the runs of a slice. Quotients arrive step by step, and remainders a chunk later.
struct SymbolList {
  std::vector<uint32_t> values;
  size_t count = 0, ended = 0, completed = 0;
  uint32_t quotient = 0;
  unsigned remainder_bits = 0;

  void Start(size_t symbols, unsigned bits) {
    values.resize(symbols + 1);
    count = symbols;
    ended = completed = quotient = 0;
    remainder_bits = bits;
  }

  void Step(uint32_t amount, bool ends) {
    if (ended == count) {
      if (amount != 0) throw InputError("a weight slice's filler is not zero");
      return;
    }
    quotient += amount;
    values[ended] = quotient;
    ended += ends ? 1 : 0;
    quotient = ends ? 0 : quotient;
  }

  void ReadRemainders(BitReader& reader, size_t up_to) {
    for (; completed < up_to; ++completed) {
      values[completed] = values[completed] << remainder_bits | reader.Read(remainder_bits);
    }
  }
};

class StandardDecoder {
 public:
  StandardDecoder(ByteView stream, size_t max_count) : reader_(stream), max_count_(max_count) {}

  std::vector<int16_t> Run() && {
    bool padded = true;
    while (reader_.remaining() > 0) {
      const uint32_t item = reader_.Read(3);
      if (item == 7) {
        const auto bits = static_cast<unsigned>(reader_.remaining() % 8);
        if (reader_.Read(bits) != (1U << bits) - 1) throw InputError("a weight stream's padding is not all ones");
        has_palette_ = false;
      } else if (item == 4 || item == 5) {
        throw InputError("a weight slice has the reserved ZDIV {}", item);
      } else {
        ReadSlice(item);
      }
      padded = item == 7;
    }
    if (!padded) throw InputError("the weight stream does not end in padding");
    return std::move(weights_);
  }

 private:
  void ReadSlice(uint32_t zdiv) {
    const size_t count = reader_.Read(15) + 1;
    const uint32_t wdiv = reader_.Read(3);
    const bool truncated = reader_.Read(1) != 0, new_palette = reader_.Read(1) != 0;
    const bool fixed = wdiv == 7, has_runs = zdiv != 6;
    if (wdiv == 6 || (fixed && truncated)) throw InputError("a weight slice has a reserved index coding");
    if (new_palette) {
      ReadPalette();
    } else if (!has_palette_ || has_runs != had_runs_) {
      throw InputError("a weight slice lacks the palette that it must bring");
    }
    had_runs_ = has_runs;

    const unsigned fixed_bits = palette_size_ > 0 ? std::bit_width(palette_size_ - 1) : palette_bits_;
    indices_.Start(count, fixed ? fixed_bits : wdiv);
    runs_.Start(has_runs ? count + (new_palette ? 1 : 0) : 0, zdiv);
    ReadChunks(fixed, truncated);

    const uint32_t* run = runs_.values.data();
    if (has_runs && new_palette) AppendZeros(*run++);
    const uint32_t index_limit = fixed ? index_limit_ : std::min(index_limit_, 32U << wdiv);
    for (size_t i = 0; i < count; ++i) {
      const uint32_t index = indices_.values[i];
      if (index >= index_limit) throw InputError("a weight slice has the index {}, which is out of range", index);
      weights_.push_back(by_index_[index]);
      if (has_runs) AppendZeros(*run++);
    }
    AppendZeros(0);
  }

  void ReadPalette() {
    const uint32_t direct_offset = reader_.Read(5), size_field = reader_.Read(5);
    palette_size_ = size_field == 0 ? 0 : size_field + 1;
    palette_bits_ = reader_.Read(3) + 2;
    index_limit_ = std::min(512U, 512 + palette_size_ - direct_offset);
    for (uint32_t index = 0; index < index_limit_; ++index) {
      by_index_[index] =
          WeightOfCode(index < palette_size_ ? reader_.Read(palette_bits_) : index - palette_size_ + direct_offset);
    }
    has_palette_ = true;
  }

  void ReadChunks(bool fixed, bool truncated) {
    const unsigned index_steps = fixed && indices_.remainder_bits > 5 ? 8 : 12;
    const unsigned run_steps = runs_.remainder_bits == 3 ? 8 : 12;
    for (bool more = true; more;) {
      const size_t indices = indices_.ended, runs = runs_.ended;
      const bool has_indices = indices < indices_.count && (runs_.count == 0 || indices < runs + 8);
      const bool has_runs = runs < runs_.count && indices >= runs;
      uint32_t unary0 = has_indices && !fixed ? reader_.Read(12) : 0;
      if (has_runs) {
        uint32_t unary = reader_.Read(run_steps);
        for (unsigned step = 0; step < run_steps; ++step, unary >>= 1) runs_.Step(unary & 1, (unary & 1) == 0);
      }
      if (has_indices) {
        uint32_t unary1 = reader_.Read(std::popcount(unary0));
        for (unsigned step = 0; step < index_steps; ++step, unary0 >>= 1) {
          const uint32_t moves = unary0 & 1, amount = moves + (moves & unary1);
          unary1 >>= moves;
          indices_.Step(amount, truncated || amount < 2);
        }
      }
      indices_.ReadRemainders(reader_, indices);
      runs_.ReadRemainders(reader_, runs);
      more = has_indices || has_runs;
    }
  }

  void AppendZeros(size_t count) {
    if (weights_.size() + count > max_count_) {
      throw InputError("the weight stream holds more than the {} weights that are needed", max_count_);
    }
    if (count > 0) weights_.resize(weights_.size() + count);
  }

  BitReader reader_;
  size_t max_count_;
  std::vector<int16_t> weights_;
  SymbolList indices_, runs_;
  std::array<int16_t, 512> by_index_{};
  uint32_t palette_size_ = 0, palette_bits_ = 0, index_limit_ = 0;
  bool has_palette_ = false, had_runs_ = false;
};

}  // namespace

std::vector<int16_t> DecodeStandardStream(ByteView stream, size_t max_count) {
  return StandardDecoder(stream, max_count).Run();
}

FastStream DecodeFastStream(ByteView stream) {
  if (stream.size() < 32 || stream.size() % 32 != 0) {
    throw InputError("a fast weight stream has {} bytes, which is no multiple of 32", stream.size());
  }
  BitReader reader(stream);
  const bool raw = reader.Read(1) != 0, small = reader.Read(1) != 0;
  uint32_t reserved = 0;
  for (int part = 0; part < 6; ++part) reserved |= reader.Read(17);
  const auto offset = static_cast<int8_t>(reader.Read(8));
  if (reserved != 0 || (raw ? small : offset != 0)) throw InputError("a fast weight stream has a malformed header");

  std::array<int16_t, 256> by_entry{};
  for (int entry = 0; entry < 16; ++entry) by_entry[entry] = WeightOfCode(reader.Read(9));
  for (int entry = 0; raw && entry < 256; ++entry) {
    by_entry[entry] = static_cast<int16_t>(static_cast<int8_t>(entry) - offset);
  }
  FastStream result{{}, raw ? 8 : (small ? 2 : 4)};
  result.weights.resize(reader.remaining() / result.entry_bits);
  for (int16_t& weight : result.weights) weight = by_entry[reader.Read(result.entry_bits)];
  return result;
}

}  // namespace carina::sim
