#include <algorithm>

#include "core/base/error.h"
#include "core/hardware/isa/fields.h"
#include "core/schedule/realise/loads.h"

namespace carina {
namespace {

constexpr int64_t kSlotBytes = isa::u55::kTableSlotBytes;

struct Slot {
  int64_t source = -1;  // Where in region 0 the table begins that this is a part of.
  int64_t free_from = 0;
};

}  // namespace

std::vector<Prefetch> LoadTables(std::vector<Command>& commands, std::span<const LayerConstants> constants,
                                 const Accelerator& accelerator) {
  std::vector<Prefetch> loads;
  std::vector<Slot> slots(isa::kTableMemoryBytes / kSlotBytes);
  const bool are_fragile = accelerator.shram.tables_share_buffers();
  for (int64_t now = 0; now < std::ssize(commands); ++now) {
    auto* kernel = std::get_if<Kernel>(&commands[now].work);
    if (kernel == nullptr) continue;
    for (const Span& table : constants[commands[now].step].tables) {
      if (table.bytes.empty()) {
        kernel->tables.emplace_back();
        if (are_fragile) std::ranges::fill(slots, Slot{});
        continue;
      }
      const int64_t count = table.bytes.size() / kSlotBytes;
      const auto part = [&](int64_t first) { return std::span(slots).subspan(first, count); };
      // -1 if the table is there already, and otherwise the time from which it could be.
      const auto release = [&](int64_t first) {
        const bool is_there = std::ranges::count(part(first), table.bytes.begin, &Slot::source) == count;
        return is_there ? -1 : std::ranges::max(part(first), {}, &Slot::free_from).free_from;
      };
      int64_t best = 0;
      for (int64_t first = count; first < std::ssize(slots); first += count)
        best = release(first) < release(best) ? first : best;
      CARINA_CHECK(release(best) <= now, "the tables of a chain do not fit together");
      kernel->tables.push_back({best * kSlotBytes, (best + count) * kSlotBytes});
      // Where tables share the buffers, a load stops the NPU whenever it comes, so it might as well come late.
      if (release(best) >= 0)
        loads.push_back(
            {{table, {Region::kTables, kernel->tables.back()}}, are_fragile ? now : release(best), {now, now + 1}});
      std::ranges::fill(part(best), Slot{table.bytes.begin, now + 1});
    }
  }
  return loads;
}

}  // namespace carina
