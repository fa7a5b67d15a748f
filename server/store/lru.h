#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <unordered_map>

namespace carina::server {

// Values with sizes, in the order of their last use. Not thread-safe.
template <typename Value>
class Lru {
 public:
  // Counts as a use. Null if there is none.
  Value* Find(const std::string& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    order_.splice(order_.end(), order_, found->second);
    return &found->second->value;
  }

  void Insert(const std::string& key, int64_t bytes, Value value) {
    Erase(key);
    index_[key] = order_.insert(order_.end(), {key, bytes, std::move(value)});
    bytes_ += bytes;
  }

  void Erase(const std::string& key) {
    const auto node = index_.extract(key);
    if (node.empty()) return;
    bytes_ -= node.mapped()->bytes;
    order_.erase(node.mapped());
  }

  // Removes the least recently used, of which there must be one, and returns its key.
  std::string PopOldest() {
    std::string key = order_.front().key;
    Erase(key);
    return key;
  }

  int64_t bytes() const { return bytes_; }
  bool empty() const { return order_.empty(); }

 private:
  struct Entry {
    std::string key;
    int64_t bytes;
    Value value;
  };

  std::list<Entry> order_;
  std::unordered_map<std::string, typename std::list<Entry>::iterator> index_;
  int64_t bytes_ = 0;
};

}  // namespace carina::server
