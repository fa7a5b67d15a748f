#pragma once

// The *front* of a model is those of its schedules that no other beats in both SRAM and cycles. A budget, `Size` and
// `Performance` each pick one point of it.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace carina {

struct Offer {
  int64_t sram_bytes = 0, cycles = 0;
};

// By rising SRAM and falling cycles. Each point takes one offer of each subgraph.
class Front {
 public:
  // With `shares_sram` the subgraphs take turns in the same bytes. Otherwise each has a part of its own, and the parts
  // lie in order, each at a multiple of `alignment`.
  Front(std::span<const std::vector<Offer>> subgraphs, bool shares_sram, int64_t alignment);

  const std::vector<Offer>& points() const { return points_; }
  // By subgraph, the index of the offer that a point takes.
  std::vector<size_t> OffersOf(size_t point) const;

  // Each gives the index of a point that fits the budget, or of the smallest if none does.
  size_t Fastest(int64_t budget_bytes) const;
  size_t Frugal(std::optional<int64_t> budget_bytes) const;  // The least SizeScore.
  size_t Balanced() const;                                   // The least PerformanceScore.

 private:
  // How a point of the first subgraphs came from one of all but the last of them.
  struct Step {
    size_t previous, offer;
  };
  std::vector<Offer> points_;
  std::vector<std::vector<Step>> steps_;  // By subgraph, and then by point.
};

// `Size`: each 1% of SRAM that is saved may cost up to 4% of the cycles.
double SizeScore(int64_t sram_bytes, int64_t cycles);
// `Performance`: beyond the first 64 KiB, each doubling of the SRAM must save about 4% of the cycles.
double PerformanceScore(int64_t sram_bytes, int64_t cycles);

}  // namespace carina
