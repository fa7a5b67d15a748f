#pragma once

// An estimate of how well fetching weights hides behind other work.
//
// The external port is a second engine. While it has nothing else to do, it fetches later weights into whatever SRAM is
// free. A path's *credit* is the bytes of weights that have so arrived ahead of their layers.

#include "core/schedule/search/choices.h"

namespace carina {

class FetchModel {
 public:
  explicit FetchModel(const Machine& machine);

  // The work of one choice.
  struct Work {
    Effort effort;
    int64_t weight_bytes = 0;  // To be fetched for it.
    int64_t free_bytes = 0;    // Of SRAM beside its maps, for those weights and later ones.
    int64_t later_bytes = 0;   // Of all those later ones.
    int64_t max_slices = 1;
    double slice_cycles = 0;
  };
  struct Outcome {
    double cycles = 0, credit_bytes = 0;
    int64_t slices = 1;
  };
  Outcome Run(const Work& work, double credit_bytes) const;

  // The most that a byte of credit can be worth.
  double cycles_per_byte() const { return cycles_per_byte_; }

 private:
  int64_t SliceCount(const Work& work, double fetch_cycles) const;

  double ContentionCycles(const Effort& effort, double fetched_bytes) const;

  double cycles_per_byte_, port_cycles_per_byte_, dma_latency_, dma_command_cycles_;
};

}  // namespace carina
