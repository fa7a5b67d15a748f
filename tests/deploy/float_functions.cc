// Prints a digest of each float function of the C library that goes into a table or a folded constant, over a million
// arguments of all sizes. Every build must print the same.

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>

namespace {

void PrintDigest(const char* name, float (*function)(float)) {
  constexpr uint32_t kStride = 4099;  // A prime, so that all low bits occur.
  uint32_t digest = 0;
  for (uint32_t bits = 0; bits < UINT32_MAX - kStride; bits += kStride) {
    const float result = function(std::bit_cast<float>(bits));
    digest = digest * 16777619 + (std::isnan(result) ? 1 : std::bit_cast<uint32_t>(result));
  }
  std::printf("%s %08x\n", name, digest);
}

}  // namespace

int main() {
  PrintDigest("cos", [](float v) { return std::cos(v); });
  PrintDigest("erfc", [](float v) { return std::erfc(v); });
  PrintDigest("exp", [](float v) { return std::exp(v); });
  PrintDigest("expm1", [](float v) { return std::expm1(v); });
  PrintDigest("fma", [](float v) { return std::fma(v, 1.2345678F * v, -1.1F * v * v); });
  PrintDigest("fma with an addend of another size", [](float v) { return std::fma(v, 0.0123F, -3.3F); });
  PrintDigest("log", [](float v) { return std::log(v); });
  PrintDigest("nearbyint", [](float v) { return std::nearbyint(v); });
  PrintDigest("pow", [](float v) { return std::pow(v, 0.37F); });
  PrintDigest("round", [](float v) { return std::round(v); });
  PrintDigest("sin", [](float v) { return std::sin(v); });
  PrintDigest("tanh", [](float v) { return std::tanh(v); });
}
