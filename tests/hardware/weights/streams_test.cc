#include "core/hardware/weights/streams.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "core/check/sim/weight_stream.h"
#include "tests/support/files.h"

namespace carina::weights {
namespace {

using Weights = std::vector<int16_t>;

Alphabet AlphabetFor(const Weights& weights) { return {std::max<int>(0, std::ranges::max(weights))}; }

Bytes EncodeAndCheck(const Weights& weights) {
  const Bytes stream = EncodeStandardStream(Bytes(weights.begin(), weights.end()), AlphabetFor(weights));
  EXPECT_EQ(stream.size() % 16, 0);
  EXPECT_TRUE(sim::DecodeStandardStream(stream, weights.size()) == weights);
  return stream;
}

TEST(StandardStream, DecoderReadsAKnownStream) {
  const Bytes stream = {0x18, 0x00, 0xc0, 0x11, 0xe2, 0x09, 0xc0, 0x7c, 0xfa, 0x7f, 0x00, 0xf8, 0xff, 0xff, 0xff, 0xff};
  Weights expected = {0, 0, 3, -1, 0, 0, 0, 0, 0, 3, 3};
  expected.resize(24);
  EXPECT_EQ(sim::DecodeStandardStream(stream, 24), expected);
}

// Stretches of different spread, density and length make every kind of slice follow every other.
TEST(StandardStream, KeepsWeightsWhoseStatisticsChange) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const int lowest = seed % 3 == 0 ? -static_cast<int>(random() % 256) : -128;
    Weights weights;
    for (unsigned stretches = 1 + random() % 8; stretches > 0; --stretches) {
      const unsigned spread = 1U << random() % 9, step = seed % 5 == 0 ? 37 : 1, density = 1U << random() % 8;
      const unsigned centre = random() % 4 == 0 ? random() % 256 : -lowest - spread / 2 * step;
      for (unsigned left = 1 + random() % (seed % 50 == 0 ? 90000 : 500); left > 0; --left) {
        const bool zero = random() % 64 >= density - 1;
        weights.push_back(static_cast<int16_t>(zero ? 0 : lowest + (centre + random() % spread * step) % 256));
      }
    }
    EncodeAndCheck(weights);
  }
}

TEST(StandardStream, SplitsSlicesAtTheirLimit) {
  for (const size_t size : {32767, 32768, 65535, 65536, 65537}) {
    EncodeAndCheck(Weights(size, 255));
    EncodeAndCheck(Weights(size, 0));
    Weights alternating(size);
    for (size_t i = 0; i < size; i += 2) alternating[i] = static_cast<int16_t>(i % 251 / 2 + 1);
    EncodeAndCheck(alternating);
  }
}

TEST(StandardStream, SpendsLittleOnClustersOfZeros) {
  std::mt19937 random(1);
  Weights weights;
  for (int i = 0; i < 100 * 512; ++i) weights.push_back(static_cast<int16_t>(i % 512 < 256 ? random() % 255 - 127 : 0));
  EXPECT_LT(EncodeAndCheck(weights).size(), 100 * (256 + 16));
}

TEST(FastStream, TakesTheNarrowestEntries) {
  for (const auto& [distinct, lowest, bits] :
       {std::tuple{4, -255, 2}, {5, 3, 4}, {16, -8, 4}, {17, 239, 8}, {256, -255, 8}}) {
    Weights weights(512);
    for (int i = 0; i < 512; ++i) weights[i] = static_cast<int16_t>(lowest + i % distinct);
    const sim::FastStream decoded =
        sim::DecodeFastStream(EncodeFastStream(Bytes(weights.begin(), weights.end()), AlphabetFor(weights), false));
    EXPECT_EQ(decoded.entry_bits, bits);
    EXPECT_EQ(decoded.weights, weights);
  }
}

TEST(WeightVectors, DecodeExactlyAndEncodeSmaller) {
  CARINA_REQUIRE_EXTERNAL("weights");
  const auto folder = test::ExternalDir() / "weights";
  size_t ours = 0, theirs = 0;
  for (const auto& row : test::ReadTable(folder / "INDEX.tsv")) {
    SCOPED_TRACE(row.at("name"));
    const Bytes raw = test::ReadBytes(folder / (row.at("name") + ".i16"));
    const Bytes stream = test::ReadBytes(folder / (row.at("name") + ".stream"));
    Weights weights(raw.size() / 2);
    std::memcpy(weights.data(), raw.data(), raw.size());
    const bool fast = row.at("format") == "fast";
    Weights decoded = fast ? sim::DecodeFastStream(stream).weights : sim::DecodeStandardStream(stream, weights.size());
    if (row.at("features").find("filler") != std::string::npos) decoded.resize(weights.size());
    EXPECT_TRUE(decoded == weights);

    // No filter of bytes spans more than 256 values.
    if (fast || std::ranges::max(weights) - std::ranges::min(weights) > 255) continue;
    const size_t size = EncodeAndCheck(weights).size();
    // The encoder picks two palettes for 64 Ki weights, so it can lose to a stream that changes them more often.
    if (row.at("features").find("headers=1 ") != std::string::npos) {
      EXPECT_LE(size, stream.size() + 16);
    }
    ours += size;
    theirs += stream.size();
  }
  EXPECT_LT(ours, theirs);
}

}  // namespace
}  // namespace carina::weights
