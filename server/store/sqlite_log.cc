#include "server/store/sqlite_log.h"

#include <sqlite3.h>

#include <map>
#include <mutex>

#include "core/base/error.h"
#include "server/base/log.h"

namespace carina::server {
namespace {

class SqliteError : public Error {
 public:
  explicit SqliteError(sqlite3* database)
      : Error("job history: {}", sqlite3_errmsg(database)), code_(sqlite3_errcode(database)) {}

  bool is_damage() const { return code_ == SQLITE_CORRUPT || code_ == SQLITE_NOTADB; }

 private:
  int code_;
};

class Statement {
 public:
  Statement(sqlite3* database, const char* sql) : database_(database) {
    if (sqlite3_prepare_v2(database, sql, -1, &statement_, nullptr) != SQLITE_OK) throw SqliteError(database);
  }
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;
  ~Statement() { sqlite3_finalize(statement_); }

  // Starts again. The values must outlive the calls of Step().
  Statement& With(std::initializer_list<std::string_view> values) {
    sqlite3_reset(statement_);
    int index = 0;
    for (const std::string_view value : values) {
      sqlite3_bind_blob64(statement_, ++index, value.data(), value.size(), SQLITE_STATIC);
    }
    return *this;
  }

  // Returns whether there is a row.
  bool Step() {
    const int status = sqlite3_step(statement_);
    if (status != SQLITE_ROW && status != SQLITE_DONE) throw SqliteError(database_);
    return status == SQLITE_ROW;
  }

  std::string_view FirstColumn() {
    const void* bytes = sqlite3_column_blob(statement_, 0);
    return {static_cast<const char*>(bytes), static_cast<size_t>(sqlite3_column_bytes(statement_, 0))};
  }

 private:
  sqlite3* database_;
  sqlite3_stmt* statement_ = nullptr;
};

class SqliteLog : public JobLog {
 public:
  SqliteLog(const std::string& path, int max_jobs) : max_jobs_(max_jobs) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open(path.c_str(), &opened);
    database_.reset(opened);
    if (status != SQLITE_OK) throw SqliteError(opened);
    Execute("PRAGMA busy_timeout = 2000");
    if (Statement version(opened, "PRAGMA user_version");
        version.Step() && version.FirstColumn() != "0" && version.FirstColumn() != "1") {
      throw InputError(
          "{} is a job history of format {}, from a later version of Carina; move it away to start a new one", path,
          version.FirstColumn());
    }
    Execute(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA user_version = 1;"
        "CREATE TABLE IF NOT EXISTS jobs (tenant BLOB, id BLOB, job BLOB, PRIMARY KEY (tenant, id))");
  }

  void Write(std::span<const JobRecord> records) override {
    const std::lock_guard lock(mutex_);
    if (sqlite3_get_autocommit(database_.get()) == 0) Execute("ROLLBACK");  // What a failed write left open.
    Execute("BEGIN IMMEDIATE");
    Statement insert(database_.get(), "INSERT OR IGNORE INTO jobs VALUES (?, ?, ?)");
    for (const JobRecord& record : records) {
      insert.With({record.tenant, record.id, record.bytes}).Step();
      // Finding the oldest to keep walks the index, so it is not done for every job.
      if (writes_[record.tenant]++ % (max_jobs_ / 16 + 1) == 0) Trim(record.tenant);
    }
    Execute("COMMIT");
  }

  void Scan(const std::string& tenant, const std::string& last_id,
            const std::function<bool(std::string_view)>& visit) override {
    const std::lock_guard lock(mutex_);
    Statement select(database_.get(), "SELECT job FROM jobs WHERE tenant = ? AND id <= ? ORDER BY id DESC");
    select.With({tenant, last_id});
    while (select.Step() && visit(select.FirstColumn())) {
    }
  }

 private:
  void Execute(const char* sql) {
    if (sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) throw SqliteError(database_.get());
  }

  void Trim(const std::string& tenant) {
    Statement(database_.get(),
              "DELETE FROM jobs WHERE tenant = ?1 AND id <= "
              "(SELECT id FROM jobs WHERE tenant = ?1 ORDER BY id DESC LIMIT 1 OFFSET CAST(?2 AS INTEGER))")
        .With({tenant, std::to_string(max_jobs_)})
        .Step();
  }

  const int max_jobs_;
  std::mutex mutex_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
  std::map<std::string, int64_t> writes_;
};

}  // namespace

std::unique_ptr<JobLog> OpenSqliteLog(const std::filesystem::path& path, int max_jobs) {
  try {
    return std::make_unique<SqliteLog>(path, max_jobs);
  } catch (const SqliteError& error) {
    Log(Level::kWarning, "cannot open the job history", {{"path", path.string()}, {"reason", error.what()}});
    if (error.is_damage() && std::rename(path.c_str(), (path.string() + ".damaged").c_str()) == 0) {
      return OpenSqliteLog(path, max_jobs);
    }
    return std::make_unique<SqliteLog>(":memory:", max_jobs);
  }
}

}  // namespace carina::server
