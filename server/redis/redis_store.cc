#include "server/redis/redis_store.h"

#include <map>

#include "server/store/history.h"

namespace carina::server {
namespace {

constexpr std::string_view kBlobSeconds = "604800";      // A week from the last use.
constexpr std::string_view kHistorySeconds = "7776000";  // Ninety days from the tenant's last job.

std::string RedisKey(std::string_view kind, const std::string& name) {
  return fmt::format("carina:v1:{}:{}", kind, name);
}

}  // namespace

RedisStore::RedisStore(RedisSettings settings, int max_jobs, std::chrono::milliseconds lease_time, Metrics& metrics)
    : client_(std::move(settings), metrics),
      max_jobs_(max_jobs),
      lease_time_(lease_time),
      holder_(NewJobId()),
      metrics_(metrics),
      renewer_([this](const std::stop_token& stop) { RenewLeases(stop); }) {}

std::optional<RedisClient::Reply> RedisStore::Try(const RedisClient::Command& command) {
  try {
    return client_.Run(command);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Blob RedisStore::Get(const std::string& key) {
  std::optional<RedisClient::Reply> reply = Try({"GETEX", RedisKey("blob", key), "EX", kBlobSeconds});
  if (!reply || reply->empty()) return nullptr;
  Blob blob = Unseal(key, std::move(reply->front()));
  if (blob == nullptr) metrics_.damaged_entries.Increment();
  return blob;
}

bool RedisStore::Put(const std::string& key, const Blob& blob) {
  return Try({"SET", RedisKey("blob", key), Seal(key, *blob), "EX", kBlobSeconds}).has_value();
}

void RedisStore::Touch(const std::string& key, const Blob& blob) {
  if (const std::lock_guard lock(mutex_); !touched_.insert(key).second) return;
  if (Try({"EXPIRE", RedisKey("blob", key), kBlobSeconds}) == RedisClient::Reply{"0"}) Put(key, blob);
}

// A tenant's jobs are one sorted set. Each member is an id, a space and the record, so they sort by id.
void RedisStore::Write(std::span<const JobRecord> records) {
  std::map<std::string, std::vector<std::string>> members;
  for (const JobRecord& record : records)
    members[RedisKey("jobs", record.tenant)].push_back(record.id + " " + record.bytes);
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
