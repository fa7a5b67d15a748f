#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <list>
#include <optional>
#include <string>
#include <vector>

namespace carina::server {

enum class Urgency : uint8_t { kInteractive, kBatch };

// Tenants take turns, and each one's items come out in order. Interactive items go first, except that batch items get
// one turn in kBatchShare, so that one tenant cannot starve another's. Not thread-safe.
template <typename Item>
class FairQueue {
 public:
  static constexpr int kBatchShare = 10;

  void Push(const std::string& tenant, Urgency urgency, Item item, bool is_first = false) {
    Lanes& lanes = LanesOf(urgency);
    auto lane = std::ranges::find(lanes, tenant, &Lane::tenant);
    if (lane == lanes.end()) lane = lanes.insert(lanes.end(), {tenant, {}});
    lane->items.insert(is_first ? lane->items.begin() : lane->items.end(), std::move(item));
    ++size_;
  }

  std::optional<Item> Pop() {
    if (size_ == 0) return std::nullopt;
    passed_over_ = LanesOf(Urgency::kBatch).empty() ? 0 : passed_over_ + 1;
    const bool batch = LanesOf(Urgency::kInteractive).empty() || passed_over_ == kBatchShare;
    if (batch) passed_over_ = 0;
    Lanes& lanes = LanesOf(batch ? Urgency::kBatch : Urgency::kInteractive);
    lanes.splice(lanes.end(), lanes, lanes.begin());
    Item item = std::move(lanes.back().items.front());
    lanes.back().items.pop_front();
    if (lanes.back().items.empty()) lanes.pop_back();
    --size_;
    return item;
  }

  // Returns whether it was there.
  bool Remove(const Item& item) {
    const size_t before = size_;
    for (Lanes& lanes : lanes_) {
      for (Lane& lane : lanes) size_ -= std::erase(lane.items, item);
      lanes.remove_if([](const Lane& lane) { return lane.items.empty(); });
    }
    return size_ < before;
  }

  // Each tenant's first item at each urgency that `suits`, the interactive ones first.
  template <typename Suits>
  std::vector<Item> FirstOfEach(const Suits& suits) const {
    std::vector<Item> items;
    for (const Lanes& lanes : lanes_) {
      for (const Lane& lane : lanes) {
        if (const auto found = std::ranges::find_if(lane.items, suits); found != lane.items.end())
          items.push_back(*found);
      }
    }
    return items;
  }

  // What one tenant has waiting at one urgency, or null.
  const std::deque<Item>* Waiting(const std::string& tenant, Urgency urgency) {
    const auto lane = std::ranges::find(LanesOf(urgency), tenant, &Lane::tenant);
    return lane == LanesOf(urgency).end() ? nullptr : &lane->items;
  }

  size_t size() const { return size_; }

 private:
  struct Lane {
    std::string tenant;
    std::deque<Item> items;  // Never empty.
  };
  using Lanes = std::list<Lane>;

  Lanes& LanesOf(Urgency urgency) { return lanes_[static_cast<int>(urgency)]; }

  std::array<Lanes, 2> lanes_;
  size_t size_ = 0;
  int passed_over_ = 0;
};

}  // namespace carina::server
