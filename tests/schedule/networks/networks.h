#pragma once

// Generated networks, each of which strains another part of the scheduler.

#include <string>
#include <vector>

#include "core/base/bytes.h"
#include "core/options.h"

namespace carina::test {

// Inverted residual blocks with squeeze-and-excite gates. A gate needs its whole input, so no cascade crosses it.
Bytes GatedNetwork(int64_t resolution);

// An encoder and a decoder, with maps that skip from one to the other and so live long.
Bytes SkippingNetwork();

// Dense layers, whose time goes into fetching weights.
Bytes DenseNetwork();

// A recurrent cell, unrolled: every step has the same weights.
Bytes UnrolledCell(int steps);

// Two residual blocks on a batch.
Bytes BatchedNetwork(int64_t batch);

// Convolutions with an operator on the CPU between them, and a map that passes it by.
Bytes InterruptedNetwork();

struct NamedNetwork {
  std::string name;
  Bytes model;
};
// One of each of the above, and the example network.
std::vector<NamedNetwork> AllNetworks();

// For the accelerator in its default system.
CompileOptions DefaultOptions(const std::string& accelerator, const std::string& memory_mode);

}  // namespace carina::test
