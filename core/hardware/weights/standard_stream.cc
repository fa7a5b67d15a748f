// Writes planned slices. A slice interleaves five fields in chunks, so each field is first packed on its own, in a loop
// without branches, and the chunks are then cut from those.

#include <algorithm>
#include <bit>
#include <functional>
#include <memory>
#include <optional>

#include "core/base/math.h"
#include "core/hardware/weights/bit_buffer.h"
#include "core/hardware/weights/slice_plan.h"
#include "core/hardware/weights/streams.h"
#include "core/hardware/weights/vectors.h"

namespace carina::weights {
namespace {

constexpr size_t kMaxSliceIndices = 32767;
constexpr unsigned kPaddingItem = 7, kNoRunsItem = 6, kFixedWidthField = 7;

constexpr auto kOnes = [] {
  std::array<uint8_t, 1 << 12> ones{};
  for (unsigned value = 0; value < ones.size(); ++value) ones[value] = static_cast<uint8_t>(std::popcount(value));
  return ones;
}();

// What one symbol adds to one field: at most 16 bits.
struct Fragment {
  uint32_t value, bits;
};

struct FragmentTable {
  std::array<Fragment, 256> by_symbol{};
  int max_bits = 0;

  void Set(int symbol, int value, int bits) {
    by_symbol[symbol] = {static_cast<uint32_t>(value), static_cast<uint32_t>(bits)};
    max_bits = std::max(max_bits, bits);
  }
};

// A quotient goes in steps of up to 2. WUNARY0 says that a step is not 0, and WUNARY1 that such a step is 2.
struct IndexFragments {
  FragmentTable unary0, unary1, remainder;

  IndexFragments(const IndexTable& indices, IndexCoding coding, int shift) {
    for (int symbol = 0; symbol < 256; ++symbol) {
      const int quotient = indices[symbol] >> shift;
      if (quotient > coding.max_quotient()) continue;
      const int twos = quotient / 2, moves = twos + quotient % 2;
      unary0.Set(symbol, (1 << moves) - 1, coding.truncated() ? 1 : twos + 1);
      unary1.Set(symbol, (1 << twos) - 1, moves);
      remainder.Set(symbol, indices[symbol] & ((1 << shift) - 1), shift);
    }
  }
};

// Joins the fragments of kBatch symbols for each write.
template <size_t kBatch>
void PackInBatches(ByteView symbols, const FragmentTable& table, uint8_t* to) {
  BitWriter field(to);
  size_t i = 0;
  for (; i + kBatch <= symbols.size(); i += kBatch) {
    uint64_t value = 0;
    unsigned bits = 0;
    for (size_t k = kBatch; k-- > 0;) {
      const Fragment& fragment = table.by_symbol[symbols[i + k]];
      value = value << fragment.bits | fragment.value;
      bits += fragment.bits;
    }
    field.Put(value, bits);
  }
  for (; i < symbols.size(); ++i) field.Put(table.by_symbol[symbols[i]].value, table.by_symbol[symbols[i]].bits);
  field.ZeroAhead();
}

void PackField(ByteView symbols, const FragmentTable& table, uint8_t* to) {
  WithWidestVectors([&] {
    if (table.max_bits <= 5) return PackInBatches<11>(symbols, table, to);
    table.max_bits <= 9 ? PackInBatches<6>(symbols, table, to) : PackInBatches<3>(symbols, table, to);
  });
}

class StreamWriter {
 public:
  StreamWriter(size_t max_symbols, Alphabet alphabet)
      : alphabet_(alphabet),
        field_bytes_(2 * max_symbols + 2 * kBitSlackBytes),
        fields_(std::make_unique_for_overwrite<uint8_t[]>(kFields * field_bytes_)),
        runs_(std::make_unique_for_overwrite<uint32_t[]>(max_symbols + 2)) {}

  void Write(ByteView symbols, const SlicePlan& plan) {
    std::vector<std::unique_ptr<IndexFragments>> fragments(plan.palettes.size() * IndexCoding::kCount);
    size_t begin = 0;
    for (const PlannedSlice& slice : plan.slices) {
      const Palette& palette = plan.palettes[slice.palette];
      auto& cached = fragments[slice.palette * IndexCoding::kCount + slice.coding.number];
      if (!cached) {
        cached = std::make_unique<IndexFragments>(IndicesOf(palette, alphabet_), slice.coding,
                                                  slice.coding.remainder_bits(palette));
      }
      // A few zeros at the start of the next slice join this one's last run: a run in front would need a new palette.
      size_t end = slice.end;
      if (slice.run_remainder_bits != kNoZeroRuns && &slice != &plan.slices.back()) {
        const size_t limit = std::min(std::next(&slice)->end, end + kLeastZeroCluster);
        const uint8_t* zeros_end = std::find_if(&symbols[end], symbols.data() + limit, std::identity());
        if (zeros_end < symbols.data() + limit) end = zeros_end - symbols.data();
      }
      while (begin < end) begin += WriteSlice(symbols.subspan(begin, end - begin), slice, palette, *cached);
    }
  }

