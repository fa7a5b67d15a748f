#include "core/layers/channels/fold_channels.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/base/overloaded.h"
#include "core/hardware/target/features.h"
#include "core/layers/channels/picker.h"
#include "core/layers/channels/remake.h"

namespace carina {
namespace {

// A plain copy moves runs of this many channels at full speed.
constexpr int64_t kLongRun = 16;
// A join of more pieces is no shuffle, and following each piece would take time.
constexpr size_t kMaxPieces = 64;

// Whether the operation can part channels that were neighbours.
bool MayShuffle(const Graph& graph, const Operation& operation) {
  const auto steps = [](const Lattice& at) { return !at.step.empty() && at.step.back() != 1; };
  return std::visit(Overloaded{[](const Transpose&) { return true; }, [&](const Slice& op) { return steps(op.at); },
                               [&](const Join& op) {
                                 return std::ranges::any_of(op.pieces, [&](const Join::Piece& piece) {
                                   return steps(piece.at) || graph[piece.value].type.depth() == 1;
                                 });
                               },
                               [](const auto&) { return false; }},
                    operation.op);
}

// For each channel, its place among them all in rising order.
std::vector<int64_t> RanksOf(const std::vector<int64_t>& channels) {
  std::vector<int64_t> sorted = channels, ranks;
  std::ranges::sort(sorted);
  for (const int64_t channel : channels) ranks.push_back(std::ranges::lower_bound(sorted, channel) - sorted.begin());
  return ranks;
}

// Entry k goes to place `ranks[k]`. Entries are `size` elements long, and the list may hold several sets of them.
template <typename List>
auto Placed(const List& list, const std::vector<int64_t>& ranks, size_t size = 1) {
  std::vector<typename List::value_type> placed(list.begin(), list.end());
  for (size_t k = 0; list.size() > 1 && k < list.size() / size; ++k) {
    const size_t place = k - k % ranks.size() + ranks[k % ranks.size()];
    std::copy_n(list.begin() + k * size, size, placed.begin() + place * size);
  }
  return placed;
}

// Each shuffled value is remade from its selection, and dies if its readers go to the source themselves.
class Folding {
 public:
  Folding(Graph& graph, const Prices& prices)
      : graph_(graph),
        builder_(graph),
        picker_(builder_, prices),
        // At this depth a one-hot convolution is as slow as a copy of single elements.
        max_depth_(std::min<int64_t>(8 * prices.accelerator().macs, 2048)),
        uses_(CountUses(graph)) {}

  int Run() {
    return Remake(builder_, [this](const Operation& operation) {
      const std::optional<ValueId> value = Replacement(operation);
      if (value) remade_[operation.result()] = *value;
      return value;
    });
  }

 private:
  struct Known {
    Selection selection;
    // It, or a value from which it was moved, has its channels in short runs or apart. Only such values are replaced.
    bool is_shuffled = false;
    std::optional<ValueId> sorted;  // Its channels in the source's order, once picked.
  };

  // A value with the same bytes as the operation's result, if it should be made otherwise.
  std::optional<ValueId> Replacement(const Operation& operation) {
    const TensorType type = graph_[operation.result()].type;
    if (const auto* conv = std::get_if<Conv>(&operation.op); conv != nullptr && conv->groups == 1)
      return IntoWeights(*conv, type);
    std::optional<Known> known = std::visit(Overloaded{[&](const Reshape& op) { return Reshaped(op, type); },
                                                       [&](const Transpose& op) { return Moved(op, op.input); },
                                                       [&](const Slice& op) { return Moved(op, op.input, type.shape); },
                                                       [&](const Join& op) { return Joined(op, type); },
                                                       [&](const auto&) {
                                                         const std::optional<Known> planar =
                                                             OnPlanes(operation.op, type);
                                                         return planar ? planar : InStoredOrder(operation, type);
                                                       }},
                                            operation.op);
    if (!known) return std::nullopt;
    const Selection& selection = known->selection;
    const int64_t runs = CountRuns(selection.channels);
    known->is_shuffled |= selection.outer > 1 || (runs > 1 && runs * kLongRun > std::ssize(selection.channels));
    const Known& kept = known_[operation.result()] = std::move(*known);
    if (!kept.is_shuffled || kept.selection.outer > 1) return std::nullopt;
    const Selection map = AsMap(kept.selection);
    return picker_.BeatsSingleElements(map) ? std::optional(picker_.Pick(map)) : std::nullopt;
  }

  // The value as a selection from itself, if it is worth following.
  std::optional<Known> Fresh(ValueId value) const {
    const TensorType& type = graph_[value].type;
    const bool suits = type.element <= DataType::kInt16 && type.depth() <= max_depth_ && type.elements() > type.depth();
    return suits ? std::optional(Known{WholeOf(value, type)}) : std::nullopt;
  }

  std::optional<Known> Find(ValueId value) const {
    const auto found = known_.find(value);
    return found != known_.end() ? found->second : Fresh(value);
  }

