#include "server/store/salvage.h"

#include <fstream>

#include "os/files.h"

namespace carina::server {
namespace {

namespace fs = std::filesystem;

// Copies the rows in the order of their numbers, and steps over each stretch that cannot be read.
void CopyReadableRows(const fs::path& path, const Database& to) {
  const Database from(path.string());
  // SQLite then also reads a file that has been cut short.
  from.Execute("PRAGMA writable_schema = ON");
  Statement select(from, "SELECT rowid, tenant, id, job FROM jobs WHERE rowid >= CAST(? AS INTEGER) ORDER BY rowid");
  Statement insert(to, "INSERT OR IGNORE INTO jobs VALUES (?, ?, ?)");
  int64_t next = 0;
  // A page holds some dozens of rows, so the first steps are single, and later ones grow.
  for (int64_t failures = 0; next < int64_t{1} << 40; next += 1 + failures++ / 256 * (next / 64 + 1)) {
    const std::string first = std::to_string(next);
    try {
      for (select.With({first}); select.Step() && select.Integer(0) >= next; failures = 0) {
        next = std::min(select.Integer(0), INT64_MAX / 2) + 1;
        insert.With({select.Text(1), select.Text(2), select.Text(3)}).Step();
      }
      return;
    } catch (const SqliteError& error) {
      if (!error.is_damage()) throw;
    }
  }
}

// The first page holds only the file's header and its schema, which are the same in every history.
void ReplaceFirstPage(const fs::path& path, const fs::path& model) {
  constexpr size_t kPageBytes = 4096, kPageCountOffset = 28;
  std::string page = ReadFile(model).substr(0, kPageBytes);
  page.replace(kPageCountOffset, 4, 4, '\0');  // Zero stands for the size of the file.
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary) << page;
}

}  // namespace

fs::path SetAside(const fs::path& path) {
  std::error_code error;
  fs::path aside = path.string() + ".damaged";
  for (int number = 2; fs::exists(aside, error); ++number) aside = fmt::format("{}.damaged.{}", path.string(), number);
  fs::rename(path, aside, error);
  if (error) throw InputError("cannot set {} aside: {}", path.string(), error.message());
  fs::rename(path.string() + "-wal", aside.string() + "-wal", error);
  fs::remove(path.string() + "-shm", error);
  return aside;
}

int64_t Salvage(const fs::path& damaged, const Database& fresh, const fs::path& fresh_path) {
  const fs::path copy = damaged.string() + std::string(kUnfinishedSuffix);
  fresh.Execute("PRAGMA wal_checkpoint; BEGIN");
  for (const bool replaces_first_page : {false, true}) {
    std::error_code ignored;  // A copy that is missing or short has fewer rows.
    fs::copy_file(damaged, copy, fs::copy_options::overwrite_existing, ignored);
    fs::copy_file(damaged.string() + "-wal", copy.string() + "-wal", fs::copy_options::overwrite_existing, ignored);
    if (replaces_first_page) ReplaceFirstPage(copy, fresh_path);
    bool is_read = true;
    try {
      CopyReadableRows(copy, fresh);
    } catch (const SqliteError&) {
      is_read = false;
    }
    for (const char* suffix : {"", "-wal", "-shm"}) fs::remove(copy.string() + suffix, ignored);
    if (is_read) break;
  }
  fresh.Execute("COMMIT");
  Statement count(fresh, "SELECT count(*) FROM jobs");
  return count.Step() ? count.Integer(0) : 0;
}

}  // namespace carina::server