  Bytes Finish() && {
    Emit(16, [](BitWriter& out) {
      out.Put(kPaddingItem, 3);
      const auto bits = static_cast<unsigned>(-out.size_bits() % 8);
      out.Put((1U << bits) - 1, bits);
    });
    stream_.resize(size_bits_ / 8);
    stream_.resize(RoundUp(std::ssize(stream_), 16), 0xFF);
    stream_.shrink_to_fit();
    return std::move(stream_);
  }

 private:
  enum FieldName { kUnary0, kUnary1, kRemainders, kRunUnary, kRunRemainders, kNonZeros, kFields };
  uint8_t* field(FieldName name) { return &fields_[name * field_bytes_]; }

  // Lets `write` append up to `max_bytes`.
  template <typename Function>
  void Emit(size_t max_bytes, const Function& write) {
    const size_t whole_bytes = size_bits_ / 8;
    if (stream_.size() < whole_bytes + max_bytes + kBitSlackBytes) {
      stream_.resize(whole_bytes + max_bytes + kBitSlackBytes);
    }
    BitWriter out(&stream_[whole_bytes]);
    out.Put(stream_[whole_bytes], size_bits_ % 8);
    write(out);
    size_bits_ = whole_bytes * 8 + out.size_bits();
  }

  // Writes as many of the symbols as one slice holds, and returns their number.
  size_t WriteSlice(ByteView symbols, const PlannedSlice& slice, const Palette& palette,
                    const IndexFragments& fragments) {
    const bool has_runs = slice.run_remainder_bits != kNoZeroRuns;
    const bool new_palette = palette_ != palette || had_runs_ != has_runs || (has_runs && symbols[0] == 0);
    palette_ = palette;
    had_runs_ = has_runs;

    ByteView indexed = symbols.first(std::min(symbols.size(), kMaxSliceIndices));
    size_t taken = indexed.size(), run_count = 0;
    if (has_runs) {
      taken = SplitIntoRuns(symbols, indexed);
      run_count = indexed.size() + (new_palette ? 1 : 0);
      PackRuns({&runs_[new_palette ? 0 : 1], run_count}, slice.run_remainder_bits);
    }
    if (!slice.coding.fixed()) {
      PackField(indexed, fragments.unary0, field(kUnary0));
      PackField(indexed, fragments.unary1, field(kUnary1));
    }
    PackField(indexed, fragments.remainder, field(kRemainders));

    // An index has up to 37 bits and its run 4 more, and a zero in a run at most 1.
    Emit(64 + indexed.size() * 6 + taken / 8, [&](BitWriter& out) {
      out.Put(has_runs ? slice.run_remainder_bits : kNoRunsItem, 3);
      out.Put(indexed.size() - 1, 15);
      out.Put(slice.coding.fixed() ? kFixedWidthField : slice.coding.remainder_bits(palette), 3);
      out.Put(slice.coding.truncated() ? 1 : 0, 1);
      out.Put(new_palette ? 1 : 0, 1);
      if (new_palette) WritePalette(palette, out);
      out = WithWidestVectors([&] {
        return WriteChunks(slice, slice.coding.remainder_bits(palette), std::ssize(indexed),
                           static_cast<int64_t>(run_count), out);
      });
    });
    return taken;
  }

  // Sets `indexed` to the non-zero symbols and runs_ to the runs around them. Returns the number of symbols covered.
  size_t SplitIntoRuns(ByteView symbols, ByteView& indexed) {
    uint8_t* const non_zeros = field(kNonZeros);
    uint32_t* const runs = runs_.get();
    size_t count = 0, at = 0;
    uint32_t run = 0;
    for (; at < symbols.size() && count < kMaxSliceIndices; ++at) {
      const uint32_t zero = symbols[at] == 0 ? 1 : 0;
      non_zeros[count] = symbols[at];
      runs[count] = run;
      count += 1 - zero;
      run = (run + 1) & -zero;
    }
    for (; at < symbols.size() && symbols[at] == 0; ++at) ++run;
    if (count == 0) {  // A slice needs an index.
      runs[count++] = 0;
      --run;
    }
    runs[count] = run;
    indexed = {non_zeros, count};
    return at;
  }

