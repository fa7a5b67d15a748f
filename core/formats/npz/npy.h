#pragma once

// NumPy's .npy format, which holds one array.

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/bytes.h"

namespace carina {

struct NumpyArray {
  std::string dtype;  // As in "<i8". For "|O", the data is a pickle of the array.
  std::vector<int64_t> shape;
  ByteView data;  // All that follows the header. It has no particular alignment.
  bool column_major = false;
};

bool IsNpy(ByteView file);

// The result borrows the file's bytes. Throws InputError if the file is damaged.
NumpyArray ReadNpy(ByteView file);

Bytes WriteNpy(const NumpyArray& array);

}  // namespace carina
