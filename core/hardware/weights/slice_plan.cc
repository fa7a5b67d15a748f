#include "core/hardware/weights/slice_plan.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "core/hardware/weights/vectors.h"

namespace carina::weights {
namespace {

// Slices start only between cells. A cell is a cluster of zeros of any length, as padding makes them, or else short.
struct Cell {
  uint32_t begin, end;
  bool zeros;
};
constexpr uint32_t kCellSymbols = 64;

std::vector<Cell> CutIntoCells(ByteView symbols) {
  const auto size = static_cast<uint32_t>(symbols.size());
  std::vector<Cell> cells;
  cells.reserve(size / kCellSymbols + 1);
  uint32_t begin = 0;
  for (uint32_t at = 0; at < size;) {
    uint32_t end = at;
    while (end + 8 <= size && Load<uint64_t>(&symbols[end]) == 0) end += 8;
    if (end - at >= kLeastZeroCluster) {
      if (begin < at) cells.push_back({begin, at, false});
      cells.push_back({at, end, true});
      begin = at = end;
    } else {
      at = std::min(at + 8, size);
      if (at - begin == kCellSymbols || at == size) cells.push_back({std::exchange(begin, at), at, false});
    }
  }
  return cells;
}

// One value for each IndexCoding. The spare lanes are never feasible.
constexpr int kLanes = 16;
template <typename T>
using Lanes = std::array<T, kLanes>;
constexpr int32_t kNever = 1 << 24;

// The bits of a cell's indices in every coding at once, by one vector addition a symbol.
class CellPricer {
 public:
  // With `skip_zeros`, zeros are in runs and have no index.
  CellPricer(const Palette& palette, Alphabet alphabet, bool skip_zeros) {
    const IndexTable indices = IndicesOf(palette, alphabet);
    for (int number = 0; number < kLanes; ++number) {
      const IndexCoding coding{number};
      const int shift = coding.remainder_bits(palette);
      const int limit = number < IndexCoding::kCount ? std::min(kIndexLimit, (coding.max_quotient() + 1) << shift) : 0;
      least_bits_[number] = number < IndexCoding::kCount ? coding.least_bits(palette) : kUnreachable;
      for (int symbol = 0; symbol < 256; ++symbol) {
        const int extra = indices[symbol] < limit ? coding.extra_bits(indices[symbol] >> shift) : kUnreachable;
        extra_bits_[symbol][number / 8][number % 8] = static_cast<uint16_t>(skip_zeros && symbol == 0 ? 0 : extra);
      }
    }
  }

  // Of up to kCellSymbols symbols, which make `indices` indices.
  Lanes<int32_t> Price(ByteView symbols, int32_t indices) const {
    Half sums[2] = {};
    for (const uint8_t symbol : symbols) {
      sums[0] += extra_bits_[symbol][0];
      sums[1] += extra_bits_[symbol][1];
    }
    const auto extra = std::bit_cast<Lanes<uint16_t>>(sums);
    Lanes<int32_t> bits;
    for (int lane = 0; lane < kLanes; ++lane) {
      bits[lane] = extra[lane] >= kUnreachable ? kNever : extra[lane] + least_bits_[lane] * indices;
    }
    return bits;
  }

  // Of a cluster of zeros, each as an index.
  Lanes<int32_t> PriceZeros(int32_t count) const {
    const uint8_t zero = 0;
    Lanes<int32_t> bits = Price({&zero, 1}, 1);
    for (int32_t& lane : bits) lane = lane == kNever ? kNever : lane * count;
    return bits;
  }

 private:
  using Half = uint16_t __attribute__((vector_size(16)));
  // More than a cell's quotients add up to with five remainder bits, which reach every index. A cell of these fits.
  static constexpr int kUnreachable = 1000;
  static_assert(kCellSymbols * (kIndexLimit / 32 - 1) < kUnreachable && kCellSymbols * kUnreachable <= UINT16_MAX);

