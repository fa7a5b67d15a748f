#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

namespace carina::test {

// Of a whole process, from its start to its exit.
struct Cost {
  double seconds = HUGE_VAL;
  int64_t peak_bytes = 0;
  bool failed = false;
};

// Runs a command once more, and keeps the best time and the highest peak. Linux counts the caller's own peak into a
// child's, so the caller must have stayed small.
void Measure(std::vector<std::string> command, Cost& cost);

}  // namespace carina::test
