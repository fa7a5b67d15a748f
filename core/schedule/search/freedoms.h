#pragma once

namespace carina {

// What a schedule may do. Users turn these off to get round a fault, or to find one.
struct Freedoms {
  bool cascades = true;      // Cut layers into stripes that take turns.
  bool prefetches = true;    // Bring constants into SRAM ahead of their use.
  bool fast_weights = true;  // U85: use the fast weight format.
  bool in_place = true;      // Write a result over an input that is no longer needed.
};

}  // namespace carina
