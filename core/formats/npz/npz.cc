#include "core/formats/npz/npz.h"

#include <boost/crc.hpp>

#include "core/base/error.h"
#include "core/base/math.h"

namespace carina {
namespace {

template <typename... Fields>
void AppendFields(Bytes& to, Fields... fields) {
  (Append(to, {reinterpret_cast<const uint8_t*>(&fields), sizeof fields}), ...);
}

void AppendText(Bytes& to, std::string_view text) { to.insert(to.end(), text.begin(), text.end()); }

Bytes NpyFile(std::string_view dtype, const std::vector<int64_t>& shape, ByteView data) {
  constexpr int64_t kPreambleBytes = 10, kAlignment = 64;
  std::string sizes;
  for (const int64_t size : shape) sizes += fmt::format("{},", size);
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", dtype, sizes);
  header.resize(RoundUp(kPreambleBytes + std::ssize(header) + 1, kAlignment) - kPreambleBytes, ' ');
  header.back() = '\n';
  Bytes file;
  AppendText(file, "\x93NUMPY");
  AppendFields(file, uint8_t{1}, uint8_t{0}, static_cast<uint16_t>(header.size()));
  AppendText(file, header);
  Append(file, data);
  return file;
}

}  // namespace

void NpzWriter::Add(std::string_view key, std::string_view dtype, const std::vector<int64_t>& shape, ByteView data) {
  constexpr uint32_t kFileTag = 0x04034B50, kEntryTag = 0x02014B50;
  constexpr uint16_t kZipVersion = 20, kNone = 0, kFirstOf1980 = 0x21;
  const Bytes file = NpyFile(dtype, shape, data);
  const std::string name = std::string(key) + ".npy";
  boost::crc_32_type crc;
  crc.process_bytes(file.data(), file.size());
  const auto size = static_cast<uint32_t>(file.size());
  // The version needed, flags, method, time, date, checksum, both sizes, and the lengths of the name and the extras.
  Bytes facts;
  AppendFields(facts, kZipVersion, kNone, kNone, kNone, kFirstOf1980, static_cast<uint32_t>(crc.checksum()), size, size,
               static_cast<uint16_t>(name.size()), kNone);

  AppendFields(directory_, kEntryTag, kZipVersion);
  Append(directory_, facts);
  AppendFields(directory_, kNone, kNone, kNone, uint32_t{0}, static_cast<uint32_t>(files_.size()));
  AppendText(directory_, name);

  AppendFields(files_, kFileTag);
  Append(files_, facts);
  AppendText(files_, name);
  Append(files_, file);
  ++count_;
}

Bytes NpzWriter::Finish() && {
  constexpr uint32_t kEndTag = 0x06054B50;
  if (files_.size() + directory_.size() >= UINT32_MAX) throw InputError("the result is too large: an .npz holds 4 GiB");
  const auto directory_at = static_cast<uint32_t>(files_.size());
  Append(files_, directory_);
  AppendFields(files_, kEndTag, uint32_t{0}, count_, count_, static_cast<uint32_t>(directory_.size()), directory_at,
               uint16_t{0});
  return std::move(files_);
}

}  // namespace carina
