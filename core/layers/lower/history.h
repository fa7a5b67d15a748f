#pragma once

// A streaming layer joins its *history*, which a variable holds, to a new frame, and keeps the end of that for the next
// inference. If the variable's buffer has room for the frame, the history is read where it lies, and then shifted once.

#include <optional>

#include "core/graph/ir/graph.h"

namespace carina {

// The value of which this one is only a reshape, or else itself.
ValueId BeforeReshapes(const Graph& graph, ValueId value);

// Whether moving `size_bytes` down by `shift_bytes` within one buffer, in pieces that do not overlap, beats copying
// them out and back.
bool PaysToShift(int64_t size_bytes, int64_t shift_bytes);

// The Join that begins with the variable's contents and of which it keeps a later part, if it pays to shift that.
std::optional<ValueId> JoinedHistory(const Graph& graph, const Variable& variable);

}  // namespace carina
