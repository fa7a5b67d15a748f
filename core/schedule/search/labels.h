#pragma once

#include <boost/container/static_vector.hpp>
#include <cstdint>

#include "core/schedule/search/path.h"

namespace carina {

// A path up to some step, reduced to what matters for going on from there.
struct Label {
  double cycles = 0;
  double credit_bytes = 0;
  // The live maps that it has put into the far memory: their seats; their bytes, and those times the steps that they
  // still live, which together say how much room they leave; and the cycles that they will yet add.
  uint64_t far_seats = 0;
  int64_t far_bytes = 0, far_byte_steps = 0;
  double owed_cycles = 0;

  // Its last leg, the seats of the maps that were born far in that, and the label that it goes on from.
  Path::Leg leg;
  uint64_t born_far_seats = 0;
  const Label* previous = nullptr;

  double score() const { return cycles + owed_cycles; }
  bool LeavesAsMuchRoomAs(const Label& other) const {
    return far_bytes >= other.far_bytes && far_byte_steps >= other.far_byte_steps;
  }
};

// A few of the paths to one step that no other beats, the best score first. A path with a worse score is kept if it has
// more credit, or leaves more SRAM free. The one that leaves the most is always kept, so the search cannot get stuck.
class Labels {
 public:
  // More labels find no better paths in real networks, and the time grows with their number.
  static constexpr size_t kMaxLabels = 6;
  using List = boost::container::static_vector<Label, kMaxLabels + 1>;

  const List& all() const { return labels_; }

  // Whether a label with the same far maps as `like` and this score is of no use, even with a credit worth
  // `credit_cycles`.
  bool RulesOut(const Label& like, double score, double credit_cycles) const {
    for (const Label& label : labels_) {
      if (label.LeavesAsMuchRoomAs(like)) return label.score() + credit_cycles <= score;
    }
    return false;
  }

  // A byte of credit is worth at most `cycles_per_byte`.
  void Add(const Label& label, double cycles_per_byte);

 private:
  void DropLeastDistinct();

  List labels_;
};

}  // namespace carina
