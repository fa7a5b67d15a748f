#pragma once

// SQLite's C interface, with ownership and exceptions.

#include <sqlite3.h>

#include <memory>
#include <string>
#include <string_view>

#include "core/base/error.h"

namespace carina::server {

class SqliteError : public Error {
 public:
  explicit SqliteError(sqlite3* database)
      : Error("job history: {}", sqlite3_errmsg(database)), code_(sqlite3_errcode(database)) {}

  bool is_damage() const { return code_ == SQLITE_CORRUPT || code_ == SQLITE_NOTADB; }
  // A full disk has three codes, by which of the database's files could not be made or grown.
  bool may_be_lack_of_room() const { return code_ == SQLITE_FULL || code_ == SQLITE_IOERR || code_ == SQLITE_CANTOPEN; }

 private:
  int code_;
};

class Database {
 public:
  explicit Database(const std::string& path) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open(path.c_str(), &opened);
    handle_.reset(opened);
    if (status != SQLITE_OK) throw SqliteError(opened);
  }

  sqlite3* get() const { return handle_.get(); }

  void Execute(const char* sql) const {
    if (sqlite3_exec(get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) throw SqliteError(get());
  }

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
};

class Statement {
 public:
  Statement(const Database& database, const char* sql) : database_(database.get()) {
    if (sqlite3_prepare_v2(database_, sql, -1, &statement_, nullptr) != SQLITE_OK) throw SqliteError(database_);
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

  std::string_view Text(int column) {
    const void* bytes = sqlite3_column_blob(statement_, column);
    return {static_cast<const char*>(bytes), static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
  }
  int64_t Integer(int column) { return sqlite3_column_int64(statement_, column); }

 private:
  sqlite3* database_;
  sqlite3_stmt* statement_ = nullptr;
};

}  // namespace carina::server
