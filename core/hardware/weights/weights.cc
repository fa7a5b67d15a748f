#include "core/hardware/weights/weights.h"

#include "core/base/error.h"
#include "core/hardware/weights/order.h"
#include "core/hardware/weights/streams.h"

namespace carina {

std::vector<Bytes> EncodeWeights(const Accelerator& accelerator, const Filter& filter, Range channels,
                                 const WeightLayout& layout) {
  const bool depthwise = layout.traversal == Traversal::kDepthwise;
  CARINA_CHECK(channels.begin >= 0 && !channels.empty() && channels.end <= filter.outputs,
               "channels {} to {} are not in a filter of {}", channels.begin, channels.end, filter.outputs);
  CARINA_CHECK(!depthwise || filter.inputs == 1, "a depthwise filter has {} input channels", filter.inputs);
  CARINA_CHECK(!(layout.fast || layout.sparse) || (accelerator.family() == Family::kU85 && !depthwise),
               "fast or sparse weights need a convolution on a U85");

  const weights::Alphabet alphabet = weights::AlphabetOf(filter);
  std::vector<Bytes> streams;
  if (layout.fast) {
    streams.push_back(
        EncodeFastStream(weights::OrderFastWeights(accelerator, filter, channels, layout), alphabet, layout.sparse));
    return streams;
  }
  for (int decoder = 0; decoder < accelerator.weight_decoders; ++decoder) {
    streams.push_back(
        EncodeStandardStream(weights::OrderWeights(accelerator, filter, channels, layout, decoder), alphabet));
  }
  return streams;
}

}  // namespace carina
