#include "core/layers/lower/history.h"

#include <algorithm>

#include "core/layers/lower/view.h"

namespace carina {
namespace {

template <typename Op>
const Op* MadeBy(const Graph& graph, ValueId value) {
  return graph[value].producer ? std::get_if<Op>(&graph[*graph[value].producer].op) : nullptr;
}

}  // namespace

ValueId BeforeReshapes(const Graph& graph, ValueId value) {
  while (const auto* reshape = MadeBy<Reshape>(graph, value)) value = reshape->input;
  return value;
}

bool PaysToShift(int64_t size_bytes, int64_t shift_bytes) {
  // Starting an operation takes about as long as copying this many bytes.
  constexpr int64_t kLeastPieceBytes = 1024;
  return shift_bytes > 0 && (2 * shift_bytes >= size_bytes || shift_bytes >= kLeastPieceBytes);
}

std::optional<ValueId> JoinedHistory(const Graph& graph, const Variable& variable) {
  const ValueId kept = BeforeReshapes(graph, variable.after);
  const auto* slice = MadeBy<Slice>(graph, kept);
  if (slice == nullptr) return std::nullopt;
  const ValueId whole = BeforeReshapes(graph, slice->input);
  const auto* join = MadeBy<Join>(graph, whole);
  if (join == nullptr || graph[whole].type.element != graph[variable.before].type.element) return std::nullopt;
  const auto part = [&](ValueId of, const Lattice& at, ValueId value) {
    return View::Dense({}, graph[of].type).Sliced(at, graph[value].type.shape);
  };
  const bool begins_with_history = std::ranges::any_of(join->pieces, [&](const Join::Piece& piece) {
    const View place = part(whole, piece.at, piece.value);
    return BeforeReshapes(graph, piece.value) == variable.before && place.IsDense() && place.offset == 0;
  });
  const View end = part(slice->input, slice->at, kept);
  const bool shifts = begins_with_history && end.IsDense() && PaysToShift(end.type.size_bytes(), end.offset);
  return shifts ? std::optional(whole) : std::nullopt;
}

}  // namespace carina
