#include "server/store/cache.h"

#include <gtest/gtest.h>

#include <thread>

#include "os/files.h"
#include "server/store/disk_store.h"
#include "server/store/sqlite_log.h"
#include "tests/programs/process.h"

namespace carina::server {
namespace {

Blob Filled(size_t bytes, char letter = 'x') { return BlobOf(std::string(bytes, letter)); }

class CacheTest : public ::testing::Test {
 protected:
  Metrics metrics;
  test::TempFolder folder;
};

TEST_F(CacheTest, TheLeastRecentlyUsedLeavesTheDiskEvenIfMemoryServedTheUses) {
  DiskStore disk(folder.path(), 3 * 4096, metrics);
  Cache cache(1 << 20, {&disk}, metrics);
  for (const char* key : {"one", "two", "three"}) cache.Put(key, Filled(100));
  cache.Get("one");
  cache.Put("four", Filled(100));

  EXPECT_EQ(disk.Get("two"), nullptr);
  for (const char* key : {"one", "three", "four"}) EXPECT_NE(disk.Get(key), nullptr) << key;
}

TEST_F(CacheTest, ASmallerBoundAtARestartKeepsTheNewest) {
  DiskStore(folder.path(), 1 << 20, metrics).Put("old", Filled(100));
  std::filesystem::last_write_time(folder / "ol/old",
                                   std::filesystem::file_time_type::clock::now() - std::chrono::hours(1));
  DiskStore(folder.path(), 1 << 20, metrics).Put("new", Filled(100));
  DiskStore disk(folder.path(), 4096, metrics);

  EXPECT_EQ(disk.Get("old"), nullptr);
  EXPECT_NE(disk.Get("new"), nullptr);
}

TEST_F(CacheTest, AnEntryUnderAnotherKeyIsAMiss) {
  DiskStore disk(folder.path(), 1 << 20, metrics);
  disk.Put("key1", Filled(100));
  std::filesystem::copy_file(folder / "ke/key1", folder / "ke/key2");
  EXPECT_EQ(disk.Get("key2"), nullptr);
}

TEST_F(CacheTest, ABlobWithNoOtherHomeStaysInMemoryUntilTheNext) {
  Cache cache(1000, {}, metrics);
  cache.Put("large", Filled(5000));
  EXPECT_NE(cache.Get("large"), nullptr);
  cache.Put("small", Filled(10));
  EXPECT_EQ(cache.Get("large"), nullptr);
}

TEST_F(CacheTest, RacingThreadsReadOnlyWhatWasPut) {
  DiskStore disk(folder.path(), 8 * 4096, metrics);
  Cache cache(8000, {&disk}, metrics);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 200; ++i) {
        const auto letter = static_cast<char>('a' + i * 7 % 20);
        const std::string key(4, letter);
        if (const Blob blob = cache.Get(key)) {
          EXPECT_EQ(blob->text(), std::string(1000, letter));
        }
        cache.Put(key, Filled(1000, letter));
      }
    });
  }
  threads.clear();
  EXPECT_LE(metrics.cache_bytes.Add({{"tier", "disk"}}).Value(), 8 * 4096);
  EXPECT_LE(metrics.cache_bytes.Add({{"tier", "memory"}}).Value(), 8000);
  EXPECT_EQ(metrics.damaged_entries.Value(), 0);
}

TEST_F(CacheTest, ADamagedHistoryIsSetAsideAndANewOneBegun) {
  WriteFile(folder / "jobs.sqlite", std::string(5000, 'x'));
  OpenSqliteLog(folder / "jobs.sqlite", 10)->Write(std::array{JobRecord{"a", "1", "job"}});
  std::string found;
  OpenSqliteLog(folder / "jobs.sqlite", 10)->Scan("a", "z", [&](std::string_view bytes) {
    found = bytes;
    return true;
  });

  EXPECT_EQ(found, "job");
  EXPECT_EQ(ReadFile(folder / "jobs.sqlite.damaged"), std::string(5000, 'x'));
}

TEST_F(CacheTest, ASpoolUsesMemoryOnlyOnceTheDiskIsFullAndWithinItsBudget) {
  Budget memory("memory", 16 << 20, metrics);
  int writes_left = 2;
  const Spool::Place place{folder.path(), [&](int64_t) { return writes_left-- > 0; }, &memory};
  Spool spool(place);
  std::string expected;
  const auto append = [&](char letter) {
    spool.Append(std::string(1 << 20, letter));
    expected.append(1 << 20, letter);
    return metrics.reserved_bytes.Add({{"of", "memory"}}).Value();
  };
  EXPECT_EQ(append('a'), 0);
  EXPECT_EQ(append('b'), 0);
  EXPECT_GE(append('c'), 3 << 20);
  append('d');
  EXPECT_THROW(append('e'), StatusError);
  EXPECT_TRUE(std::move(spool).Finish()->text() == expected);
}

TEST_F(CacheTest, CallersShareABlobThatIsTooLargeToKeep) {
  DiskStore disk(folder.path(), 1 << 20, metrics);
  disk.Put("large", Filled(5000));
  Cache cache(4096, {&disk}, metrics);
  std::array<Blob, 8> seen;
  {
    std::vector<std::jthread> callers;
    for (Blob& blob : seen) callers.emplace_back([&] { blob = cache.Get("large"); });
  }

  EXPECT_EQ(seen[0].use_count(), std::ssize(seen));
}

TEST_F(CacheTest, AHistoryOfALaterFormatIsLeftAlone) {
  OpenSqliteLog(folder / "jobs.sqlite", 10);
  std::string file = ReadFile(folder / "jobs.sqlite");
  constexpr size_t kLastByteOfUserVersion = 63;
  ASSERT_EQ(file[kLastByteOfUserVersion], 1);
  file[kLastByteOfUserVersion] = 2;
  WriteFile(folder / "jobs.sqlite", file);

  EXPECT_THROW(OpenSqliteLog(folder / "jobs.sqlite", 10), InputError);
  EXPECT_EQ(ReadFile(folder / "jobs.sqlite"), file);
}

}  // namespace
}  // namespace carina::server
