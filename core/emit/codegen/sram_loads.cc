#include <algorithm>
#include <cmath>

#include "core/base/math.h"
#include "core/emit/codegen/loads.h"
#include "core/hardware/command/footprint.h"

namespace carina {
namespace {

// Looking further back finds little more room, and would make the time grow with the square of the layers.
constexpr int64_t kStepsAhead = 64;
constexpr double kLoadWords = 6;

// Constants that are placed as one.
struct Need {
  boost::container::static_vector<Range, 2> sources;  // In region 0.
  Range use;
  std::vector<int64_t> users;

  int64_t bytes() const { return sources[0].size() + (sources.size() > 1 ? sources[1].size() : 0); }
};

struct Rectangle {
  Range bytes, time;
};

template <typename Spans>
Range Hull(const Spans& streams) {
  return {streams.front().bytes.begin, streams.back().bytes.end};
}

// Makes a kernel read from `to` what it read from `from` in region 0.
void Redirect(Kernel& kernel, Range from, const Span& to) {
  const int64_t shift = to.bytes.begin - from.begin;
  const auto move = [&](auto& streams) {
    if (streams.empty() || streams.front().region != Region::kConstants || Hull(streams) != from) return;
    for (Span& stream : streams) stream = {to.region, {stream.bytes.begin + shift, stream.bytes.end + shift}};
  };
  move(kernel.weights);
  move(kernel.scales);
  for (FeatureMap& map : kernel.inputs) {
    const Range bytes = BoundsOf(map)[0].bytes;
    if (map.region != Region::kConstants || bytes.begin < from.begin || bytes.end > from.end) continue;
    map.region = to.region;
    map.base += shift;
  }
}

class NeedFinder {
 public:
  NeedFinder(const std::vector<Command>& commands, const Schedule& schedule, const Machine& machine)
      : commands_(commands), schedule_(schedule), machine_(machine) {}

  // The needs of the commands of one group, in the order of their first use.
  std::vector<Need> Find(Range group) const {
    std::vector<Need> needs;
    std::vector<double> gains;
    const auto note = [&](const decltype(Need::sources)& sources, int64_t user, double gain) {
      const size_t k = std::ranges::find(needs, sources, &Need::sources) - needs.begin();
      if (k == needs.size()) needs.push_back({sources, {user, user}}), gains.push_back(0);
      needs[k].use.end = user + 1;
      needs[k].users.push_back(user);
      gains[k] += gain;
    };
    for (int64_t user = group.begin; user < group.end; ++user) {
      const auto* kernel = std::get_if<Kernel>(&commands_[user].work);
      if (kernel == nullptr) continue;
      if (schedule_.plans[commands_[user].step].buffers_weights) {
        decltype(Need::sources) sources = {Hull(kernel->scales)};
        if (!kernel->weights.empty()) sources.push_back(Hull(kernel->weights));
        note(sources, user, HUGE_VAL);
      }
      for (const FeatureMap& map : kernel->inputs) {
        if (map.region != Region::kConstants || !schedule_.loads_constants) continue;
        const Range bytes = BoundsOf(map)[0].bytes, padded{RoundDown(bytes.begin, 16), RoundUp(bytes.end, 16)};
        Kernel loaded = *kernel;
        Redirect(loaded, padded, {schedule_.sram, padded});
        note({padded}, user, CostOf(*kernel, machine_).alone() - CostOf(loaded, machine_).alone());
      }
    }
    std::vector<Need> worthwhile;
    for (size_t k = 0; k < needs.size(); ++k) {
      const double price =
          kLoadWords * machine_.CyclesPerWord() + static_cast<double>(needs[k].bytes()) * machine_.DmaCyclesPerByte();
      // Nothing hides the load for the stream's first kernel.
      const double latency = needs[k].use.begin == 0 ? machine_.ports[kExternalPort].read_latency : 0;
      if (gains[k] > price + latency) worthwhile.push_back(std::move(needs[k]));
    }
    return worthwhile;
  }

 private:
  const std::vector<Command>& commands_;
  const Schedule& schedule_;
  const Machine& machine_;
};

// Finds room in the plane of addresses and time, for needs that come in the order of their use.
class RoomFinder {
 public:
  RoomFinder(std::vector<Rectangle> maps, int64_t limit) : maps_(std::move(maps)), limit_(limit) {
    std::ranges::sort(maps_, std::greater<>(), [](const Rectangle& map) { return std::pair(map.time, map.bytes); });
  }

