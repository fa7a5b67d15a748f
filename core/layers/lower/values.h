#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/layers/lower/emitter.h"
#include "core/layers/program/program.h"

namespace carina {

// Where the graph's values lie while it is lowered.
//
// Slices, transposes and reshapes only derive one view from another, and a copy is made when a reader cannot take the
// view. In the other direction a value may have a home: the place in a later buffer, such as a concatenation or an
// output, where it is wanted. A producer that can write there does. The home is only a wish: whoever needs the value
// there compares places and copies if they differ.
class Values {
 public:
  Values(const Graph& graph, Emitter& emitter);

  const View& view(ValueId value);
  void Define(ValueId value, View view) { views_[Index(value)] = std::move(view); }
  // The same for a view that the operation in hand derives from that of `input`, and so may have to answer for a copy.
  void Derive(ValueId value, ValueId input, View view);
  const std::optional<View>& home(ValueId value) const { return homes_[Index(value)]; }

  // Defines a value at its home if that `suits`, and otherwise in a dense buffer of its own.
  template <typename Suits>
  const View& Place(ValueId value, Suits suits) {
    const bool goes_home = home(value) && !closed_.contains(home(value)->buffer) && suits(*home(value));
    Define(value, goes_home ? *home(value) : emitter_.NewBuffer(graph_[value].type));
    return view(value);
  }

  // A view that `suits`, as a dense one must. A copy that this takes serves later readers too.
  template <typename Suits>
  const View& Read(ValueId value, Suits suits) {
    if (suits(view(value))) return view(value);
    const View from = view(value);
    const Origin cause = CauseOfCopy(value);
    MoveFor(cause, from, Place(value, suits));
    return view(value);
  }

  // Once the CPU has read a tensor, no later copy is placed in it: the runtime may count it as gone.
  void Close(npu::BufferId buffer) { closed_.insert(buffer); }

  // Copies, unless the two are one place.
  void MoveTo(const View& from, const View& to);
  // The same for a value. The copy is reported under the operator that left it in an awkward view, if one did.
  void MoveTo(ValueId value, const View& to) { MoveFor(CauseOfCopy(value), view(value), to); }

  // The dense buffer in which the CPU or the application sees a source tensor.
  const View& port(int tensor) const { return ports_.at(tensor); }

 private:
  static size_t Index(ValueId value) { return static_cast<size_t>(value); }
  Origin CauseOfCopy(ValueId value);
  void MoveFor(const Origin& cause, const View& from, const View& to);
  void AddPort(const Port& port, npu::Buffer::Role role);
  void AddVariable(const Variable& variable);
  void Wish(ValueId value, const std::optional<View>& home);
  void StackIfThin(const Join& join, ValueId result);
  void PassWishBack(const Operation& operation);

  const Graph& graph_;
  Emitter& emitter_;
  std::vector<std::optional<View>> views_, homes_;
  std::vector<int> uses_;
  std::map<ValueId, Origin> movers_;  // For a view that is not dense: the slice or transpose that made it so.
  std::map<int, View> ports_;
  std::set<npu::BufferId> closed_;
};

}  // namespace carina
