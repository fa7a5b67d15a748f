#include "core/check/verify/numpy_files.h"

#include <algorithm>
#include <charconv>
#include <string_view>

#include "core/base/error.h"

namespace carina::verify {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY", kZipMagic = "PK\3\4", kZipEndMagic = "PK\5\6";

std::string_view AsText(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

ByteView Cut(ByteView file, size_t at, size_t size) {
  if (at > file.size() || size > file.size() - at) throw InputError("the NumPy file is cut short");
  return file.subspan(at, size);
}

template <typename T>
size_t NumberAt(ByteView file, size_t at) {
  return Load<T>(Cut(file, at, sizeof(T)).data());
}

// From a header such as {'descr': '<i8', 'fortran_order': False, 'shape': (2, 6), }.
std::string_view EntryOf(std::string_view header, std::string_view start, char last) {
  const size_t at = header.find(start), end = at == std::string_view::npos ? at : header.find(last, at + start.size());
  if (end == std::string_view::npos) throw InputError("the .npy header has no {}", start);
  return header.substr(at + start.size(), end - at - start.size());
}

}  // namespace

bool IsNpy(ByteView file) { return AsText(file).starts_with(kNpyMagic); }

NumpyArray ReadNpy(ByteView file) {
  if (!IsNpy(file)) throw InputError("an array is not in the .npy format");
  const bool is_short = NumberAt<uint8_t>(file, 6) == 1;
  const size_t start = is_short ? 10 : 12, size = is_short ? NumberAt<uint16_t>(file, 8) : NumberAt<uint32_t>(file, 8);
  const std::string_view header = AsText(Cut(file, start, size));
  NumpyArray array{std::string(EntryOf(header, "'descr': '", '\'')),
                   {},
                   file.subspan(start + size),
                   EntryOf(header, "'fortran_order': ", ',') == "True"};
  for (std::string_view rest = EntryOf(header, "'shape': (", ')'); !rest.empty();) {
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), array.shape.emplace_back());
    if (error != std::errc()) throw InputError("the .npy header has a malformed shape");
    rest.remove_prefix(std::min(rest.find_first_not_of(", ", end - rest.data()), rest.size()));
  }
  return array;
}

Bytes WriteNpy(const NumpyArray& array) {
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': (", array.dtype);
  for (const int64_t size : array.shape) header += fmt::format("{}, ", size);
  header += "), }";
  header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');  // The data starts at a multiple of 64.
  const std::string start = fmt::format("{}\1{}{}{}{}", kNpyMagic, '\0', static_cast<char>(header.size()),
                                        static_cast<char>(header.size() >> 8), header);
  Bytes file(start.begin(), start.end());
  Append(file, array.data);
  return file;
}

bool IsNpz(ByteView file) { return AsText(file).starts_with(kZipMagic); }

std::map<std::string, ByteView> ReadNpz(ByteView file) {
  const size_t end = AsText(file).rfind(kZipEndMagic);
  if (end == std::string_view::npos) throw InputError("the .npz file is cut short");
  std::map<std::string, ByteView> arrays;
  size_t entry = NumberAt<uint32_t>(file, end + 16);
  for (size_t left = NumberAt<uint16_t>(file, end + 10); left > 0; --left) {
    const std::string_view name = AsText(Cut(file, entry + 46, NumberAt<uint16_t>(file, entry + 28)));
    if (NumberAt<uint16_t>(file, entry + 10) != 0)
      throw InputError("the .npz file is compressed, as no compiled model is");
    const size_t local = NumberAt<uint32_t>(file, entry + 42);
    const size_t start = local + 30 + NumberAt<uint16_t>(file, local + 26) + NumberAt<uint16_t>(file, local + 28);
    arrays.emplace(name.substr(0, name.rfind(".npy")), Cut(file, start, NumberAt<uint32_t>(file, entry + 24)));
    entry += 46 + name.size() + NumberAt<uint16_t>(file, entry + 30) + NumberAt<uint16_t>(file, entry + 32);
  }
  return arrays;
}

}  // namespace carina::verify
