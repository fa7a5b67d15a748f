#pragma once

#include <array>
#include <map>
#include <span>

#include "core/graph/ir/builder.h"
#include "core/hardware/timing/prices.h"
#include "core/layers/channels/selection.h"

namespace carina {

// Takes channels out of a map in the cheapest way: by slices, by convolutions with one-hot weights, or within the
// convolution that reads them. A selection's source must have rank 4, and its result is in NHWC whatever its `outer`.
class Picker {
 public:
  Picker(GraphBuilder& graph, const Prices& prices) : graph_(graph), prices_(prices) {}

  // A map with just the selected channels, in their order.
  ValueId Pick(const Selection& selection);

  // Whether that is faster than one copy that moves the elements singly. On a small map the weights can cost more.
  bool BeatsSingleElements(const Selection& selection);

  // Whether a convolution that reads the selection should read the channels between too, with weights of zero, and so
  // spare picking them.
  bool ShouldReadGaps(const Selection& selection, const Conv& conv, const TensorType& result);

  // The convolution as it reads the selection's source. Its input has the shape `input`, but for the depth.
  Conv ReadingSource(const Selection& selection, Conv conv, Shape input);

 private:
  using Channels = std::span<const int64_t>;

  // The selection, cut into pieces that each take one operation.
  struct Plan {
    std::vector<Channels> pieces;
    double cycles = 0;
  };
  Plan BestPlan(const Selection& selection);
  double CyclesOfPiece(const TensorType& source, Channels piece);

  GraphBuilder& graph_;
  const Prices& prices_;
  std::map<std::array<int64_t, 5>, double> known_cycles_;
};

}  // namespace carina
