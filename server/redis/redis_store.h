#pragma once

#include <condition_variable>
#include <set>
#include <thread>

#include "server/redis/client.h"
#include "server/store/spool.h"
#include "server/store/store.h"

namespace carina::server {

// What replicas share. Every key starts with "carina:v1:" and expires. A full Redis would evict the job history as
// readily as a blob, so this store never lets it fill up: it drops its own blobs first.
class RedisStore : public BlobStore, public JobLog, public Leases {
 public:
  // Throws InputError if the address is that of a cluster or a sentinel.
  // A held lease is renewed three times in `lease_time`. A dead holder's ends after it.
  RedisStore(RedisSettings settings, int max_jobs, std::chrono::milliseconds lease_time, Metrics& metrics,
             Spool::Place spool = {});

  Blob Get(const std::string& key) override;
  bool Put(const std::string& key, const Blob& blob) override;
  // Now and then renews the blob, or puts it back if Redis has lost it, so that the other replicas have it too.
  void Touch(const std::string& key, const Blob& blob) override;

  void Write(std::span<const JobRecord> records) override;
  void Scan(const std::string& tenant, const std::string& last_id,
            const std::function<bool(std::string_view bytes)>& visit) override;

  bool Acquire(const std::string& key) override;
  void Release(const std::string& key) override;

 private:
  // Nothing if Redis failed, which the client has logged and counted.
  std::optional<RedisClient::Reply> Try(const RedisClient::Command& command);
  Blob Download(const std::string& key);
  bool Upload(const std::string& key, const BlobBytes& blob);
  bool MakeRoom(int64_t bytes, int64_t blob_bytes);
  bool DropOldBlob();
  void SetOwnLease(const std::string& key, std::chrono::milliseconds time);
  void RenewLeases(const std::stop_token& stop);

  RedisClient client_;
  const int max_jobs_;
  const std::chrono::milliseconds lease_time_;
  const std::string holder_;  // This replica's mark on its leases.
  Metrics& metrics_;
  const Spool::Place spool_;
  std::mutex room_mutex_;
  std::string cursor_ = "0";  // Where the search for old blobs goes on.
  std::mutex mutex_;
  std::multiset<std::string> held_;
  std::set<std::string> touched_;  // Since the leases were last renewed.
  std::jthread renewer_;
};

}  // namespace carina::server