  // Nothing is placed before `earliest` any more, and all that is placed next is used before `latest`.
  void MoveWindow(int64_t earliest, int64_t latest) {
    earliest_ = std::max(earliest_, earliest);
    for (; !maps_.empty() && maps_.back().time.begin < latest; maps_.pop_back()) Insert(maps_.back());
    std::erase_if(taken_, [&](const Rectangle& other) { return other.time.end <= earliest_; });
  }

  // The rectangle that begins soonest, but not before `not_before`.
  std::optional<Rectangle> Take(const Need& need, int64_t not_before) {
    Range times{std::min(std::max(earliest_, not_before), need.use.begin), need.use.begin};
    if (!Gap(need, times.end)) return std::nullopt;
    while (!times.empty()) {
      const int64_t middle = (times.begin + times.end) / 2;
      Gap(need, middle) ? times.end = middle : times.begin = middle + 1;
    }
    const int64_t offset = Gap(need, times.end).value();
    const Rectangle room{{offset, offset + need.bytes()}, {times.end, need.use.end}};
    Insert(room);
    next_offset_ = room.bytes.end;
    return room;
  }

  void GiveBack(const Rectangle& room) {
    std::erase_if(taken_, [&](const Rectangle& other) { return other.bytes == room.bytes && other.time == room.time; });
    next_offset_ = -1;
  }

 private:
  void Insert(const Rectangle& rectangle) {
    taken_.insert(std::ranges::upper_bound(taken_, rectangle.bytes.begin, {},
                                           [](const Rectangle& other) { return other.bytes.begin; }),
                  rectangle);
  }

  // Right after the previous need if that is free, so that one DMA can serve both; otherwise in the tightest gap.
  std::optional<int64_t> Gap(const Need& need, int64_t from) const {
    std::optional<Range> best;
    bool continues = false;
    int64_t top = 0;
    const auto consider = [&](Range gap) {
      continues |= gap.begin == next_offset_ && gap.size() >= need.bytes();
      if (gap.size() >= need.bytes() && (!best || gap.size() < best->size())) best = gap;
    };
    for (const Rectangle& other : taken_) {
      if (!other.time.Overlaps({from, need.use.end})) continue;
      consider({top, other.bytes.begin});
      top = std::max(top, other.bytes.end);
    }
    consider({top, limit_});
    if (continues) return next_offset_;
    return best ? std::optional(best->begin) : std::nullopt;
  }

  std::vector<Rectangle> maps_;   // Not yet in the window, latest first.
  std::vector<Rectangle> taken_;  // By address.
  int64_t limit_, earliest_ = 0, next_offset_ = -1;
};

// A rough forecast of when commands run and when the DMA engine is free, to see where it falls behind. A kernel can
// then read its weights itself, on a channel of its own, while the engine goes on to the next ones.
class Forecast {
 public:
  Forecast(const std::vector<Command>& commands, const Machine& machine) : commands_(commands), machine_(machine) {}

  // Needs must come in the order of their use. Returns whether the load is the quicker way, and books it if so.
  bool Book(const Need& need, const Rectangle& room, Region sram) {
    while (std::ssize(starts_) <= need.use.begin)
      starts_.push_back(starts_.back() + Duration(commands_[starts_.size() - 1].work));
    const double latency = machine_.ports[kExternalPort].read_latency;
    const double arrival = std::max(engine_free_, starts_[room.time.begin] + latency) +
                           static_cast<double>(need.bytes()) * machine_.DmaCyclesPerByte();
    double& start = starts_[need.use.begin];
    if (arrival > start && need.users.size() == 1) {
      Kernel kernel = std::get<Kernel>(commands_[need.use.begin].work);
      const Cost direct = CostOf(kernel, machine_);
      for (const Range source : need.sources) Redirect(kernel, source, {sram, source});
      // Where the two channels together overload the port, the engine loses what the kernel takes.
      const double engine_share = machine_.ports[kExternalPort].cycles_per_byte / machine_.DmaCyclesPerByte();
      const double taken =
          std::max(direct.load[kExternalPort] / direct.body + engine_share - 1, 0.0) * direct.body / engine_share;
      if (std::max(start + direct.alone(), engine_free_ + taken) < arrival + CostOf(kernel, machine_).alone() &&
          taken <= arrival - engine_free_) {
        engine_free_ = std::max(engine_free_, start) + taken;
        return false;
      }
    }
    engine_free_ = arrival;
    start = std::max(start, arrival);
    return true;
  }

