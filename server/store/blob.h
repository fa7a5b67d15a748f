#pragma once

// A *blob* is a model or a result: bytes that never change, and that all their readers share. A large one lies in a
// mapped file, and is read piece by piece, so it takes next to none of the server's memory.

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "server/base/budget.h"

namespace carina::server {

// A blob of more than this goes into a file, if there is room for one.
inline constexpr size_t kMaxHeapBlobBytes = 256 << 10;
// What a call sends at a time.
inline constexpr size_t kPieceBytes = 64 << 10;

using TextSink = std::function<void(std::string_view)>;

class BlobBytes {
 public:
  explicit BlobBytes(std::string text, Budget::Share share = {});
  // Maps an open file, from `offset` to its end. Throws InputError.
  BlobBytes(int descriptor, size_t offset);
  BlobBytes(const BlobBytes&) = delete;
  BlobBytes& operator=(const BlobBytes&) = delete;
  ~BlobBytes();

  std::string_view text() const { return text_; }
  int64_t size() const { return std::ssize(text_); }

  // Hands over a part of text() in pieces, and drops each afterwards.
  void ForEachPiece(std::string_view part, const TextSink& use, size_t piece_bytes = kPieceBytes) const;
  // Takes a part that has been read out of this process's memory. It can still be read again.
  void Drop(std::string_view part) const;

  // SHA-256, in lower-case hex.
  std::string Digest() const;

 private:
  std::string heap_;
  Budget::Share share_;
  std::string_view mapping_, text_;
};

using Blob = std::shared_ptr<const BlobBytes>;

inline Blob BlobOf(std::string text) { return std::make_shared<const BlobBytes>(std::move(text)); }

}  // namespace carina::server
