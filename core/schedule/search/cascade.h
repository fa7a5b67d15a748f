#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "core/schedule/result/schedule.h"
#include "core/schedule/search/usage.h"

namespace carina {

// Consecutive layers that take turns in rounds, each making a stripe of its result, so that the maps between them need
// only a few rows.
//
// By the end of round k a layer has made `rate * k + lead` rows. The last layer sets the pace. Each earlier one gets
// the rate at which its readers consume, and the least lead that gives them the rows that their windows reach. All that
// follows from what comes later, so a cascade is planned backwards, a layer at a time.
class Cascade {
 public:
  // It ends before step `end`, whose predecessor makes `rows` rows a round; from the bottom up if `upward`.
  Cascade(const Usage& usage, int64_t end, int64_t rows, bool upward = false);

  // Takes in the step before the first. Returns false if that cannot keep pace, and is then of no further use.
  bool Extend();

  Range steps() const { return {end_ - std::ssize(members_), end_}; }

  // How the rows are kept. A map that only the cascade uses becomes a ring of a few rows, which is always in SRAM.
  struct Layout {
    struct Ring {
      npu::BufferId buffer;
      int64_t rows;
      bool carries;  // Some rows are read in a later round than they are written.
    };
    // The result is written over the rows of an input that have been read for the last time.
    struct Overlap {
      npu::BufferId input, output;
      int64_t bytes;
    };
    int64_t first_round = 1, last_round = 1;
    std::vector<Ring> rings;
    std::optional<Overlap> overlap;
    int64_t ring_bytes = 0;  // At their peak.
    int64_t sram_bytes = 0;  // Of all feature maps that are live meanwhile, if none is far by choice.
  };
  Layout Lay() const;

  int64_t rate(int64_t step) const { return member(step).rate; }
  int64_t StripeCount(int64_t step, const Layout& layout) const;
  std::vector<Stripe> Stripes(const Layout& layout) const;

 private:
  struct Member {
    const npu::Layer* layer;
    int64_t rate, lead;

    int64_t MadeBy(int64_t round) const { return std::clamp<int64_t>(rate * round + lead, 0, layer->shape.height); }
  };

  // What the members do to one buffer. Rows are the buffer's own, in round 0, counted in the direction of work.
  struct Flow {
    npu::BufferId buffer;
    int accesses = 0;
    int64_t rate = 0;      // Of its readers; 0 while there is none.
    bool is_paced = true;  // They all have that rate, and read by rows.
    Range read{INT64_MAX, INT64_MIN}, written{INT64_MAX, INT64_MIN};
    int64_t latest_write_begin = INT64_MIN;

    bool is_read() const { return read.end != INT64_MIN; }
    bool is_written() const { return written.end != INT64_MIN; }
  };

  const Member& member(int64_t step) const { return members_[end_ - 1 - step]; }
  Flow& FlowOf(npu::BufferId buffer);
  bool Pace(Member& member);
  void AddRead(const Member& member, const npu::Stage& stage, const npu::Input& input);

  // The rows of a buffer that some rows of a map, or of a layer's result, touch. Nothing is cut to size.
  Range BufferRows(const npu::Map& map, Range rows) const;
  Range RowsRead(const npu::Layer& layer, const npu::Stage& stage, const npu::Input& input, Range rows) const;
  Range RowsWritten(const npu::Layer& layer, Range rows) const;
  Range Turned(Range rows, int64_t height) const {
    return upward_ ? Range{height - rows.end, height - rows.begin} : rows;
  }

  void LayRings(Layout& layout) const;
  void LayOverlap(Layout& layout) const;
  int64_t OverlapDistance(npu::BufferId input, npu::BufferId output, const Layout& layout) const;

  const Usage& usage_;
  int64_t end_, rows_;
  bool upward_;
  std::vector<Member> members_;  // Last first.
  std::vector<Flow> flows_;
};

}  // namespace carina
