#include "core/check/verify/payload.h"

#include <cstring>

#include "core/check/sim/fault.h"

namespace carina::verify {
namespace {

using sim::Require;
using sim::Rule;
using Words = std::vector<uint32_t>;

constexpr uint32_t Tag(const char (&text)[5]) {
  return static_cast<uint32_t>(text[0] | text[1] << 8 | text[2] << 16 | text[3] << 24);
}

const Accelerator* Identify(uint32_t config, uint32_t id) {
  const Accelerator* accelerator = FindAccelerator(config);
  Require(accelerator != nullptr, Rule::kPayload, "its configuration word {:#010x} names no known NPU", config);
  const uint32_t version = id >> 20, own = accelerator->id_word >> 20;  // The architecture's major and minor.
  Require(version >> 8 == own >> 8 && version <= own, Rule::kPayload, "its id word {:#010x} is not that of an {}", id,
          accelerator->name);
  return accelerator;
}

Payload ParseCop1(const Words& words) {
  enum Action : uint8_t { kConfiguration = 1, kStream = 2, kNothing = 5 };
  Payload payload{.size_bytes = 4 * std::ssize(words)};
  bool has_stream = false;
  for (size_t at = 1; at < words.size();) {
    const uint32_t action = words[at++];
    if ((action & 0xFF) == kConfiguration) {
      Require(at + 2 <= words.size(), Rule::kPayload, "it ends inside its configuration");
      payload.accelerator = Identify(words[at], words[at + 1]);
      payload.id_word = words[at + 1];
      at += 2;
    } else if ((action & 0xFF) == kStream) {
      const size_t count = action >> 16 | (action & 0xFF00) << 8;
      Require(payload.accelerator != nullptr && !has_stream, Rule::kPayload,
              "it has a command stream before its configuration, or a second one");
      Require(at % 4 == 0, Rule::kPayload, "its command stream is not aligned to 16 bytes");
      Require(at + count <= words.size(), Rule::kPayload, "it ends inside its command stream of {} words", count);
      payload.words.assign(words.data() + at, words.data() + at + count);
      has_stream = true;
      at += count;
    } else {
      Require((action & 0xFF) == kNothing, Rule::kPayload, "it has the unknown action {}", action & 0xFF);
    }
  }
  Require(has_stream, Rule::kPayload, "it has no command stream");
  return payload;
}

Payload ParseCop2(const Words& words) {
  constexpr size_t kHeaderWords = 16;
  const size_t size = 4 * words.size();
  Require(words.size() >= kHeaderWords && words[1] == 1 && words[2] == size - 16 && words[3] == 0 && words[4] == 1 &&
              words[5] == size - 24 && words[6] == 36 && words[7] == Tag("VEUM") && words[8] == 1 && words[9] == 20 &&
              (words[12] == 1 || words[12] == 2),
          Rule::kPayload, "its COP2 header is damaged, or of another version");
  return {PayloadFormat::kCop2,
          Identify(words[10], words[11]),
          words[12] == 2,
          {words.begin() + kHeaderWords, words.end()},
          static_cast<int64_t>(size),
          words[11]};
}

}  // namespace

Payload ParsePayload(ByteView bytes) {
  Require(!bytes.empty() && bytes.size() % 4 == 0, Rule::kPayload, "its payload has {} bytes, which are no whole words",
          bytes.size());
  Words words(bytes.size() / 4);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  Require(words[0] == Tag("COP1") || words[0] == Tag("COP2"), Rule::kPayload,
          "its payload starts with neither COP1 nor COP2");
  return words[0] == Tag("COP1") ? ParseCop1(words) : ParseCop2(words);
}

}  // namespace carina::verify
