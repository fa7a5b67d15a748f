#include "core/hardware/weights/written_stream.h"

#include <vector>

#include "core/base/error.h"
#include "core/hardware/weights/bit_buffer.h"

namespace carina {
namespace {

// The code of the byte 0. It is "negative zero", and the byte 255 then stands for 128.
constexpr int kFirstCode = 1;

constexpr unsigned CodeOf(int weight) { return weight <= 0 ? 1 - 2 * weight : 2 * weight; }

// A slice of fixed width with a palette of its own, up to the palette's entries. See docs/hardware/weights.md.
void PutHeader(weights::BitWriter& writer, int64_t count, unsigned palette_size, unsigned code_bits) {
  constexpr unsigned kNoZeroRuns = 6, kFixedWidth = 7;
  writer.Put(kNoZeroRuns, 3);
  writer.Put(count - 1, 15);
  writer.Put(kFixedWidth, 3);
  writer.Put(0, 1);  // WTRUNC
  writer.Put(1, 1);  // NEWPAL
  writer.Put(kFirstCode, 5);
  writer.Put(palette_size == 0 ? 0 : palette_size - 1, 5);
  writer.Put(code_bits - 2, 3);
}

}  // namespace

int64_t WrittenStream::OffsetOf(int64_t output, int64_t input) const {
  const int64_t group = input / input_block * (padded_outputs() / output_group) + output / output_group;
  const int64_t run = group * (input_block / kRun) + input % input_block / kRun;
  return (run * output_group + output % output_group) * kRun + input % kRun;
}

Bytes WrittenStream::Head(int zero_point) const {
  CARINA_CHECK(value_bytes() <= kMaxValues, "a slice cannot hold {} weights", value_bytes());
  const unsigned code = CodeOf(-(zero_point + 1));
  // The palette must take whole bytes, as the two headers together do. Only -128 has a code of nine bits.
  const unsigned code_bits = code > UINT8_MAX ? 9 : 8, index_bits = code_bits == 9 ? 3 : 1;
  std::vector<bool> is_real(value_bytes());
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t input = 0; input < inputs; ++input) is_real[OffsetOf(output, input)] = true;
  }

  constexpr size_t kMostHeaderBytes = 18;
  Bytes head(kMostHeaderBytes + is_real.size() * index_bits / 8 + weights::kBitSlackBytes);
  weights::BitWriter writer(head.data());
  PutHeader(writer, value_bytes(), 1U << index_bits, code_bits);
  for (unsigned index = 0; index < 1U << index_bits; ++index) writer.Put(index == 1 ? code : 0, code_bits);
  for (const bool is_constant : is_real) writer.Put(is_constant ? 1 : 0, index_bits);
  PutHeader(writer, value_bytes(), 0, 8);
  head.resize(writer.size_bits() / 8);
  return head;
}

uint8_t WrittenStream::ByteOf(int8_t value) { return static_cast<uint8_t>(CodeOf(value + 1) - kFirstCode); }

}  // namespace carina
