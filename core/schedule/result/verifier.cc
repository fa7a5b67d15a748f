#include <algorithm>
#include <map>
#include <set>

#include "core/base/error.h"
#include "core/hardware/command/footprint.h"
#include "core/hardware/isa/fields.h"
#include "core/schedule/result/schedule.h"

namespace carina {
namespace {

// Stands for region 0 where a buffer's number is expected.
constexpr int64_t kConstantsOwner = -1;
// To follow each row of a taller buffer that is written with gaps would take more memory than the buffer has.
constexpr int64_t kMostRowsFollowed = 65536;

// Some bytes of memory, and what they hold: the bytes of `owner` from `from` on.
struct Holding {
  Span place;
  int64_t owner, from;
};

// What each byte of the NPU's writable memories holds.
class Contents {
 public:
  void Put(const Holding& holding) {
    if (Has(holding)) return;
    const Address begin{holding.place.region, holding.place.bytes.begin}, end{begin.first, holding.place.bytes.end};
    SplitAt(begin);
    SplitAt(end);
    stretches_.erase(stretches_.lower_bound(begin), stretches_.lower_bound(end));
    stretches_[begin] = {end.second, holding.owner, begin.second - holding.from};
  }

  bool Has(const Holding& holding) const {
    const Region region = holding.place.region;
    for (int64_t at = holding.place.bytes.begin; at < holding.place.bytes.end;) {
      const auto after = stretches_.upper_bound({region, at});
      if (after == stretches_.begin()) return false;
      const auto& [begin, stretch] = *std::prev(after);
      if (begin.first != region || stretch.end <= at || stretch.owner != holding.owner ||
          stretch.origin != holding.place.bytes.begin - holding.from) {
        return false;
      }
      at = stretch.end;
    }
    return true;
  }

  void Forget(Region region) {
    stretches_.erase(stretches_.lower_bound({region, INT64_MIN}), stretches_.lower_bound({region, INT64_MAX}));
  }

 private:
  using Address = std::pair<Region, int64_t>;
  // Address a of the stretch holds byte a - origin of its owner.
  struct Stretch {
    int64_t end, owner, origin;
  };

  void SplitAt(const Address& at) {
    const auto after = stretches_.lower_bound(at);
    if (after == stretches_.begin()) return;
    auto& [begin, stretch] = *std::prev(after);
    if (begin.first != at.first || stretch.end <= at.second) return;
    stretches_[at] = stretch;
    stretch.end = at.second;
  }

  std::map<Address, Stretch> stretches_;
};

// Calls visit(rows) for the rows of its buffer that a map touches.
template <typename Visit>
void ForEachRowRange(const npu::Map& map, int64_t row_bytes, Visit visit) {
  if (map.shape.width > 1 && std::abs(map.stride_x) > row_bytes) {  // Its columns skip rows too.
    for (int64_t x = 0; x < map.shape.width; ++x)
      ForEachRowRange(npu::PartOf(map, {Range{0, map.shape.height}, {x, x + 1}, {0, map.shape.depth}}), row_bytes,
                      visit);
    return;
  }
  const int64_t across = (map.shape.width - 1) * map.stride_x;
  const auto rows_between = [&](int64_t one_row, int64_t other_row) -> Range {
    const int64_t first_byte = std::min(one_row, other_row) + std::min<int64_t>(across, 0);
    const int64_t last_pixel = std::max(one_row, other_row) + std::max<int64_t>(across, 0);
    return {first_byte / row_bytes, (last_pixel + map.shape.depth * SizeOf(map.type) - 1) / row_bytes + 1};
  };
  if (std::abs(map.stride_y) <= row_bytes)
    return visit(rows_between(map.offset, map.offset + (map.shape.height - 1) * map.stride_y));
  for (int64_t y = 0, at = map.offset; y < map.shape.height; ++y, at += map.stride_y) visit(rows_between(at, at));
}

class Player {
 public:
  Player(const Schedule& schedule, const npu::Program& program)
      : schedule_(schedule), program_(program), made_(program.steps.size()) {
    for (const npu::Buffer& buffer : program.buffers) written_rows_.emplace_back(buffer.shape.height);
  }

