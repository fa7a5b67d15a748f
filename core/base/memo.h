#pragma once

#include <map>
#include <mutex>

namespace carina {

// Remembers the results of a pure function. Thread-safe: a result is computed once, while others who want it wait.
template <typename Key, typename Value>
class Memo {
 public:
  // `compute` takes no arguments, and must depend on the key alone. The result lives as long as the memo.
  template <typename Compute>
  const Value& Get(const Key& key, Compute compute) {
    Entry& entry = EntryOf(key);
    const std::scoped_lock lock(entry.mutex);
    if (!entry.is_known) {
      entry.value = compute();
      entry.is_known = true;
    }
    return entry.value;
  }

 private:
  struct Entry {
    std::mutex mutex;
    bool is_known = false;
    Value value{};
  };

  Entry& EntryOf(const Key& key) {
    const std::scoped_lock lock(mutex_);
    return entries_[key];
  }

  std::mutex mutex_;
  std::map<Key, Entry> entries_;
};

}  // namespace carina
