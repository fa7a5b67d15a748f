#pragma once

// NumPy's file formats. Results borrow the file's bytes, and a damaged file throws InputError.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/base/bytes.h"

namespace carina::verify {

struct NumpyArray {
  std::string dtype;  // As in "<i8".
  std::vector<int64_t> shape;
  ByteView data;  // All that follows the header.
  bool column_major = false;
};

bool IsNpy(ByteView file);
NumpyArray ReadNpy(ByteView file);
Bytes WriteNpy(const NumpyArray& array);

bool IsNpz(ByteView file);
// The .npy files of an uncompressed archive, by key.
std::map<std::string, ByteView> ReadNpz(ByteView file);

}  // namespace carina::verify
