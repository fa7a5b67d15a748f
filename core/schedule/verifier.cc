#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/schedule/schedule.h"

namespace carina {
namespace {

// Plays the stripes through, remembering for each stretch of memory which row of which buffer it holds.
class RowTracker {
 public:
  RowTracker(const Schedule& schedule, const npu::Program& program) : schedule_(schedule), program_(program) {}

  void WriteAll(npu::BufferId id) { Write(id, {0, program_[id].shape.height}); }
  void ReadAll(npu::BufferId id) const { Read(id, {0, program_[id].shape.height}); }
  void Write(const npu::Map& map) {
    ForEachRow(map, [&](Range rows) { Write(map.buffer, rows); });
  }
  void Read(const npu::Map& map) const {
    ForEachRow(map, [&](Range rows) { Read(map.buffer, rows); });
  }

 private:
  // Byte b of the stretch holds byte b - origin of the buffer.
  struct Stretch {
    int64_t end;
    npu::BufferId buffer;
    int64_t origin;
  };
  using Address = std::pair<Region, int64_t>;

  template <typename Visit>
  void ForEachRow(const npu::Map& map, Visit visit) const {
    const int64_t row_bytes = program_[map.buffer].row_bytes(), across = (map.shape.width - 1) * map.stride_x;
    const auto rows = [&](int64_t first, int64_t last) -> Range {
      return {
          (std::min(first, last) + std::min<int64_t>(across, 0)) / row_bytes,
          (std::max(first, last) + std::max<int64_t>(across, 0) + map.shape.depth * SizeOf(map.type) - 1) / row_bytes +
              1};
    };
    if (map.shape.width > 1 && std::abs(map.stride_x) > row_bytes) {  // Its columns skip rows too.
      for (int64_t x = 0; x < map.shape.width; ++x) {
        ForEachRow(npu::PartOf(map, {Range{0, map.shape.height}, {x, x + 1}, {0, map.shape.depth}}), visit);
      }
      return;
    }
    if (std::abs(map.stride_y) <= row_bytes)
      return visit(rows(map.offset, map.offset + (map.shape.height - 1) * map.stride_y));
    for (int64_t y = 0, at = map.offset; y < map.shape.height; ++y, at += map.stride_y) visit(rows(at, at));
  }

  // Calls visit(first address, stretch) for the rows, in as many parts as the ring makes.
  template <typename Visit>
  void ForEachStretch(npu::BufferId id, Range rows, Visit visit) const {
    const Storage& storage = schedule_.storage[static_cast<size_t>(id)];
    if (storage.live.empty()) return;
    const int64_t pitch = RowPitch(program_[id], storage.bricks),
                  ring = storage.ring_rows > 0 ? storage.ring_rows : INT64_MAX;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t count = std::min(rows.end - row, ring - row % ring), begin = storage.offset + row % ring * pitch;
      visit(Address{storage.region, begin}, Stretch{begin + count * pitch, id, begin - row * pitch});
      row += count;
    }
  }

  void Split(const Address& at) {
    auto before = stretches_.lower_bound(at);
    if (before == stretches_.begin() || (--before)->first.first != at.first || before->second.end <= at.second) return;
    stretches_[at] = before->second;
    before->second.end = at.second;
  }

  void Write(npu::BufferId id, Range rows) {
    ForEachStretch(id, rows, [&](const Address& begin, const Stretch& stretch) {
      const Address end{begin.first, stretch.end};
      Split(begin);
      Split(end);
      stretches_.erase(stretches_.lower_bound(begin), stretches_.lower_bound(end));
      stretches_[begin] = stretch;
    });
  }

  void Read(npu::BufferId id, Range rows) const {
    ForEachStretch(id, rows, [&](Address at, const Stretch& wanted) {
      while (at.second < wanted.end) {
        auto found = stretches_.upper_bound(at);
        CARINA_CHECK(found != stretches_.begin() && (--found)->first.first == at.first &&
                         found->second.end > at.second && found->second.buffer == id &&
                         found->second.origin == wanted.origin,
                     "rows {} to {} of buffer {} are not in memory when they are read", rows.begin, rows.end - 1,
                     static_cast<uint32_t>(id));
        at.second = found->second.end;
      }
    });
  }

  const Schedule& schedule_;
  const npu::Program& program_;
  std::map<Address, Stretch> stretches_;
};

void Play(const npu::Layer& layer, Range rows, RowTracker& tracker) {
  npu::Box box = npu::WholeOf(layer.shape);
  box[0] = rows;
  layer.ForEachRead([&](const npu::Stage& stage, const npu::Input& input) {
    tracker.Read(npu::PartOf(input.map, InputBox(layer, stage, input, box)));
  });
  tracker.Write(npu::PartOf(layer.output, OutputBox(layer, box)));
}

}  // namespace

void Verify(const Schedule& schedule, const npu::Program& program) {
  using enum npu::Buffer::Role;
  RowTracker tracker(schedule, program);
  const auto buffer_count = static_cast<uint32_t>(program.buffers.size());
  for (uint32_t id = 0; id < buffer_count; ++id) {
    if (program.buffers[id].role == kInput || program.buffers[id].role == kVariable)
      tracker.WriteAll(npu::BufferId{id});
  }
  std::vector<int64_t> rows_done(program.steps.size());
  for (const Group& group : schedule.groups) {
    if (const auto* call = std::get_if<npu::HostCall>(&program.steps[group.steps.begin])) {
      for (const npu::BufferId id : call->writes) tracker.WriteAll(id);
      for (const npu::BufferId id : call->reads) tracker.ReadAll(id);
    }
    for (const Stripe& stripe : group.stripes) {
      Play(*program.layer(stripe.step), stripe.rows, tracker);
      rows_done[stripe.step] += stripe.rows.size();
    }
  }
  for (int64_t step = 0; step < std::ssize(program.steps); ++step) {
    CARINA_CHECK(program.layer(step) == nullptr || rows_done[step] == program.layer(step)->shape.height,
                 "step {} is incomplete", step);
  }
  for (uint32_t id = 0; id < buffer_count; ++id) {
    const npu::Buffer& buffer = program.buffers[id];
    if (buffer.role == kVariable || std::ranges::count(program.output_tensors, buffer.tensor) > 0)
      tracker.ReadAll(npu::BufferId{id});
  }
}

}  // namespace carina
