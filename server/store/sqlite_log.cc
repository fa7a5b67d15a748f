#include "server/store/sqlite_log.h"

#include <map>
#include <mutex>

#include "server/base/log.h"
#include "server/store/salvage.h"

namespace carina::server {
namespace {

Database OpenHistory(const std::string& path) {
  Database database(path);
  database.Execute("PRAGMA busy_timeout = 2000");
  int64_t version = 0;
  if (Statement query(database, "PRAGMA user_version"); query.Step()) version = query.Integer(0);
  if (version > 1) {
    throw InputError(
        "{} is a job history of format {}, from a later version of Carina; move it away to start a new one", path,
        version);
  }
  database.Execute(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
      "CREATE TABLE IF NOT EXISTS jobs (tenant BLOB, id BLOB, job BLOB, PRIMARY KEY (tenant, id))");
  if (version != 1) database.Execute("PRAGMA user_version = 1");
  return database;
}

class SqliteLog : public JobLog {
 public:
  SqliteLog(std::filesystem::path path, int max_jobs, std::function<void(int64_t)> make_room)
      : path_(std::move(path)), max_jobs_(max_jobs), make_room_(std::move(make_room)) {
    try {
      Use(0, [] {});
    } catch (const SqliteError& error) {
      Log(Level::kWarning, "cannot open the job history", {{"path", path_.string()}, {"reason", error.what()}});
    }
  }

  void Write(std::span<const JobRecord> records) override {
    int64_t bytes = 0;
    for (const JobRecord& record : records) bytes += std::ssize(record.bytes);
    // Each record goes into the write-ahead log first, and pages are seldom full.
    Use(4 * bytes, [&] {
      if (sqlite3_get_autocommit(database_->get()) == 0) database_->Execute("ROLLBACK");  // After a failed write.
      database_->Execute("BEGIN IMMEDIATE");
      Statement insert(*database_, "INSERT OR IGNORE INTO jobs VALUES (?, ?, ?)");
      for (const JobRecord& record : records) {
        insert.With({record.tenant, record.id, record.bytes}).Step();
        // Finding the oldest to keep walks the index, so it is not done for every job.
        if (writes_[record.tenant]++ % (max_jobs_ / 16 + 1) == 0) Trim(record.tenant);
      }
      database_->Execute("COMMIT");
    });
  }

  void Scan(const std::string& tenant, const std::string& last_id,
            const std::function<bool(std::string_view)>& visit) override {
    std::error_code ignored;
    if (const std::lock_guard lock(mutex_); !database_ && !std::filesystem::exists(path_, ignored)) return;
    // A second try goes on below the last record that the first has visited.
    std::string below = last_id + '\0';
    Use(0, [&] {
      const std::string bound = below;
      Statement select(*database_, "SELECT id, job FROM jobs WHERE tenant = ? AND id < ? ORDER BY id DESC");
      for (select.With({tenant, bound}); select.Step() && visit(select.Text(1));) below = select.Text(0);
    });
  }

 private:
  // Runs `work` on the open database, and again after mending what made it fail.
  void Use(int64_t needed_bytes, const std::function<void()>& work) {
    const std::lock_guard lock(mutex_);
    for (bool has_made_room = false, has_set_aside = false;;) {
      try {
        if (!database_) Open();
        return work();
      } catch (const SqliteError& error) {
        if (error.is_damage() && !std::exchange(has_set_aside, true)) {
          Log(Level::kError, "the job history is damaged", {{"reason", error.what()}});
          database_.reset();
          damaged_ = SetAside(path_);
        } else if (error.may_be_lack_of_room() && make_room_ && !std::exchange(has_made_room, true)) {
          make_room_(needed_bytes);
        } else {
          throw;
        }
      }
    }
  }

  void Open() {
    std::error_code ignored;
    // For a copy to work on, the new file and its write-ahead log.
    if (!damaged_.empty() && make_room_) make_room_(3 * static_cast<int64_t>(file_size(damaged_, ignored)));
    Database database = OpenHistory(path_.string());
    if (!damaged_.empty()) {
      const int64_t records = Salvage(damaged_, database, path_);
      Log(Level::kWarning, "the job history is recovered",
          {{"records", std::to_string(records)}, {"damaged_file", std::exchange(damaged_, {}).string()}});
    }
    database_ = std::move(database);
  }

  void Trim(const std::string& tenant) {
    Statement(*database_,
              "DELETE FROM jobs WHERE tenant = ?1 AND id <= "
              "(SELECT id FROM jobs WHERE tenant = ?1 ORDER BY id DESC LIMIT 1 OFFSET CAST(?2 AS INTEGER))")
        .With({tenant, std::to_string(max_jobs_)})
        .Step();
  }

  const std::filesystem::path path_;
  const int max_jobs_;
  const std::function<void(int64_t)> make_room_;
  std::mutex mutex_;
  std::optional<Database> database_;
  std::filesystem::path damaged_;  // Set aside, and not yet salvaged.
  std::map<std::string, int64_t> writes_;
};

}  // namespace

std::unique_ptr<JobLog> OpenSqliteLog(const std::filesystem::path& path, int max_jobs,
                                      std::function<void(int64_t)> make_room) {
  return std::make_unique<SqliteLog>(path, max_jobs, std::move(make_room));
}

}  // namespace carina::server
