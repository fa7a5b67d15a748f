#include <algorithm>
#include <memory_resource>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

#include "core/graph/passes/passes.h"

namespace carina {
namespace {

// Operations that only make a view take no time and belong to neither side.
enum class Backend : uint8_t { kNpu, kCpu, kEither };

using Ranks = std::pmr::set<size_t>;

class OrderSearch {
 public:
  explicit OrderSearch(const Graph& graph)
      : count_(graph.operations.size()),
        reads_(count_, &memory_),
        successors_(count_, &memory_),
        predecessors_(count_),
        readers_(graph.values.size()),
        storage_(graph.values.size()) {
    std::iota(storage_.begin(), storage_.end(), 0);
    std::optional<size_t> last_effect;
    std::vector<size_t> last_reader(graph.values.size(), count_);
    for (const Value& value : graph.values) sizes_bytes_.push_back(value.type.size_bytes());
    for (size_t op = 0; op < count_; ++op) {
      const Operation& operation = graph.operations[op];
      const auto* host = std::get_if<Host>(&operation.op);
      const bool is_view = std::holds_alternative<Reshape>(operation.op) || std::holds_alternative<Slice>(operation.op);
      backends_.push_back(host != nullptr ? Backend::kCpu : is_view ? Backend::kEither : Backend::kNpu);
      made_bytes_.push_back(0);
      for (const ValueId result : operation.results)
        made_bytes_[op] += is_view ? 0 : sizes_bytes_[static_cast<size_t>(result)];
      ForEachOperand(operation.op, [&](ValueId operand) {
        const size_t stored = storage_[static_cast<size_t>(operand)];
        if (is_view) storage_[static_cast<size_t>(operation.result())] = stored;
        if (graph[operand].producer) Link(static_cast<size_t>(*graph[operand].producer), op);
        if (graph[operand].constant || std::exchange(last_reader[stored], op) == op) return;
        reads_[op].push_back(stored);
        ++readers_[stored];
      });
      if (host == nullptr || !host->has_effects) continue;
      if (last_effect) Link(*last_effect, op);
      last_effect = op;
    }
    for (const Port& output : graph.outputs) ++readers_[storage_[static_cast<size_t>(output.value)]];
  }

  bool uses_cpu() const { return std::ranges::count(backends_, Backend::kCpu) > 0; }

  std::vector<size_t> SourceOrder() const {
    std::vector<size_t> order(count_);
    std::iota(order.begin(), order.end(), 0);
    return order;
  }

  // Each operation just before it is needed, and of several operands the one with the longest history first.
  std::vector<size_t> DemandOrder() const {
    std::pmr::monotonic_buffer_resource memory;
    std::pmr::vector<std::pmr::vector<size_t>> operands(count_ + 1, &memory);
    std::vector<int> depth(count_);
    for (size_t op = 0; op < count_; ++op) {
      for (const size_t next : successors_[op]) {
        operands[next].push_back(op);
        depth[next] = std::max(depth[next], depth[op] + 1);
      }
      if (successors_[op].empty()) operands[count_].push_back(op);
    }
    for (auto& some : operands) std::ranges::sort(some, {}, [&](size_t op) { return std::pair(depth[op], op); });
    std::vector<size_t> order, path = {count_};
    std::vector<bool> seen(count_);
    while (path.size() > 1 || !operands[count_].empty()) {
      std::pmr::vector<size_t>& left = operands[path.back()];
      if (left.empty()) {
        order.push_back(path.back());
        path.pop_back();
        continue;
      }
      if (!seen[left.back()]) path.push_back(left.back());
      seen[left.back()] = true;
      left.pop_back();
    }
    return order;
  }

  // The same order, but with each operation in the latest run that it can be in, if the last run is on `last_side`.
  std::vector<size_t> Postponed(std::vector<size_t> order, Backend last_side) const {
    const auto on_cpu = [&](size_t op) { return backends_[op] == Backend::kCpu; };
    std::vector<int> runs_after(count_);
    for (const size_t op : std::views::reverse(order)) {
      runs_after[op] = on_cpu(op) == (last_side == Backend::kCpu) ? 0 : 1;
      for (const size_t next : successors_[op]) {
        runs_after[op] = std::max(runs_after[op], runs_after[next] + (on_cpu(op) == on_cpu(next) ? 0 : 1));
      }
    }
    std::ranges::stable_sort(order, std::greater<>(), [&](size_t op) { return runs_after[op]; });
    return order;
  }

  struct Candidate {
    std::vector<size_t> order;
    // Compared in this order.
    int64_t runs = 0, peak_bytes = 0, total_bytes = 0;
  };

