#pragma once

// Models that are quick to compile and heavy to serve.

#include <cstdint>
#include <string>

namespace carina::test {

// Its file and its artifact have a little more than `bytes`. Each seed gives other contents.
std::string LargeModel(int64_t bytes, uint32_t seed = 1);

// All its operators stay on the CPU, so its report lists each several times.
std::string LongModel(int operators);

// Blocks of two convolutions and a shortcut, all on the NPU.
std::string ResidualModel(int operators);

}  // namespace carina::test
