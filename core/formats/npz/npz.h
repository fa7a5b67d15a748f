#pragma once

// NumPy's .npz format: an uncompressed ZIP archive of one .npy file for each array.

#include <map>
#include <string>
#include <vector>

#include "core/base/bytes.h"

namespace carina {

struct NpzEntry {
  std::string key;
  Bytes npy_file;
};

bool IsNpz(ByteView file);

// The .npy files by key. Throws InputError if the archive is damaged or compressed.
std::map<std::string, Bytes> ReadNpz(ByteView file);

// The same entries always give the same bytes, as the date is fixed. Throws InputError beyond the 4 GiB of a plain ZIP.
Bytes WriteNpz(const std::vector<NpzEntry>& entries);

}  // namespace carina