  void Play() {
    using enum npu::Buffer::Role;
    const auto buffer_count = static_cast<uint32_t>(program_.buffers.size());
    for (uint32_t id = 0; id < buffer_count; ++id) {
      if (program_.buffers[id].role == kInput || program_.buffers[id].role == kVariable) WriteAll(npu::BufferId{id});
    }
    auto run = schedule_.runs.begin();
    for (int64_t step = 0; step < std::ssize(program_.steps); ++step) {
      if (const auto* call = std::get_if<npu::HostCall>(&program_.steps[step])) {
        // A CPU kernel may write before it has read all, so its results must lie clear of its operands.
        for (const npu::BufferId id : call->writes) WriteAll(id);
        for (const npu::BufferId id : call->reads) ReadAll(id);
        continue;
      }
      if (run != schedule_.runs.end() && run->steps.begin == step) PlayRun(*run++);
      CARINA_CHECK(made_[step] == (IsDropped(program_, schedule_.storage, step) ? 0 : Volume(step)),
                   "step {} makes {} of its {} elements", step, made_[step], Volume(step));
    }
    const std::set<int> outputs(program_.output_tensors.begin(), program_.output_tensors.end());
    for (uint32_t id = 0; id < buffer_count; ++id) {
      const npu::Buffer& buffer = program_.buffers[id];
      if (buffer.role == kVariable || outputs.contains(buffer.tensor)) ReadAll(npu::BufferId{id});
    }
  }

 private:
  int64_t Volume(int64_t step) const { return program_.layer(step)->shape.volume(); }

  void PlayRun(const Run& run) {
    // The driver keeps nothing in these from one stream to the next.
    contents_.Forget(Region::kFast);
    contents_.Forget(Region::kTables);
    for (const Command& command : run.commands) {
      if (command.is_load) {
        const Dma& dma = std::get<Dma>(command.work);
        CARINA_CHECK(dma.source.region == Region::kConstants, "a load for step {} reads no constant", command.step);
        Put({dma.destination, kConstantsOwner, dma.source.bytes.begin});
      } else {
        PlayStep(command);
      }
    }
  }

  void PlayStep(const Command& command) {
    const npu::Layer& layer = *program_.layer(command.step);
    const auto* kernel = std::get_if<Kernel>(&command.work);
    const npu::Box box =
        kernel != nullptr ? kernel->box : npu::Box{command.rows, {0, layer.shape.width}, {0, layer.shape.depth}};
    if (kernel != nullptr) CheckAddresses(*kernel, command.step);

    const Storage& result = StorageOf(layer.output.buffer);
    bool is_in_place = false;
    layer.ForEachRead([&](const npu::Stage& stage, const npu::Input& input) {
      const npu::Map part = npu::PartOf(input.map, InputBox(layer, stage, input, box));
      ForEachRowRange(part, program_[part.buffer].row_bytes(), [&](Range rows) { Read(part.buffer, rows); });
      const Storage& operand = StorageOf(part.buffer);
      is_in_place |= operand.region == result.region && operand.offset == result.offset;
    });
    made_[command.step] += npu::SizeOf(box).volume();
    // A result that lies on its input replaces it only with its last slice, since the others leave channels to read.
    if (is_in_place && box[2].end < layer.shape.depth) return;
    const npu::Map part = npu::PartOf(layer.output, OutputBox(layer, box));
    const npu::Buffer& buffer = program_[part.buffer];
    if (buffer.shape.height > kMostRowsFollowed && result.ring_rows == 0) ClaimWithGaps(part);
    ForEachRowRange(part, buffer.row_bytes(), [&](Range rows) { Write(part.buffer, rows); });
  }

  // The kernel must find each map where its storage says, and each constant in region 0 or where a load has put it.
  void CheckAddresses(const Kernel& kernel, int64_t step) const {
    const Kernel expected =
        KernelFor(program_, *kernel.layer, kernel.box, [&](npu::BufferId id) { return StorageOf(id); });
    const auto check_constant = [&](const Span& read, const Span& source) {
      const bool is_there = read.region == Region::kConstants
                                ? read.bytes == source.bytes
                                : contents_.Has({read, kConstantsOwner, source.bytes.begin});
      CARINA_CHECK(is_there && read.bytes.size() == source.bytes.size(),
                   "step {} does not find the constants from byte {} where it reads them", step, source.bytes.begin);
    };
    const auto check_map = [&](const FeatureMap& map, const FeatureMap& stored) {
      if (stored.region == Region::kConstants) return check_constant(BoundsOf(map)[0], BoundsOf(stored)[0]);
      CARINA_CHECK(map.region == stored.region && map.base == stored.base, "step {} misses one of its maps", step);
    };
    check_map(kernel.output, expected.output);
    for (size_t k = 0; k < expected.inputs.size(); ++k) check_map(kernel.inputs.at(k), expected.inputs[k]);
    for (size_t k = 0; k < expected.weights.size(); ++k) {
      const Span &read = kernel.weights.at(k), &written = expected.weights[k];
      CARINA_CHECK(read.region == written.region && read.bytes == written.bytes, "step {} misses its weights", step);
    }

    const LayerConstants& constants = schedule_.constants[step];
    const auto slice = std::ranges::lower_bound(constants.slices, kernel.box[2], {}, &SliceConstants::channels);
    CARINA_CHECK(slice != constants.slices.end() && slice->channels == kernel.box[2], "step {} lacks a slice", step);
    for (size_t k = 0; k < slice->weights.size(); ++k) check_constant(kernel.weights.at(k), slice->weights[k]);
    for (size_t k = 0; k < slice->scales.size(); ++k) check_constant(kernel.scales.at(k), slice->scales[k]);
    for (size_t k = 0; k < constants.tables.size(); ++k)
      check_constant({Region::kTables, kernel.tables.at(k)}, constants.tables[k]);
  }

