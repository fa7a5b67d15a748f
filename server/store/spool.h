#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "os/files.h"
#include "server/store/blob.h"

namespace carina::server {

// Makes a blob from pieces as they arrive. A large one goes into a file without a name. If the disk is full it stays in
// memory, for as long as the budget has room.
class Spool {
 public:
  // The default has neither a disk nor a limit.
  struct Place {
    std::filesystem::path folder;
    std::function<bool(int64_t bytes)> make_room;  // Returns whether the disk now has room for them.
    Budget* memory = nullptr;
  };

  // `place` must outlive the spool.
  explicit Spool(const Place& place);

  // Throws StatusError if neither the disk nor the memory has room.
  void Append(std::string_view piece);
  Blob Finish() &&;

  int64_t size() const { return file_bytes_ + std::ssize(unwritten_); }

 private:
  void Flush();
  bool WriteToFile();

  const Place& place_;
  Descriptor file_;
  int64_t file_bytes_ = 0;
  std::string unwritten_;
  bool stays_in_memory_ = false;
  Budget::Share share_;
};

// A blob of its own for a part of another, which then starts at an aligned address.
Blob CopyOf(const BlobBytes& blob, std::string_view part, const Spool::Place& place);

// Returns whether all of it was written.
bool WriteAll(int descriptor, std::string_view bytes);

}  // namespace carina::server