 private:
  double Duration(const std::variant<Kernel, Dma>& work) const {
    const Cost cost = std::visit([&](const auto& either) { return CostOf(either, machine_); }, work);
    return cost.body + cost.fill;
  }

  const std::vector<Command>& commands_;
  const Machine& machine_;
  std::vector<double> starts_ = {0};
  double engine_free_ = 0;
};

// Early placement can scatter the free space so that a cascade's weights no longer all fit. Then they come just in
// time instead, the largest first.
std::vector<std::optional<Rectangle>> PlaceTogether(const std::vector<Need>& needs, Range group, RoomFinder& finder) {
  std::vector<std::optional<Rectangle>> rooms;
  for (const Need& need : needs) rooms.push_back(finder.Take(need, 0));
  if (std::ranges::all_of(rooms, &std::optional<Rectangle>::has_value)) return rooms;
  std::vector<size_t> order;
  for (size_t k = 0; k < needs.size(); ++k) {
    if (rooms[k]) finder.GiveBack(*rooms[k]);
    order.push_back(k);
  }
  std::ranges::stable_sort(order, std::greater<>(), [&](size_t k) { return needs[k].bytes(); });
  for (const size_t k : order) rooms[k] = finder.Take(needs[k], group.begin);
  return rooms;
}

void AddLoads(const Need& need, const Rectangle& room, Region sram, std::vector<Command>& commands,
              std::vector<Prefetch>& loads) {
  int64_t offset = room.bytes.begin;
  for (const Range source : need.sources) {
    const Span destination{sram, {offset, offset + source.size()}};
    for (const int64_t user : need.users) Redirect(std::get<Kernel>(commands[user].work), source, destination);
    loads.push_back({{{Region::kConstants, source}, destination}, room.time.begin, need.use});
    offset += source.size();
  }
}

}  // namespace

std::vector<Prefetch> LoadIntoSram(std::vector<Command>& commands, const npu::Program& program,
                                   const Schedule& schedule, std::span<const size_t> residents,
                                   const Machine& machine) {
  // For each step of the run, the commands of its group.
  const Range steps{std::ranges::min(commands, {}, &Command::step).step,
                    std::ranges::max(commands, {}, &Command::step).step + 1};
  std::vector<Range> times;
  for (auto group = std::ranges::lower_bound(schedule.groups, steps.begin, {},
                                             [](const Group& group) { return group.steps.begin; });
       std::ssize(times) < steps.size(); ++group) {
    Range time{times.empty() ? 0 : times.back().end, 0};
    for (time.end = time.begin; time.end < std::ssize(commands) && commands[time.end].step < group->steps.end;)
      ++time.end;
    times.insert(times.end(), group->steps.size(), time);
  }
  const auto time_of = [&](int64_t step) {
    return times[std::clamp<int64_t>(step - steps.begin, 0, steps.size() - 1)];
  };

  std::vector<Rectangle> maps;
  for (const size_t id : residents) {
    const Storage& storage = schedule.storage[id];
    maps.push_back({{storage.offset, storage.offset + StoredBytes(program.buffers[id], storage)},
                    {time_of(storage.live.begin).begin, time_of(storage.live.end - 1).end}});
  }

  const NeedFinder needs_of(commands, schedule, machine);
  RoomFinder finder(std::move(maps), schedule.sram_limit);
  Forecast forecast(commands, machine);
  std::vector<Prefetch> loads;
  for (int64_t step = steps.begin; step < steps.end; ++step) {
    const Range group = time_of(step);
    if (step > steps.begin && time_of(step - 1) == group) continue;
    const std::vector<Need> needs = needs_of.Find(group);
    finder.MoveWindow(std::max(time_of(step - kStepsAhead).begin, loads.empty() ? 0 : loads.back().release), group.end);
    const bool take_turns = std::ranges::any_of(needs, [](const Need& need) { return need.users.size() > 1; });
    const std::vector<std::optional<Rectangle>> rooms =
        take_turns ? PlaceTogether(needs, group, finder) : std::vector<std::optional<Rectangle>>();
    for (size_t k = 0; k < needs.size(); ++k) {
      const std::optional<Rectangle> room =
          take_turns ? rooms[k] : finder.Take(needs[k], loads.empty() ? 0 : loads.back().release);
      if (!room) continue;
      forecast.Book(needs[k], *room, schedule.sram) ? AddLoads(needs[k], *room, schedule.sram, commands, loads)
                                                    : finder.GiveBack(*room);
    }
  }
  return loads;
}

}  // namespace carina