  Half extra_bits_[256][2];
  Lanes<int32_t> least_bits_;
};

// Counts the unary bits of zero runs, for each number of remainder bits, from cell to cell.
class RunPricer {
 public:
  struct Cost {
    int32_t indices;
    std::array<int32_t, 4> bits;
  };

  Cost Price(ByteView symbols, bool zeros) {
    const auto size = static_cast<int32_t>(symbols.size());
    if (zeros) return {0, {size, size / 2, size / 4, size / 8}};
    // Byte z is 1 where the run has just reached a multiple of 2^z.
    static constexpr uint32_t kSteps[] = {0, 0x1, 0x101, 0x1, 0x10101, 0x1, 0x101, 0x1, 0x1010101};
    uint32_t steps = 0;
    for (const uint8_t symbol : symbols) {
      run_ = ((run_ & 7) + 1) & -static_cast<uint32_t>(symbol == 0);
      steps += kSteps[run_];
    }
    Cost cost{size - static_cast<int32_t>(steps & 255), {}};
    for (int z = 0; z < 4; ++z) cost.bits[z] = static_cast<int32_t>((steps >> 8 * z) & 255) + cost.indices * (1 + z);
    return cost;
  }

 private:
  uint32_t run_ = 0;
};

// A slice's palette: moving between kinds sends one. A slice of only zeros needs no entries.
enum Kind : uint8_t { kDense, kRuns, kZeros, kKinds };

// The cheapest way to code the cells so far that ends in a slice of one kind.
struct PathEnd {
  int32_t bits = kNever;
  int32_t first_cell = 0;
  uint8_t coding = 0, run_remainder_bits = 0;
};
using PathEnds = std::array<PathEnd, kKinds>;

// The same for each coding of one kind and run remainder.
struct OpenSlices {
  Lanes<int32_t> bits, first_cell{};

  OpenSlices() { bits.fill(kNever); }

  // Extends each slice by a cell, or starts it anew if that is cheaper, and records the best in `end` if it beats that.
  void Extend(int32_t cell, int32_t restart_bits, const Lanes<int32_t>& index_bits, int32_t run_bits,
              uint8_t run_remainder_bits, PathEnd& end) {
    int32_t best = INT32_MAX;
    for (int lane = 0; lane < kLanes; ++lane) {
      const bool restart = restart_bits < bits[lane];
      first_cell[lane] = restart ? cell : first_cell[lane];
      bits[lane] = (restart ? restart_bits : bits[lane]) + index_bits[lane] + run_bits;
      best = std::min(best, bits[lane] * kLanes + lane);
    }
    if (best / kLanes < end.bits) {
      end = {best / kLanes, first_cell[best % kLanes], static_cast<uint8_t>(best % kLanes), run_remainder_bits};
    }
  }
};

class SliceSearch {
 public:
  SliceSearch(ByteView symbols, Alphabet alphabet) : symbols_(symbols), cells_(CutIntoCells(symbols)) {
    Histogram histogram = CountSymbols(symbols);
    // Runs cost a bit for every other weight, which a few zeros do not repay.
    const bool try_runs = histogram[0] * 16 >= std::ssize(symbols);

    // Clusters get slices of their own, so they should not sway the palette, which must be sent again after long ones.
    int64_t clusters = 0, headers = 1;
    for (const Cell& cell : cells_) {
      if (!cell.zeros) continue;
      histogram[0] -= cell.end - cell.begin - 1;
      ++clusters;
      headers += cell.end - cell.begin >= 2 * kCellSymbols ? 1 : 0;
    }
    palettes_[kDense] = ChoosePalette(histogram, alphabet, headers, clusters * 2048 > std::ssize(symbols)).palette;
    dense_pricer_.emplace(palettes_[kDense], alphabet, false);
    if (try_runs) {
      histogram[0] = 0;
      palettes_[kRuns] = ChoosePalette(histogram, alphabet, headers).palette;
      runs_pricer_.emplace(palettes_[kRuns], alphabet, true);
    }
  }

