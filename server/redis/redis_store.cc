#include "server/redis/redis_store.h"

#include <map>

#include "core/config/quantity.h"
#include "server/store/history.h"

namespace carina::server {
namespace {

constexpr std::string_view kBlobSeconds = "604800";      // A week from the last use.
constexpr std::string_view kHistorySeconds = "7776000";  // Ninety days from the tenant's last job.
constexpr std::string_view kPartSeconds = "60";          // For an upload whose replica has died.

std::string RedisKey(std::string_view kind, const std::string& name) {
  return fmt::format("carina:v1:{}:{}", kind, name);
}

}  // namespace

RedisStore::RedisStore(RedisSettings settings, int max_jobs, std::chrono::milliseconds lease_time, Metrics& metrics,
                       Spool::Place spool)
    : client_(std::move(settings), metrics),
      max_jobs_(max_jobs),
      lease_time_(lease_time),
      holder_(NewJobId()),
      metrics_(metrics),
      spool_(std::move(spool)),
      renewer_([this](const std::stop_token& stop) { RenewLeases(stop); }) {
  client_.RequireSingleServer();
}

std::optional<RedisClient::Reply> RedisStore::Try(const RedisClient::Command& command) {
  try {
    return client_.Run(command);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Blob RedisStore::Get(const std::string& key) {
  try {
    return Download(key);
  } catch (const Error&) {
    return nullptr;
  }
}

// Blobs travel in pieces, so that neither side holds a second copy of a large one.
Blob RedisStore::Download(const std::string& key) {
  const std::string name = RedisKey("blob", key);
  Spool spool(spool_);
  std::string seal;
  for (size_t offset = 0, count = kMaxHeapBlobBytes; count == kMaxHeapBlobBytes; offset += count) {
    const std::string first = std::to_string(offset), last = std::to_string(offset + kMaxHeapBlobBytes - 1);
    const RedisClient::Reply reply = client_.RunAll({{"EXPIRE", name, kBlobSeconds}, {"GETRANGE", name, first, last}});
    const std::string_view piece = reply.empty() ? std::string_view() : reply.front();
    if (offset == 0) seal = piece.substr(0, SealBytes(key));
    spool.Append(piece.substr(offset == 0 ? seal.size() : 0));
    count = piece.size();
  }
  if (seal.empty()) return nullptr;
  Blob blob = std::move(spool).Finish();
  if (seal == SealOf(key, *blob)) return blob;
  // One that was dropped on the way is not damaged.
  if (client_.Run({"DEL", name}) == RedisClient::Reply{"1"}) metrics_.damaged_entries.Increment();
  return nullptr;
}

bool RedisStore::Put(const std::string& key, const Blob& blob) {
  try {
    return Upload(key, *blob);
  } catch (const Error&) {
    return false;
  }
}

bool RedisStore::Upload(const std::string& key, const BlobBytes& blob) {
  const std::string name = RedisKey("blob", key), seal = SealOf(key, blob);
  if (!MakeRoom(blob.size(), blob.size())) return false;
  if (blob.text().size() <= kMaxHeapBlobBytes) {
    client_.Run({"SET", name, seal + std::string(blob.text()), "EX", kBlobSeconds});
    return true;
  }
  const std::string part = RedisKey("part", NewJobId());
  const auto discard = [&](const std::string* unfinished) { Try({"DEL", *unfinished}); };
  const std::unique_ptr<const std::string, decltype(discard)> guard(&part, discard);
  client_.Run({"SET", part, seal, "EX", kPartSeconds});
  size_t length = seal.size();
  const auto append = [&](std::string_view piece) {
    // Other replicas may be filling the same room.
    if (!MakeRoom(std::ssize(piece), blob.size())) throw Error("Redis is full");
    const RedisClient::Reply reply = client_.RunAll({{"EXPIRE", part, kPartSeconds}, {"APPEND", part, piece}});
    if (reply != RedisClient::Reply{std::to_string(length += piece.size())}) throw Error("Redis has lost a part");
  };
  blob.ForEachPiece(blob.text(), append, kMaxHeapBlobBytes);
  client_.RunAll({{"RENAME", part, name}, {"EXPIRE", name, kBlobSeconds}});
  return true;
}

// Drops blobs until `bytes` more leave a quarter of Redis free, for its buffers and for the history to grow.
bool RedisStore::MakeRoom(int64_t bytes, int64_t blob_bytes) {
  const std::lock_guard lock(room_mutex_);
  while (true) {
    const std::map<std::string, std::string> memory = client_.Info("memory");
    const auto number = [&](const char* name) { return memory.contains(name) ? ParseCount(memory.at(name)) : 0; };
    const int64_t limit = number("maxmemory");
    if (limit == 0) return true;
    if (blob_bytes > limit / 4) return false;
    if (number("used_memory") + bytes <= limit / 4 * 3) return true;
    if (!DropOldBlob()) return false;
  }
}

// Of the next few blobs, drops the one that has gone unused for longest, which its time to live shows.
bool RedisStore::DropOldBlob() {
  constexpr size_t kSample = 16;
  std::set<std::string> sample;
  // The search may begin anywhere, so only its second end has covered every key.
  for (int ends = 0; sample.size() < kSample && ends < 2; ends += cursor_ == "0" ? 1 : 0) {
    const RedisClient::Reply page = client_.Run({"SCAN", cursor_, "MATCH", RedisKey("blob", "*"), "COUNT", "32"});
    cursor_ = page.at(0);
    sample.insert(page.begin() + 1, page.end());
  }
  if (sample.empty()) return false;
  const std::string count = std::to_string(sample.size());
  RedisClient::Command drop = {
      "EVAL",
      "local oldest = KEYS[1] "
      "for _, key in ipairs(KEYS) do if redis.call('PTTL', key) < redis.call('PTTL', oldest) then oldest = key end end "
      "redis.call('DEL', oldest)",
      count};
  drop.insert(drop.end(), sample.begin(), sample.end());
  client_.Run(drop);
  return true;
}

void RedisStore::Touch(const std::string& key, const Blob& blob) {
  if (const std::lock_guard lock(mutex_); !touched_.insert(key).second) return;
  if (Try({"EXPIRE", RedisKey("blob", key), kBlobSeconds}) == RedisClient::Reply{"0"}) Put(key, blob);
}

// A tenant's jobs are one sorted set. Each member is an id, a space and the record, so they sort by id.
void RedisStore::Write(std::span<const JobRecord> records) {
  std::map<std::string, std::vector<std::string>> members;
  int64_t bytes = 0;
  for (const JobRecord& record : records)
    bytes += std::ssize(members[RedisKey("jobs", record.tenant)].emplace_back(record.id + " " + record.bytes));
  MakeRoom(bytes, 0);
  const std::string last_dropped = std::to_string(-1 - max_jobs_);
  for (const auto& [key, jobs] : members) {
    RedisClient::Command add = {"ZADD", key};
    for (const std::string& job : jobs) add.insert(add.end(), {"0", job});
    client_.RunAll({add, {"ZREMRANGEBYRANK", key, "0", last_dropped}, {"EXPIRE", key, kHistorySeconds}});
  }
}

void RedisStore::Scan(const std::string& tenant, const std::string& last_id,
                      const std::function<bool(std::string_view)>& visit) {
  // '!' follows the space in ASCII.
  for (std::string below = "(" + last_id + "!";;) {
    const auto page = client_.Run({"ZREVRANGEBYLEX", RedisKey("jobs", tenant), below, "-", "LIMIT", "0", "100"});
    for (const std::string_view member : page) {
      if (!visit(member.substr(member.find(' ') + 1))) return;
    }
    if (page.empty()) return;
    below = "(" + page.back();
  }
}

bool RedisStore::Acquire(const std::string& key) {
  const auto reply = Try({"SET", RedisKey("lease", key), holder_, "NX", "PX", std::to_string(lease_time_.count())});
  if (reply && reply->empty()) return false;
  const std::lock_guard lock(mutex_);
  held_.insert(key);
  return true;
}

void RedisStore::Release(const std::string& key) {
  {
    const std::lock_guard lock(mutex_);
    held_.extract(key);
  }
  SetOwnLease(key, std::chrono::milliseconds(0));
}

// A lease that has passed to another replica is left alone. A time of 0 deletes it.
void RedisStore::SetOwnLease(const std::string& key, std::chrono::milliseconds time) {
  Try({"EVAL", "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end", "1",
       RedisKey("lease", key), holder_, std::to_string(time.count())});
}

void RedisStore::RenewLeases(const std::stop_token& stop) {
  std::condition_variable_any never;
  std::unique_lock lock(mutex_);
  while (!never.wait_for(lock, stop, lease_time_ / 3, [&] { return stop.stop_requested(); })) {
    touched_.clear();
    const std::multiset<std::string> held = held_;
    lock.unlock();
    for (const std::string& key : held) SetOwnLease(key, lease_time_);
    lock.lock();
  }
}

}  // namespace carina::server
