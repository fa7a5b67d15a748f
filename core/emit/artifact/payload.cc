#include "core/emit/artifact/payload.h"

#include "core/base/error.h"

namespace carina {
namespace {

constexpr uint32_t kCop1Tag = 0x31504F43, kCop2Tag = 0x32504F43, kCop2MetadataTag = 0x4D554556;  // "VEUM"
constexpr uint32_t kConfigAction = 1, kStreamAction = 2, kNoAction = 5;
constexpr size_t kMaxStreamWords = size_t{1} << 22;
constexpr size_t kCop1ConfigAt = 8, kCop2ConfigAt = 40;

// The empty actions align the stream to 16 bytes.
std::vector<uint32_t> Cop1Header(const Accelerator& accelerator, uint32_t words) {
  constexpr uint32_t kRelease = 0x0010;
  return {kCop1Tag,
          kRelease << 16 | kConfigAction,
          accelerator.config_word,
          accelerator.id_word,
          kNoAction,
          kNoAction,
          kNoAction,
          (words & 0xFFFF) << 16 | (words >> 16) << 8 | kStreamAction};
}

std::vector<uint32_t> Cop2Header(const CompiledModel& model, uint64_t staging_bytes, uint32_t words) {
  constexpr uint32_t kHeaderBytes = 64, kVersion = 1, kStreamEntry = 1, kMetadataBytes = 36, kFieldBytes = 20;
  const uint32_t total = kHeaderBytes + 4 * words;
  return {kCop2Tag,
          kVersion,
          total - 16,
          0,
          kStreamEntry,
          total - 24,
          kMetadataBytes,
          kCop2MetadataTag,
          kVersion,
          kFieldBytes,
          model.accelerator->config_word,
          model.accelerator->id_word,
          model.separate_io_regions ? 2U : 1U,
          static_cast<uint32_t>(staging_bytes),
          static_cast<uint32_t>(staging_bytes >> 32),
          UINT32_MAX};
}

}  // namespace

Bytes WritePayload(const CompiledModel& model, const CompiledSubgraph& subgraph, std::span<const uint32_t> words) {
  if (words.size() > kMaxStreamWords) {
    throw InputError("a command stream of {} bytes exceeds the driver's limit of 16 MiB; split the model",
                     words.size_bytes());
  }
  const auto count = static_cast<uint32_t>(words.size());
  const int64_t staging_bytes = model.dedicated_sram ? subgraph.fast_scratch_bytes : subgraph.scratch_bytes;
  std::vector<uint32_t> payload = model.payload_format == PayloadFormat::kCop1
                                      ? Cop1Header(*model.accelerator, count)
                                      : Cop2Header(model, staging_bytes, count);
  payload.insert(payload.end(), words.begin(), words.end());
  return {AsBytes(payload).begin(), AsBytes(payload).end()};
}

const Accelerator* AcceleratorOfPayload(ByteView payload) {
  const auto word = [&](size_t at) { return at + 4 <= payload.size() ? Load<uint32_t>(&payload[at]) : 0; };
  if (word(0) == kCop2Tag) return FindAccelerator(word(kCop2ConfigAt));
  return word(0) == kCop1Tag && (word(4) & 0xFF) == kConfigAction ? FindAccelerator(word(kCop1ConfigAt)) : nullptr;
}

}  // namespace carina