  void PackRuns(std::span<const uint32_t> runs, int shift) {
    BitWriter unary(field(kRunUnary)), remainders(field(kRunRemainders));
    for (const uint32_t run : runs) {
      uint32_t quotient = run >> shift;
      for (; quotient >= 32; quotient -= 32) unary.Put(UINT32_MAX, 32);
      unary.Put((uint64_t{1} << quotient) - 1, quotient + 1);
      remainders.Put(run & ((1U << shift) - 1), shift);
    }
    unary.ZeroAhead();
  }

  static void WritePalette(const Palette& palette, BitWriter& out) {
    out.Put(palette.direct_offset, 5);
    out.Put(std::max(palette.size - 1, 0), 5);
    out.Put(palette.entry_bits - 2, 3);
    for (int index = 0; index < palette.size; ++index) out.Put(palette.entries[index], palette.entry_bits);
  }

  // The remainders of the symbols whose quotients end in one chunk travel in the next. The writer goes by value, which
  // keeps it in registers.
  BitWriter WriteChunks(const PlannedSlice& slice, int index_shift, int64_t index_count, int64_t run_count,
                        BitWriter out) {
    BitQueue unary0(field(kUnary0)), unary1(field(kUnary1)), remainders(field(kRemainders));
    BitQueue run_unary(field(kRunUnary)), run_remainders(field(kRunRemainders));
    const bool fixed = slice.coding.fixed(), truncated = slice.coding.truncated();
    const int run_shift = slice.run_remainder_bits;
    const int index_steps = fixed && index_shift > 5 ? 8 : 12, run_steps = run_shift == 3 ? 8 : 12;
    int64_t indices = 0, runs = 0, indices_due = 0, runs_due = 0;
    for (bool more = true; more;) {
      const bool has_indices = indices < index_count && (run_count == 0 || indices - runs < 8);
      const bool has_runs = runs < run_count && indices >= runs;
      int64_t indices_ended = has_indices ? index_steps : 0, runs_ended = 0;
      uint64_t moves = 0;
      if (has_indices && !fixed) {
        moves = unary0.Take(12);
        out.Put(moves, 12);
      }
      if (has_runs) {
        const uint64_t steps = run_unary.Take(run_steps);
        out.Put(steps, run_steps);
        runs_ended = std::min<int64_t>(run_steps - kOnes[steps], run_count - runs);
      }
      const uint64_t twos = unary1.Take(kOnes[moves]);
      out.Put(twos, kOnes[moves]);
      indices_ended = std::min(indices_ended - (truncated ? 0 : kOnes[twos]), index_count - indices);

      const auto due_bits = static_cast<unsigned>(indices_due * index_shift);  // Up to 72.
      out.Put(remainders.Take(due_bits / 2), due_bits / 2);
      out.Put(remainders.Take(due_bits - due_bits / 2), due_bits - due_bits / 2);
      if (runs_due > 0) {
        const auto bits = static_cast<unsigned>(runs_due * run_shift);
        out.Put(run_remainders.Take(bits), bits);
      }
      indices += indices_due = indices_ended;
      runs += runs_due = runs_ended;
      more = has_indices || has_runs;
    }
    return out;
  }

  Alphabet alphabet_;
  size_t field_bytes_;
  std::unique_ptr<uint8_t[]> fields_;
  std::unique_ptr<uint32_t[]> runs_;
  Bytes stream_;
  size_t size_bits_ = 0;
  std::optional<Palette> palette_;
  bool had_runs_ = false;
};

}  // namespace

Bytes EncodeStandardStream(ByteView symbols, Alphabet alphabet) {
  if (symbols.empty()) return {};
  // Parts of equal size, so that none is too short to repay a palette.
  const int64_t parts = CeilDiv(std::ssize(symbols), kMaxPlanSymbols);
  const auto part_size = static_cast<size_t>(RoundUp(CeilDiv(std::ssize(symbols), parts), 64));
  StreamWriter writer(part_size, alphabet);
  for (size_t at = 0; at < symbols.size(); at += part_size) {
    const ByteView part = symbols.subspan(at, std::min(part_size, symbols.size() - at));
    writer.Write(part, PlanSlices(part, alphabet));
  }
  return std::move(writer).Finish();
}

}  // namespace carina::weights
