#include "core/schedule/search/cascade.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "core/base/math.h"

namespace carina {
namespace {

// The first round may make all the leads at once, which saves rounds, if the rings grow by at most this share for it.
constexpr double kMaxRingGrowth = 0.125;

void Widen(Range& range, Range more) { range = {std::min(range.begin, more.begin), std::max(range.end, more.end)}; }

// Whether the rows that it reads move along with the rows that it makes.
bool ReadsInStep(const npu::Layer& layer, const npu::Stage& stage, const npu::Input& input) {
  if (npu::IsElementwise(stage.function)) return input.map.shape.height == layer.shape.height;
  return &input == stage.inputs.data();
}

// Whether a layer reads every other row of a buffer, and writes from each the row before it.
bool FillsRowsBetween(const npu::Layer& layer, const npu::Map& input, const npu::Program& program) {
  const npu::Map& output = layer.output;
  const int64_t row = program[output.buffer].row_bytes();
  return input.buffer == output.buffer && layer.window == Window{} && input.shape.height == output.shape.height &&
         input.stride_y == 2 * row && output.stride_y == 2 * row && output.offset == 0 && input.offset == row;
}

// Stripes must begin at multiples of this, for their inputs to begin at whole rows.
int64_t RowGranule(const npu::Layer& layer) {
  if (!npu::IsResize(layer.function())) return layer.upscales ? 2 : 1;
  return layer.resize_y.numerator / std::gcd(layer.resize_y.numerator, layer.resize_y.denominator);
}

}  // namespace

Cascade::Cascade(const Usage& usage, int64_t end, int64_t rows, bool upward)
    : usage_(usage), end_(end), rows_(rows), upward_(upward) {}

bool Cascade::Extend() {
  const int64_t step = steps().begin - 1;
  if (step < 0 || !usage_.IsStripeable(step)) return false;
  Member member{usage_.program().layer(step), rows_, 0};
  if (!Pace(member)) return false;
  const npu::Layer& layer = *member.layer;
  Flow& output = FlowOf(layer.output.buffer);
  const Range written = RowsWritten(layer, {member.lead - member.rate, member.lead});
  const bool is_last_writer = !output.is_written();
  ++output.accesses;
  Widen(output.written, written);
  output.latest_write_begin = std::max(output.latest_write_begin, written.begin);
  bool is_ordered = true;
  layer.ForEachRead([&](const npu::Stage& stage, const npu::Input& input) {
    if (usage_[input.map.buffer].live.empty()) return;
    // A buffer that is written again later must not be written before this has read it.
    is_ordered &= !FlowOf(input.map.buffer).is_written() ||
                  (is_last_writer && FillsRowsBetween(layer, input.map, usage_.program()));
    AddRead(member, stage, input);
  });
  members_.push_back(member);
  return is_ordered;
}

Cascade::Flow& Cascade::FlowOf(npu::BufferId buffer) {
  const auto found =
      std::find_if(flows_.rbegin(), flows_.rend(), [&](const Flow& flow) { return flow.buffer == buffer; });
  return found != flows_.rend() ? *found : flows_.emplace_back(buffer);
}

bool Cascade::Pace(Member& member) {
  const npu::Layer& layer = *member.layer;
  const Flow& flow = FlowOf(layer.output.buffer);
  const int64_t granule = RowGranule(layer), row_bytes = usage_.program()[layer.output.buffer].row_bytes();
  if (upward_ && layer.shape.height % granule != 0) return false;
  if (!flow.is_read()) {
    // Nobody here waits for it, so it keeps pace with the last layer.
    const int64_t last_height = members_.empty() ? layer.shape.height : members_.front().layer->shape.height;
    member.rate = std::max<int64_t>((rows_ * layer.shape.height + last_height / 2) / last_height, 1);
    return member.rate % granule == 0;
  }
  if (!flow.is_paced || flow.rate * row_bytes % layer.output.stride_y != 0) return false;
  member.rate = flow.rate * row_bytes / layer.output.stride_y;
  // The first of its rows that lies beyond what the readers need. The estimate is off by less than a buffer's row.
  const auto begin_of = [&](int64_t row) { return RowsWritten(layer, {row, row + 1}).begin; };
  int64_t lead = FloorDiv((flow.read.end - begin_of(0) - 1) * row_bytes, layer.output.stride_y);
  while (begin_of(lead) < flow.read.end) ++lead;
  member.lead = RoundUp(lead, granule);
  return member.rate % granule == 0;
}

void Cascade::AddRead(const Member& member, const npu::Stage& stage, const npu::Input& input) {
  const npu::Layer& layer = *member.layer;
  Flow& flow = FlowOf(input.map.buffer);
  const auto read_in = [&](int64_t round) {
    return RowsRead(layer, stage, input, {member.rate * (round - 1) + member.lead, member.rate * round + member.lead});
  };
  // A pace that is no whole number of rows shows as a drift over as many rounds as a row has bytes.
  const int64_t rounds = usage_.program()[flow.buffer].row_bytes();
  const Range read = read_in(0);
  const int64_t rate = read_in(1).begin - read.begin;
  flow.is_paced &= usage_[flow.buffer].by_rows && ReadsInStep(layer, stage, input) && rate > 0 &&
                   read_in(rounds).begin == read.begin + rounds * rate && (!flow.is_read() || flow.rate == rate);
  flow.rate = rate;
  ++flow.accesses;
  Widen(flow.read, read);
}

Range Cascade::BufferRows(const npu::Map& map, Range rows) const {
  const npu::Buffer& buffer = usage_.program()[map.buffer];
  const auto row_of = [&](int64_t row) { return FloorDiv(map.offset + row * map.stride_y, buffer.row_bytes()); };
  return Turned({row_of(rows.begin), row_of(rows.end - 1) + 1}, buffer.shape.height);
}

Range Cascade::RowsRead(const npu::Layer& layer, const npu::Stage& stage, const npu::Input& input, Range rows) const {
  rows = Turned(rows, layer.shape.height);
  return BufferRows(input.map, npu::IsElementwise(stage.function) ? rows : npu::InputReach(layer, 0, rows));
}

Range Cascade::RowsWritten(const npu::Layer& layer, Range rows) const {
  return BufferRows(layer.output, Turned(rows, layer.shape.height));
}

Cascade::Layout Cascade::Lay() const {
  Layout layout;
  LayRings(layout);
  for (const Member& member : members_) {
    layout.last_round = std::max(layout.last_round, CeilDiv(member.layer->shape.height - member.lead, member.rate));
  }
  if (usage_.freedoms().in_place) LayOverlap(layout);
  return layout;
}

void Cascade::LayRings(Layout& layout) const {
  const npu::Program& program = usage_.program();
  std::vector<const Flow*> rolling;
  int64_t steady_bytes = 0, start_bytes = 0, steady_round = 1;
  const auto steady_rows = [](const Flow& flow) {
    return flow.written.end - std::min(flow.read.begin, flow.written.begin);
  };
  for (const Flow& flow : flows_) {
    const npu::Buffer& buffer = program[flow.buffer];
    if (flow.accesses != usage_[flow.buffer].accesses || buffer.role != npu::Buffer::Role::kInternal || !flow.is_read())
      continue;
    rolling.push_back(&flow);
    const int64_t pitch = RowPitch(buffer, usage_[flow.buffer].bricks);
    steady_bytes += steady_rows(flow) * pitch;
    start_bytes += std::max(steady_rows(flow), flow.written.end + flow.rate) * pitch;
    steady_round = std::min(steady_round, FloorDiv(steady_rows(flow) - flow.written.end, flow.rate));
  }
  // The first round makes all of every lead at once, if slightly taller rings allow. Otherwise earlier rounds build
  // them up.
  layout.first_round =
      static_cast<double>(start_bytes) <= (1 + kMaxRingGrowth) * static_cast<double>(steady_bytes) ? 1 : steady_round;

  // A ring that carries nothing over is free outside the steps that use it.
  std::vector<int64_t> changes(members_.size() + 1);
  layout.sram_bytes = usage_.SramBytes(steps());
  for (const Flow* flow : rolling) {
    const npu::Buffer& buffer = program[flow->buffer];
    const BufferUse& use = usage_[flow->buffer];
    const int64_t rows = std::min(std::max(steady_rows(*flow), flow->written.end + flow->rate * layout.first_round),
                                  buffer.shape.height);
    const bool carries = flow->read.begin < flow->latest_write_begin || flow->read.end != flow->written.end ||
                         flow->written.begin != flow->latest_write_begin;
    layout.rings.push_back({flow->buffer, rows, carries});
    const Range live = carries ? steps() : use.live;
    const int64_t bytes = StoredBytes(buffer, {.bricks = use.bricks, .ring_rows = rows});
    changes[live.begin - steps().begin] += bytes;
    changes[live.end - steps().begin] -= bytes;
    layout.sram_bytes -= use.sram_bytes();
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  layout.ring_bytes = *std::ranges::max_element(changes);
  layout.sram_bytes += layout.ring_bytes;
}

void Cascade::LayOverlap(Layout& layout) const {
  const Flow *input = nullptr, *output = nullptr;
  for (const Flow& flow : flows_) {
    const BufferUse& use = usage_[flow.buffer];
    const auto keep_larger = [&](const Flow*& best) {
      best = best == nullptr || use.bytes > usage_[best->buffer].bytes ? &flow : best;
    };
    if (use.sram_bytes() == 0) continue;
    if (!flow.is_written() && flow.is_paced && use.live.end <= end_) keep_larger(input);
    if (!flow.is_read() && use.live.begin >= steps().begin) keep_larger(output);
  }
  if (input == nullptr || output == nullptr) return;

  const auto whole_bytes = [&](npu::BufferId id) {
    return usage_.program()[id].shape.height * RowPitch(usage_.program()[id], usage_[id].bricks);
  };
  const int64_t distance = OverlapDistance(input->buffer, output->buffer, layout);
  const int64_t bytes = RoundDown(std::min(whole_bytes(output->buffer) - distance, whole_bytes(input->buffer)), 16);
  if (bytes <= 0) return;
  layout.overlap = {input->buffer, output->buffer, bytes};
  layout.sram_bytes -= bytes;
}

// How many bytes after the output the input must begin, for no writer to catch up with a reader.
int64_t Cascade::OverlapDistance(npu::BufferId input, npu::BufferId output, const Layout& layout) const {
  const npu::Buffer& from = usage_.program()[input];
  const int64_t input_pitch = RowPitch(from, usage_[input].bricks);
  const int64_t output_pitch = RowPitch(usage_.program()[output], usage_[output].bricks);

  // The first row of the input that a member still needs once it has made some rows.
  constexpr int64_t kNothing = INT64_MAX;
  const auto first_needed = [&](const Member& member, int64_t made) {
    int64_t first = kNothing;
    member.layer->ForEachRead([&](const npu::Stage& stage, const npu::Input& read) {
      if (read.map.buffer != input || made == member.layer->shape.height) return;
      const int64_t row = RowsRead(*member.layer, stage, read, {made, made + 1}).begin;
      first = std::min(first, std::clamp<int64_t>(row, 0, from.shape.height - 1));
    });
    return first;
  };
  // Only a turn in which a member makes rows can matter. Each item of a batch has few of those, among many rounds.
  struct Turn {
    int64_t round;
    const Member* member;
    Range rows;
  };
  std::vector<Turn> turns;
  std::multiset<int64_t> needed = {kNothing};  // By each member that reads the input, after its latest turn.
  for (const Member& member : std::views::reverse(members_)) {
    const int64_t needs = first_needed(member, 0);
    if (needs == kNothing && member.layer->output.buffer != output) continue;
    needed.insert(needs);
    int64_t round = std::max(layout.first_round, FloorDiv(-member.lead, member.rate) + 1);
    for (int64_t made = 0; round <= layout.last_round && made < member.layer->shape.height; ++round) {
      turns.push_back({round, &member, {made, member.MadeBy(round)}});
      made = turns.back().rows.end;
    }
  }
  std::ranges::stable_sort(turns, {}, &Turn::round);

  int64_t distance = 0;
  for (const auto& [round, member, rows] : turns) {
    const int64_t made = rows.end, least = *needed.begin();
    if (member->layer->output.buffer == output && least != kNothing)
      distance = std::max(distance, RowsWritten(*member->layer, {0, made}).end * output_pitch - least * input_pitch);
    auto entry = needed.extract(first_needed(*member, rows.begin));
    entry.value() = first_needed(*member, made);
    needed.insert(std::move(entry));
  }
  return distance;
}

int64_t Cascade::StripeCount(int64_t step, const Layout& layout) const {
  const Member& of = member(step);
  const int64_t first = std::max(layout.first_round, FloorDiv(-of.lead, of.rate) + 1);
  return std::max<int64_t>(CeilDiv(of.layer->shape.height - of.lead, of.rate) - first, 0) + 1;
}

std::vector<Stripe> Cascade::Stripes(const Layout& layout) const {
  std::vector<Stripe> stripes;
  for (int64_t round = layout.first_round; round <= layout.last_round; ++round) {
    for (int64_t step = steps().begin; step < end_; ++step) {
      const Member& of = member(step);
      const Range rows{round == layout.first_round ? 0 : of.MadeBy(round - 1), of.MadeBy(round)};
      if (!rows.empty()) stripes.push_back({step, Turned(rows, of.layer->shape.height)});
    }
  }
  return stripes;
}

}  // namespace carina
