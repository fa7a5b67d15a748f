#include "core/schedule/search/labels.h"

#include <algorithm>
#include <limits>

namespace carina {
namespace {

// Bytes that stay free for this many steps longer count as much as bytes that are free now.
constexpr int64_t kStepsOfFullWorth = 4;

}  // namespace

void Labels::Add(const Label& label, double cycles_per_byte) {
  const auto beats = [&](const Label& a, const Label& b) {
    return a.LeavesAsMuchRoomAs(b) &&
           a.score() + std::max(b.credit_bytes - a.credit_bytes, 0.0) * cycles_per_byte <= b.score();
  };
  if (std::ranges::any_of(labels_, [&](const Label& other) { return beats(other, label); })) return;
  labels_.erase(std::remove_if(labels_.begin(), labels_.end(), [&](const Label& other) { return beats(label, other); }),
                labels_.end());
  labels_.insert(std::ranges::upper_bound(labels_, label.score(), {}, &Label::score), label);
  if (labels_.size() > kMaxLabels) DropLeastDistinct();
}

// Drops the label that has the fewest bytes, of credit or of free SRAM, to show against one with a better score.
void Labels::DropLeastDistinct() {
  const auto roomiest = std::ranges::max_element(labels_, {}, &Label::far_bytes);
  auto dropped = labels_.end();
  double least_advantage = std::numeric_limits<double>::infinity();
  for (auto label = labels_.begin() + 1; label != labels_.end(); ++label) {
    for (auto better = labels_.begin(); better != label && label != roomiest; ++better) {
      const int64_t more_room = std::max(label->far_bytes - better->far_bytes,
                                         (label->far_byte_steps - better->far_byte_steps) / kStepsOfFullWorth);
      const double advantage = std::max(label->credit_bytes - better->credit_bytes, static_cast<double>(more_room));
      if (advantage < least_advantage) std::tie(least_advantage, dropped) = std::pair(advantage, label);
    }
  }
  labels_.erase(dropped);
}

}  // namespace carina