  // Null unless the value is a shuffled map in NHWC.
  Known* Shuffled(ValueId value) {
    const auto found = known_.find(value);
    const bool suits = found != known_.end() && found->second.is_shuffled && found->second.selection.outer == 1 &&
                       std::ssize(found->second.selection.channels) == graph_[value].type.depth();
    return suits ? &found->second : nullptr;
  }

  // The same with a source of rank 4.
  Selection AsMap(Selection selection) {
    const Shape shape = builder_.shape(selection.source);
    const int64_t width = shape[shape.size() - 2];
    if (shape.size() != 4)
      selection.source = builder_.Reshaped(selection.source, {1, selection.pixels / width, width, shape.back()});
    return selection;
  }

  // A map of the known value's channels, in the order in which they are stored.
  ValueId Sorted(Known& known) {
    if (!known.sorted) {
      Selection sorted = AsMap(known.selection);
      std::ranges::sort(sorted.channels);
      known.sorted = picker_.Pick(sorted);
    }
    return *known.sorted;
  }

  std::optional<Known> Reshaped(const Reshape& op, const TensorType& type) const {
    return graph_[op.input].type.element == type.element ? Find(op.input) : std::nullopt;
  }

  // After a transpose or a slice. One that mixes up the pixels of an earlier map may still keep those of its input.
  template <typename Mover, typename... Shapes>
  std::optional<Known> Moved(const Mover& op, ValueId input, const Shapes&... to) const {
    for (const std::optional<Known>& from : {Find(input), Fresh(input)}) {
      if (!from) continue;
      if (std::optional<Selection> moved = After(op, from->selection, graph_[input].type.shape, to...))
        return Known{std::move(*moved), from->is_shuffled};
    }
    return std::nullopt;
  }

  // The pieces are stored side by side, each in the order that it has.
  std::optional<Known> Joined(const Join& op, const TensorType& type) {
    if (op.pieces.size() > kMaxPieces) return std::nullopt;
    std::vector<Known> pieces;
    std::vector<Selection> stored;
    std::vector<Shape> shapes;
    int64_t depth = 0;
    for (const Join::Piece& piece : op.pieces) {
      std::optional<Known> known = Find(piece.value);
      if (!known) return std::nullopt;
      Selection& place = stored.emplace_back(known->selection);
      place.channels = RanksOf(place.channels);
      for (int64_t& channel : place.channels) channel += depth;
      depth += std::ssize(place.channels);
      shapes.push_back(builder_.shape(piece.value));
      pieces.push_back(std::move(*known));
    }
    std::optional<Selection> joined = depth <= max_depth_ ? After(op, stored, shapes, type.shape) : std::nullopt;
    const bool is_shuffled = std::ranges::any_of(pieces, &Known::is_shuffled);
    if (!joined || (!is_shuffled && (joined->outer > 1 || CountRuns(joined->channels) * kLongRun <= depth ||
                                     CountRuns(joined->channels) == 1)))
      return std::nullopt;
    std::vector<ValueId> parts;
    for (Known& piece : pieces) {
      const ValueId part = Sorted(piece);
      Shape shape = builder_.shape(parts.empty() ? part : parts.front());
      shape[3] = builder_.shape(part)[3];
      parts.push_back(builder_.Reshaped(part, shape));
    }
    joined->source = builder_.Concatenated(parts, 3);
    return Known{std::move(*joined), true};
  }

  std::optional<ValueId> IntoWeights(const Conv& op, const TensorType& type) {
    Known* input = Shuffled(op.input);
    if (input == nullptr || !graph_[op.weights].constant || CountRuns(input->selection.channels) == 1)
      return std::nullopt;
    Selection read = AsMap(input->selection);
    const bool is_priced = std::max(op.window.y.stride, op.window.x.stride) <= kMaxStride &&
                           std::max(op.window.y.dilation, op.window.x.dilation) <= kMaxDilation;
    if (!is_priced || !picker_.ShouldReadGaps(read, op, type))
      read = {Sorted(*input), read.pixels, 1, RanksOf(read.channels)};
    return builder_.Add(picker_.ReadingSource(read, op, builder_.shape(op.input)), type);
  }

  // The convolution that makes the value for one reader alone, and so may write the channels in any order.
  std::optional<Conv> WriterInAnyOrder(ValueId value) const {
    if (uses_.at(static_cast<size_t>(value)) != 1) return std::nullopt;
    if (const auto remade = remade_.find(value); remade != remade_.end()) {
      if (graph_[remade->second].type != graph_[value].type) return std::nullopt;
      value = remade->second;
    }
    const std::optional<OpId> producer = graph_[value].producer;
    const Conv* conv = producer ? std::get_if<Conv>(&graph_[*producer].op) : nullptr;
    return conv != nullptr && conv->groups == 1 && graph_[conv->weights].constant ? std::optional(*conv) : std::nullopt;
  }

  // Moves what the operation has for each output channel k to place `ranks[k]`.
  void PlaceOutputs(Op& op, const std::vector<int64_t>& ranks) {
    if (auto* conv = std::get_if<Conv>(&op)) {
      const Tensor weights = builder_.constant(conv->weights).value();
      conv->weights =
          builder_.Constant({weights.type(), Placed(weights.bytes(), ranks, weights.bytes().size() / ranks.size())});
    }
    if (Requant* requant = RequantOf(op)) {
      requant->bias = Placed(requant->bias, ranks);
      requant->scales = Placed(requant->scales, ranks);
    }
  }

