#include "core/formats/npz/npz.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <array>
#include <memory>

#include "core/base/error.h"

namespace carina {
namespace {

// Stands in for the file that minizip would open.
struct MemoryFile {
  using Count = unsigned long;  // As minizip has it.

  ByteView bytes;
  Bytes* storage = nullptr;  // Where `bytes` lie, if the file is being written.
  size_t position = 0;

  static MemoryFile& Of(void* stream) { return *static_cast<MemoryFile*>(stream); }

  static Count Read(void* /*opaque*/, void* stream, void* to, Count size) {
    MemoryFile& file = Of(stream);
    const size_t count = std::min<size_t>(size, file.bytes.size() - file.position);
    std::ranges::copy(file.bytes.subspan(file.position, count), static_cast<uint8_t*>(to));
    file.position += count;
    return count;
  }

  static Count Write(void* /*opaque*/, void* stream, const void* from, Count size) {
    MemoryFile& file = Of(stream);
    file.storage->resize(std::max<size_t>(file.storage->size(), file.position + size));
    std::copy_n(static_cast<const uint8_t*>(from), size, file.storage->data() + file.position);
    file.bytes = *file.storage;
    file.position += size;
    return size;
  }

  static long Seek(void* /*opaque*/, void* stream, ZPOS64_T offset, int origin) {
    MemoryFile& file = Of(stream);
    if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += file.position;
    if (origin == ZLIB_FILEFUNC_SEEK_END) offset += file.bytes.size();
    if (offset > file.bytes.size()) return -1;
    file.position = offset;
    return 0;
  }

  zlib_filefunc64_def Functions() {
    return {.zopen64_file = [](void* opaque, const void*, int) { return opaque; },
            .zread_file = Read,
            .zwrite_file = Write,
            .ztell64_file = [](void*, void* stream) -> ZPOS64_T { return Of(stream).position; },
            .zseek64_file = Seek,
            .zclose_file = [](void*, void*) { return 0; },
            .zerror_file = [](void*, void*) { return 0; },
            .opaque = this};
  }
};

void RequireIntact(bool is_intact) {
  if (!is_intact) throw InputError("the .npz file is damaged or cut short");
}

}  // namespace

bool IsNpz(ByteView file) {
  constexpr std::array<uint8_t, 4> kZipMagic = {'P', 'K', 3, 4};
  return file.size() >= kZipMagic.size() && std::ranges::equal(file.first(kZipMagic.size()), kZipMagic);
}

std::map<std::string, Bytes> ReadNpz(ByteView file) {
  MemoryFile memory{.bytes = file};
  zlib_filefunc64_def functions = memory.Functions();
  const std::unique_ptr<void, decltype(&unzClose)> closer(unzOpen2_64("memory", &functions), unzClose);
  unzFile archive = closer.get();
  RequireIntact(archive != nullptr);

  std::map<std::string, Bytes> arrays;
  size_t unread_bytes = file.size();  // Entries that overlap could otherwise ask for any amount of memory.
  for (int status = unzGoToFirstFile(archive); status != UNZ_END_OF_LIST_OF_FILE; status = unzGoToNextFile(archive)) {
    unz_file_info64 entry{};
    std::array<char, 256> name{};
    RequireIntact(status == UNZ_OK && unzGetCurrentFileInfo64(archive, &entry, name.data(), name.size() - 1, nullptr, 0,
                                                              nullptr, 0) == UNZ_OK);
    if (entry.compression_method != 0) throw InputError("the .npz file is compressed, as no compiled model is");
    RequireIntact(entry.uncompressed_size == entry.compressed_size);
    RequireIntact(entry.uncompressed_size <= unread_bytes && unzOpenCurrentFile(archive) == UNZ_OK);
    unread_bytes -= entry.uncompressed_size;
    Bytes npy_file(entry.uncompressed_size);
    RequireIntact(npy_file.empty() ||
                  unzReadCurrentFile(archive, npy_file.data(), npy_file.size()) == std::ssize(npy_file));
    RequireIntact(unzCloseCurrentFile(archive) == UNZ_OK);  // This compares the checksum.
    const std::string_view key = name.data();
    arrays.emplace(key.substr(0, key.rfind(".npy")), std::move(npy_file));
  }
  return arrays;
}

Bytes WriteNpz(const std::vector<NpzEntry>& entries) {
  constexpr size_t kMostBytesAroundAnEntry = 256;
  size_t most_bytes = kMostBytesAroundAnEntry;
  for (const NpzEntry& entry : entries)
    most_bytes += entry.npy_file.size() + 2 * entry.key.size() + kMostBytesAroundAnEntry;
  if (most_bytes >= UINT32_MAX) throw InputError("the result is too large: an .npz holds 4 GiB");
  Bytes file;
  file.reserve(most_bytes);  // So that nothing throws inside minizip, which is C.

  MemoryFile memory{.storage = &file};
  zlib_filefunc64_def functions = memory.Functions();
  zipFile archive = zipOpen2_64("memory", APPEND_STATUS_CREATE, nullptr, &functions);
  CARINA_CHECK(archive != nullptr, "minizip cannot start an archive");
  const zip_fileinfo first_of_1980{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
  const bool is_written = std::ranges::all_of(entries, [&](const NpzEntry& entry) {
    return zipOpenNewFileInZip(archive, (entry.key + ".npy").c_str(), &first_of_1980, nullptr, 0, nullptr, 0, nullptr,
                               /*method=*/0, /*level=*/0) == ZIP_OK &&
           zipWriteInFileInZip(archive, entry.npy_file.data(), entry.npy_file.size()) == ZIP_OK &&
           zipCloseFileInZip(archive) == ZIP_OK;
  });
  const bool is_closed = zipClose(archive, nullptr) == ZIP_OK;
  CARINA_CHECK(is_written && is_closed, "minizip cannot write the archive");
  return file;
}

}  // namespace carina
