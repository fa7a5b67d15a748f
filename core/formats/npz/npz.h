#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"

namespace carina {

// Writes NumPy's .npz format: an uncompressed ZIP of one .npy file for each array. It holds no dates.
class NpzWriter {
 public:
  // `dtype` is as in "<i8". For "|O", the data is a pickle of the array.
  void Add(std::string_view key, std::string_view dtype, const std::vector<int64_t>& shape, ByteView data);

  // Throws InputError beyond the 4 GiB of a plain ZIP.
  Bytes Finish() &&;

 private:
  Bytes files_, directory_;
  uint16_t count_ = 0;
};

}  // namespace carina