  // An operand with its channel k at place `ranks[k]`: a constant, a map that is stored so, or a convolution's result.
  ValueId InOrder(ValueId value, const std::vector<int64_t>& ranks) {
    const TensorType type = builder_.type(value);
    if (const std::optional<Tensor> constant = builder_.constant(value))
      return builder_.Constant({type, Placed(constant->bytes(), ranks, SizeOf(type.element))});
    if (Known* known = Shuffled(value)) return builder_.Reshaped(Sorted(*known), type.shape);
    Op writer = WriterInAnyOrder(value).value();
    PlaceOutputs(writer, ranks);
    const Origin reader = builder_.origin();
    builder_.set_origin(graph_[graph_[value].producer.value()].origin);
    const ValueId placed = builder_.Add(std::move(writer), type);
    builder_.set_origin(reader);
    return placed;
  }

  // Does an operation that treats each channel alone on the channels as they are stored, if that takes no copy. Its
  // result is then shuffled too. That of a resize would be dearer to put in order than its input.
  std::optional<Known> InStoredOrder(const Operation& operation, const TensorType& type) {
    const Op& original = operation.op;
    if (!PassesChannelsOn(graph_, operation) || std::holds_alternative<Resize>(original) ||
        type.element > DataType::kInt16 || type.elements() == type.depth())
      return std::nullopt;
    const auto* conv = std::get_if<Conv>(&original);
    const auto has_channels = [&](ValueId operand) { return graph_[operand].type.depth() > 1; };
    std::optional<std::vector<int64_t>> ranks;
    for (const ValueId operand : OperandsOf(original)) {
      if (graph_[operand].constant || !has_channels(operand)) continue;
      const Known* known = Shuffled(operand);
      if (known == nullptr && WriterInAnyOrder(operand)) continue;
      if (known == nullptr) return std::nullopt;
      const std::vector<int64_t>& channels = known->selection.channels;
      const auto [first, last] = std::ranges::minmax(channels);
      if (last - first >= type.depth() || (ranks && ranks != RanksOf(channels))) return std::nullopt;
      ranks = RanksOf(channels);
    }
    if (!ranks || CountRuns(*ranks) == 1) return std::nullopt;

    Op op = original;
    ForEachOperand(op, [&](ValueId& operand) {
      if ((conv == nullptr || operand != conv->weights) && has_channels(operand)) operand = InOrder(operand, *ranks);
    });
    PlaceOutputs(op, *ranks);
    return Known{{builder_.Add(std::move(op), type), type.elements() / type.depth(), 1, std::move(*ranks)}, true};
  }

  // Elementwise work on maps that were turned into planes is done on the maps, in the order of the first.
  std::optional<Known> OnPlanes(Op op, const TensorType& type) {
    const bool is_pointwise = std::holds_alternative<Elementwise>(op) || std::holds_alternative<Rescale>(op);
    if (!is_pointwise || RequantOf(op)->per_channel() || type.element > DataType::kInt16) return std::nullopt;
    const auto is_scalar = [&](ValueId operand) { return graph_[operand].type.elements() == 1; };
    Known* first = nullptr;
    for (const ValueId operand : OperandsOf(op)) {
      if (is_scalar(operand)) continue;
      const auto found = known_.find(operand);
      if (found == known_.end() || graph_[operand].type.shape != type.shape) return std::nullopt;
      if (first == nullptr) first = &found->second;
      const Selection& selection = found->second.selection;
      if (selection.outer == 1 || selection.outer != first->selection.outer ||
          selection.pixels != first->selection.pixels)
        return std::nullopt;
    }
    if (first == nullptr) return std::nullopt;
    const std::vector<int64_t> ranks = RanksOf(first->selection.channels);
    const Shape shape = builder_.shape(Sorted(*first));
    ForEachOperand(op, [&](ValueId& operand) {
      if (is_scalar(operand)) {
        operand = builder_.Reshaped(operand, {});
        return;
      }
      Selection alike = AsMap(known_.at(operand).selection);
      alike.channels = Placed(alike.channels, ranks);
      operand = builder_.Reshaped(
          std::ranges::is_sorted(alike.channels) ? Sorted(known_.at(operand)) : picker_.Pick(alike), shape);
    });
    const ValueId result = builder_.Add(std::move(op), {type.element, shape});
    return Known{{result, first->selection.pixels, first->selection.outer, ranks}, true};
  }

  Graph& graph_;
  GraphBuilder builder_;
  Picker picker_;
  int64_t max_depth_;
  std::map<ValueId, Known> known_;
  std::map<ValueId, ValueId> remade_;
  std::vector<int> uses_;  // Of the values that the graph had at the start.
};

}  // namespace

int FoldChannelOrders(Graph& graph, const Prices& prices) {
  const auto may_shuffle = [&](const Operation& operation) { return MayShuffle(graph, operation); };
  return std::ranges::any_of(graph.operations, may_shuffle) ? Folding(graph, prices).Run() : 0;
}

}  // namespace carina