  const Storage& StorageOf(npu::BufferId id) const { return schedule_.storage[Index(id)]; }

  size_t OwnerOf(npu::BufferId id) const {
    return Index(IsUnstaged(program_, schedule_.storage, id) ? *program_[id].staged_port : id);
  }

  // Calls visit(holding) for the rows, in as many parts as a ring makes. The separate I/O regions are not followed.
  template <typename Visit>
  void ForEachHolding(npu::BufferId id, Range rows, Visit visit) const {
    const Storage& storage = StorageOf(id);
    if (storage.live.empty() || (storage.region != Region::kArena && storage.region != Region::kFast)) return;
    const int64_t pitch = RowPitch(program_[id], storage.bricks);
    const int64_t ring = storage.ring_rows > 0 ? storage.ring_rows : INT64_MAX;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t count = std::min(rows.end - row, ring - row % ring), begin = storage.offset + row % ring * pitch;
      visit(Holding{{storage.region, {begin, begin + count * pitch}}, static_cast<int64_t>(OwnerOf(id)), row * pitch});
      row += count;
    }
  }

  void Put(const Holding& holding) {
    const auto& [region, bytes] = holding.place;
    const int64_t capacity = region == Region::kArena  ? schedule_.arena_bytes
                             : region == Region::kFast ? schedule_.fast_bytes
                                                       : isa::kTableMemoryBytes;
    CARINA_CHECK(bytes.begin >= 0 && bytes.end <= capacity, "bytes {} to {} lie outside region {}, which has {}",
                 bytes.begin, bytes.end, static_cast<int>(region), capacity);
    contents_.Put(holding);
  }

  void Read(npu::BufferId id, Range rows) const {
    const std::vector<bool>& written = written_rows_[OwnerOf(id)];
    ForEachHolding(id, rows, [&](const Holding& holding) {
      const auto end = written.begin() + rows.end;
      CARINA_CHECK(contents_.Has(holding) && std::find(written.begin() + rows.begin, end, false) == end,
                   "rows {} to {} of buffer {} are not in memory when they are needed", rows.begin, rows.end - 1,
                   Index(id));
    });
  }

  // Takes the memory of the rows from whatever else it held.
  void Claim(npu::BufferId id, Range rows) {
    // Several commands may each write a part of a row, so what the earlier ones wrote must still be there.
    const std::vector<bool>& written = written_rows_[OwnerOf(id)];
    for (int64_t row = rows.begin; row < rows.end;) {
      const auto end = std::find(written.begin() + row, written.begin() + rows.end, !written[row]) - written.begin();
      if (written[row]) Read(id, {row, end});
      row = end;
    }
    ForEachHolding(id, rows, [&](const Holding& holding) { Put(holding); });
  }

  // Claims the rows of a map and the gaps between them as one stretch, which can only make the check stricter.
  void ClaimWithGaps(const npu::Map& map) {
    Range all{INT64_MAX, 0};
    ForEachRowRange(map, program_[map.buffer].row_bytes(),
                    [&](Range rows) { all = {std::min(all.begin, rows.begin), std::max(all.end, rows.end)}; });
    Claim(map.buffer, all);
  }

  void Write(npu::BufferId id, Range rows) {
    Claim(id, rows);
    std::vector<bool>& written = written_rows_[OwnerOf(id)];
    std::fill(written.begin() + rows.begin, written.begin() + rows.end, true);
  }

  void ReadAll(npu::BufferId id) const { Read(id, {0, program_[id].shape.height}); }
  void WriteAll(npu::BufferId id) { Write(id, {0, program_[id].shape.height}); }

  const Schedule& schedule_;
  const npu::Program& program_;
  Contents contents_;
  std::vector<std::vector<bool>> written_rows_;  // By buffer.
  std::vector<int64_t> made_;                    // By step: the elements of its result so far.
};

}  // namespace

void Verify(const Schedule& schedule, const npu::Program& program) { Player(schedule, program).Play(); }

}  // namespace carina
