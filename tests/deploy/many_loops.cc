// Runs many short loops on two threads. It never ends if the caller can miss the end of a helper's step.

#include <atomic>

#include "core/base/executor.h"

int main() {
  constexpr int kLoops = 100'000;
  carina::Executor executor(2);
  std::atomic<int> steps = 0;
  for (int loop = 0; loop < kLoops; ++loop) {
    executor.ForEach(2, [&](size_t index) {
      // The lengths vary, so that the helper ends at every moment of the caller's going to sleep.
      std::atomic<int> spins = index == 0 ? 3000 : loop % 6000;
      while (spins-- > 0) {
      }
      ++steps;
    });
  }
  return steps == 2 * kLoops ? 0 : 1;
}
