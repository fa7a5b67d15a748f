#include "core/formats/npz/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <string_view>

#include "core/base/error.h"
#include "core/base/math.h"

namespace carina {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// The magic and two bytes of version come first. The header's length follows, in 2 bytes for version 1 and 4 later.
constexpr size_t kVersionAt = 6, kLengthAt = 8;

ByteView PartOf(ByteView file, size_t at, size_t size) {
  if (at > file.size() || size > file.size() - at) throw InputError("the NumPy file is cut short");
  return file.subspan(at, size);
}

template <typename Length>
ByteView HeaderOf(ByteView file) {
  return PartOf(file, kLengthAt + sizeof(Length), Load<Length>(PartOf(file, kLengthAt, sizeof(Length)).data()));
}

// From a header such as {'descr': '<i8', 'fortran_order': False, 'shape': (2, 6), }.
std::string_view EntryOf(std::string_view header, std::string_view start, char last) {
  const size_t at = header.find(start), end = at == std::string_view::npos ? at : header.find(last, at + start.size());
  if (end == std::string_view::npos) throw InputError("the .npy header has no {}", start);
  return header.substr(at + start.size(), end - at - start.size());
}

}  // namespace

bool IsNpy(ByteView file) {
  return file.size() >= kNpyMagic.size() && std::memcmp(file.data(), kNpyMagic.data(), kNpyMagic.size()) == 0;
}

NumpyArray ReadNpy(ByteView file) {
  if (!IsNpy(file)) throw InputError("an array is not in the .npy format");
  const ByteView bytes = PartOf(file, kVersionAt, 1)[0] == 1 ? HeaderOf<uint16_t>(file) : HeaderOf<uint32_t>(file);
  const std::string_view header(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  NumpyArray array{.dtype = std::string(EntryOf(header, "'descr': '", '\'')),
                   .data = file.subspan(bytes.data() - file.data() + bytes.size()),
                   .column_major = EntryOf(header, "'fortran_order': ", ',') == "True"};
  for (std::string_view rest = EntryOf(header, "'shape': (", ')'); !rest.empty();) {
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), array.shape.emplace_back());
    if (error != std::errc()) throw InputError("the .npy header has a malformed shape");
    rest.remove_prefix(std::min(rest.find_first_not_of(", ", end - rest.data()), rest.size()));
  }
  return array;
}

Bytes WriteNpy(const NumpyArray& array) {
  constexpr int64_t kHeaderAt = kLengthAt + sizeof(uint16_t), kDataAlignment = 64;
  std::string sizes;
  for (const int64_t size : array.shape) sizes += fmt::format("{},", size);
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}", array.dtype,
                                   array.column_major ? "True" : "False", sizes);
  header.resize(RoundUp(kHeaderAt + std::ssize(header) + 1, kDataAlignment) - kHeaderAt, ' ');
  header.back() = '\n';

  Bytes file(kNpyMagic.begin(), kNpyMagic.end());
  Append(file, Bytes{1, 0, static_cast<uint8_t>(header.size()), static_cast<uint8_t>(header.size() >> 8)});
  file.insert(file.end(), header.begin(), header.end());
  Append(file, array.data);
  return file;
}

}  // namespace carina
