#pragma once

// The seams between job logic and storage. Everything here is thread-safe.

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "server/store/blob.h"

namespace carina::server {

// A place for models and results, by digest. It may forget any of them, and never throws: a fault is a miss.
class BlobStore {
 public:
  virtual ~BlobStore() = default;

  // Null, or exactly what was put.
  virtual Blob Get(const std::string& key) = 0;
  // Returns whether it was kept.
  virtual bool Put(const std::string& key, const Blob& blob) = 0;
  // Notes a use that a faster tier served.
  virtual void Touch(const std::string& /*key*/, const Blob& /*blob*/) {}
};

struct JobRecord {
  std::string tenant, id, bytes;
};

// Each tenant's newest jobs, in the order of their ids. Throws Error while its storage is out of order.
class JobLog {
 public:
  virtual ~JobLog() = default;

  // Writing a record twice is harmless.
  virtual void Write(std::span<const JobRecord> records) = 0;
  // Visits the records whose id is `last_id` or lower, downwards, for as long as `visit` returns true.
  virtual void Scan(const std::string& tenant, const std::string& last_id,
                    const std::function<bool(std::string_view bytes)>& visit) = 0;
};

// Keeps two replicas from compiling the same job.
class Leases {
 public:
  virtual ~Leases() = default;

  // False while another live replica holds the key. True if that cannot be known: to compile twice is only slow.
  virtual bool Acquire(const std::string& key) = 0;
  virtual void Release(const std::string& key) = 0;
};

// A stored blob begins with its *seal*: a line with the format's version, the key and the blob's digest.
std::string SealOf(const std::string& key, const BlobBytes& blob);
size_t SealBytes(const std::string& key);

}  // namespace carina::server