  // Stays on one side for as long as it has work. Within that it follows `preferred`, or with `frees_first` takes
  // any operation that frees more than it makes as soon as it can.
  // With Backend::kEither as the side, it follows `preferred` wherever that leads.
  Candidate Play(const std::vector<size_t>& preferred, Backend side, bool frees_first) const {
    Candidate candidate;
    std::vector<size_t> rank(count_);
    for (size_t k = 0; k < count_; ++k) rank[preferred[k]] = k;
    std::vector<int> waiting = predecessors_, readers = readers_;
    std::pmr::monotonic_buffer_resource memory;
    std::array ready = {Ranks(&memory), Ranks(&memory), Ranks(&memory)};
    const auto make_ready = [&](size_t op) {
      ready[static_cast<int>(side == Backend::kEither ? side : backends_[op])].insert(rank[op]);
    };
    for (size_t op = 0; op < count_; ++op) {
      if (waiting[op] == 0) make_ready(op);
    }
    int64_t live = 0;
    for (bool in_run = false; candidate.order.size() < count_;) {
      if (ready[static_cast<int>(Backend::kEither)].empty() && ready[static_cast<int>(side)].empty())
        side = side == Backend::kNpu ? Backend::kCpu : Backend::kNpu;
      Ranks& from =
          ready[static_cast<int>(ready[static_cast<int>(Backend::kEither)].empty() ? side : Backend::kEither)];
      const auto chosen = frees_first ? FirstThatFrees(from, preferred, readers) : from.begin();
      const size_t op = preferred[*chosen];
      from.erase(chosen);
      candidate.order.push_back(op);
      if (backends_[op] != Backend::kEither) {
        candidate.runs += backends_[op] == Backend::kNpu && !in_run ? 1 : 0;
        in_run = backends_[op] == Backend::kNpu;
      }
      live += made_bytes_[op];
      candidate.peak_bytes = std::max(candidate.peak_bytes, live);
      candidate.total_bytes += live;
      for (const size_t stored : reads_[op]) live -= --readers[stored] == 0 ? sizes_bytes_[stored] : 0;
      for (const size_t next : successors_[op]) {
        if (--waiting[next] == 0) make_ready(next);
      }
    }
    return candidate;
  }

 private:
  void Link(size_t from, size_t to) {
    successors_[from].push_back(to);
    ++predecessors_[to];
  }

  // A branch whose first operation frees its input is worth following at once; and so, to its end, is the branch that
  // was begun last.
  Ranks::const_iterator FirstThatFrees(const Ranks& ready, const std::vector<size_t>& preferred,
                                       const std::vector<int>& readers) const {
    constexpr int kMaxLooked = 16;
    int looked = 0;
    for (auto rank = ready.end(); rank != ready.begin() && looked < kMaxLooked; ++looked) {
      const size_t op = preferred[*--rank];
      int64_t freed = 0;
      for (const size_t stored : reads_[op]) freed += readers[stored] == 1 ? sizes_bytes_[stored] : 0;
      if (freed >= made_bytes_[op]) return rank;
    }
    return ready.begin();
  }

  size_t count_;
  std::vector<Backend> backends_;
  std::vector<int64_t> sizes_bytes_, made_bytes_;  // By value, and by operation.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::vector<std::pmr::vector<size_t>> reads_, successors_;
  std::vector<int> predecessors_, readers_;
  std::vector<size_t> storage_;  // By value: the value that it is a view of, or itself.
};

}  // namespace

bool OrderOperations(Graph& graph) {
  const OrderSearch search(graph);
  std::vector<OrderSearch::Candidate> candidates;
  std::vector<Backend> sides = {Backend::kNpu};
  if (search.uses_cpu()) sides.push_back(Backend::kCpu);
  const std::vector<size_t> on_demand = search.DemandOrder();
  for (const std::vector<size_t>& preferred : {search.SourceOrder(), on_demand}) {
    for (const bool frees_first : {false, true}) {
      for (const Backend side : sides) candidates.push_back(search.Play(preferred, side, frees_first));
    }
  }
  for (const Backend side : sides)
    candidates.push_back(search.Play(search.Postponed(on_demand, side), Backend::kEither, false));
  const std::vector<size_t> order = std::ranges::min(candidates, {}, [](const auto& c) {
                                      return std::tuple(c.runs, c.peak_bytes, c.total_bytes);
                                    }).order;
  std::vector<Operation> ordered;
  ordered.reserve(order.size());
  for (const size_t op : order) {
    for (const ValueId result : graph.operations[op].results)
      graph[result].producer = static_cast<OpId>(ordered.size());
    ordered.push_back(std::move(graph.operations[op]));
  }
  graph.operations = std::move(ordered);
  return !std::ranges::is_sorted(order);
}

}  // namespace carina
