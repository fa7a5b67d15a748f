#pragma once

namespace carina::weights {

#if defined(__x86_64__)
template <typename Work>
[[gnu::target("avx2,bmi2"), gnu::flatten]] auto WithAvx2(const Work& work) {
  return work();
}
#endif

// Runs `work`, and all that it calls in the same file, with the widest instructions that this processor has. AArch64
// always has its vectors. The work must be integer arithmetic, so that its result is the same everywhere.
template <typename Work>
auto WithWidestVectors(const Work& work) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return WithAvx2(work);
#endif
  return work();
}

}  // namespace carina::weights