  SlicePlan Run() {
    ends_.reserve(cells_.size() + 1);
    ends_.emplace_back()[kZeros].bits = 0;
    for (int32_t cell = 0; cell < std::ssize(cells_); ++cell) ends_.push_back(Step(cell));
    return Backtrack();
  }

 private:
  struct Entry {
    int32_t bits;
    Kind from;
  };

  // The cheapest way to start a slice at a cell. Only a slice that sends its palette can start with a run.
  Entry Enter(size_t cell, Kind kind) const {
    const PathEnds& ends = ends_[cell];
    const bool may_keep_palette = kind == kDense || !cells_[cell].zeros;
    Entry best{INT32_MAX, kind};
    for (const Kind from : {kDense, kRuns, kZeros}) {
      const int32_t bits = ends[from].bits + (from == kind && may_keep_palette ? 0 : palettes_[kind].header_bits());
      if (bits < best.bits) best = {bits, from};
    }
    best.bits += kSliceOverheadBits + (kind == kDense ? 0 : 6);
    return best;
  }

  PathEnds Step(int32_t index) {
    const Cell& cell = cells_[index];
    const ByteView symbols = symbols_.subspan(cell.begin, cell.end - cell.begin);
    const auto size = static_cast<int32_t>(symbols.size());
    PathEnds after;
    dense_.Extend(index, Enter(index, kDense).bits,
                  cell.zeros ? dense_pricer_->PriceZeros(size) : dense_pricer_->Price(symbols, size), 0, 0,
                  after[kDense]);
    if (runs_pricer_) {
      const RunPricer::Cost cost = run_pricer_.Price(symbols, cell.zeros);
      Lanes<int32_t> index_bits = runs_pricer_->Price(cell.zeros ? ByteView{} : symbols, cost.indices);
      std::fill(index_bits.begin() + IndexCoding::kCount, index_bits.end(), kNever);
      const int32_t restart_bits = Enter(index, kRuns).bits;
      for (uint8_t z = 0; z < 4; ++z) runs_[z].Extend(index, restart_bits, index_bits, cost.bits[z], z, after[kRuns]);
    }
    if (cell.zeros) after[kZeros] = {Enter(index, kZeros).bits + 6 + size / 8, index};
    return after;
  }

  SlicePlan Backtrack() const {
    SlicePlan plan{{palettes_.begin(), palettes_.end()}, {}};
    const PathEnds& last = ends_.back();
    auto kind = static_cast<Kind>(std::ranges::min_element(last, {}, &PathEnd::bits) - last.begin());
    for (size_t cell = cells_.size(); cell > 0;) {
      const PathEnd& path = ends_[cell][kind];
      const size_t begin = cells_[path.first_cell].begin, end = cells_[cell - 1].end;
      if (kind == kDense) {
        plan.slices.push_back({end, kDense, {path.coding}, kNoZeroRuns});
      } else if (std::all_of(&symbols_[begin], symbols_.data() + end, [](uint8_t symbol) { return symbol == 0; })) {
        plan.slices.push_back({end, kZeros, kFixedWidth, 3});
      } else {
        plan.slices.push_back({end, kRuns, {path.coding}, path.run_remainder_bits});
      }
      cell = path.first_cell;
      kind = Enter(cell, kind).from;
    }
    std::ranges::reverse(plan.slices);
    return plan;
  }

  ByteView symbols_;
  std::vector<Cell> cells_;
  std::array<Palette, kKinds> palettes_;
  std::optional<CellPricer> dense_pricer_, runs_pricer_;
  RunPricer run_pricer_;
  OpenSlices dense_;
  std::array<OpenSlices, 4> runs_;
  std::vector<PathEnds> ends_;  // Before each cell, and after the last.
};

}  // namespace

SlicePlan PlanSlices(ByteView symbols, Alphabet alphabet) {
  return WithWidestVectors([&] { return SliceSearch(symbols, alphabet).Run(); });
}

}  // namespace carina::weights
