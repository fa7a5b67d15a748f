#include <algorithm>
#include <cstring>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/hardware/weights/weights.h"

namespace carina {
namespace {

constexpr int64_t kRecordBytes = 10;

// The bias comes first, then the multiplier, then a byte for the shift.
struct RecordLayout {
  int bias_bytes, multiplier_bytes, multiplier_bits;
};

void AppendRecord(const ScaleRecord& record, RecordLayout layout, Bytes& stream) {
  const int64_t bias_limit = Pow2(8 * layout.bias_bytes - 1);
  CARINA_CHECK(record.bias >= -bias_limit && record.bias < bias_limit, "the bias {} does not fit {} bytes", record.bias,
               layout.bias_bytes);
  CARINA_CHECK(record.multiplier >= 0 && record.multiplier < Pow2(layout.multiplier_bits),
               "the multiplier {} does not fit {} bits", record.multiplier, layout.multiplier_bits);
  CARINA_CHECK(record.shift >= 0 && record.shift < 64, "the shift {} does not fit 6 bits", record.shift);
  uint8_t bytes[kRecordBytes] = {};
  std::memcpy(bytes, &record.bias, layout.bias_bytes);
  std::memcpy(bytes + layout.bias_bytes, &record.multiplier, layout.multiplier_bytes);
  bytes[layout.bias_bytes + layout.multiplier_bytes] = static_cast<uint8_t>(record.shift);
  Append(stream, bytes);
}

}  // namespace

std::vector<Bytes> EncodeScales(const Accelerator& accelerator, std::span<const ScaleRecord> records,
                                bool wide_accumulators, int micro_block_depth) {
  const bool u85 = accelerator.family() == Family::kU85;
  const RecordLayout u85_layout = wide_accumulators ? RecordLayout{6, 2, 15} : RecordLayout{4, 4, 31};
  std::vector<Bytes> streams(accelerator.cores);
  for (size_t channel = 0; channel < records.size(); ++channel) {
    AppendRecord(records[channel], u85 ? u85_layout : RecordLayout{5, 4, 32}, streams[channel % streams.size()]);
  }
  // A U85 reads the records of whole micro-blocks.
  const int64_t granule_bytes = u85 ? kRecordBytes * std::max(16, micro_block_depth) : 16;
  for (Bytes& stream : streams) stream.resize(RoundUp(std::ssize(stream), granule_bytes));
  return streams;
}

}  // namespace carina
