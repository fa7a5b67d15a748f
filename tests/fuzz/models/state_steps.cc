// State in resource variables, as streaming models keep it.

#include <algorithm>

#include "tests/fuzz/models/network.h"

namespace carina::fuzz {
namespace {

using enum ElementType;

// A handle to a new variable. It starts at the zero point, at another single value, or with random contents.
int DrawVariable(Network& n, tflite::Tensor like) {
  std::vector<int64_t> values(like.elements(), n.OneIn(4) ? n.Between(0, 100) : like.zero_point());
  if (n.OneIn(3)) std::ranges::generate(values, [&] { return n.Between(0, 127); });
  return n.Variable(n.Constant(std::move(like), values));
}

// The last frames of a stream, with the new one.
std::optional<int> History(Network& n, int x) {
  if (n[x].rank() == 0) return {};
  Shape kept = n.ShapeOf(x);
  const auto outermost = std::ranges::find_if(kept, [](int64_t size) { return size > 1; }) - kept.begin();
  const int axis =
      n.OneIn(4) ? n.Axis(x) : static_cast<int>(n.Between(0, std::min<int64_t>(outermost, n[x].rank() - 1)));
  const int64_t frame = kept[axis];
  kept[axis] = n.Pick({frame, 2 * frame, 3 * frame, n.Between(1, 4 * frame)});
  if (!n.Fits(Product(kept) + n[x].elements())) return {};
  const int handle = DrawVariable(n, n.SameAs(x, kept));
  const int history = n.Read(handle, n.SameAs(x, kept));
  const bool newest_first = n.OneIn(6);
  const int whole = n.Concatenate(newest_first ? std::vector{x, history} : std::vector{history, x}, axis);
  Shape begin(kept.size());
  begin[axis] = newest_first ? 0 : (n.OneIn(6) ? n.Between(0, frame) : frame);
  n.Assign(handle, n.Slice(whole, begin, kept));
  if (n.OneIn(4)) n.results.push_back(history);
  return whole;
}

std::optional<int> Recurrence(Network& n, int x) {
  const int handle = DrawVariable(n, n.SameAs(x, n.ShapeOf(x)));
  const int before = n.Read(handle, n.SameAs(x, n.ShapeOf(x)));
  const int after = n.Binary(n.Pick({"ADD", "SUB", "MUL"}), x, before);
  n.Assign(handle, after);
  n.results.push_back(before);
  return n.OneIn(2) ? after : n.Read(handle, n.SameAs(after, n.ShapeOf(x)));
}

// Variables that pass their contents on to each other, keep them, or turn them round.
std::optional<int> DelayLine(Network& n, int x) {
  const tflite::Tensor like = n.SameAs(x, n.ShapeOf(x));
  std::vector<int> handles, values = {x};
  for (int64_t left = n.Between(1, 3); left > 0; --left) {
    handles.push_back(DrawVariable(n, like));
    values.push_back(n.Read(handles.back(), like));
  }
  for (size_t k = 0; k < handles.size(); ++k) {
    int value = values[n.OneIn(3) ? n.Between(0, std::ssize(handles)) : k];
    if (like.rank() > 0 && n.OneIn(4)) value = n.Add("REVERSE_V2", {value, n.Ints({n.Axis(x)})}, like);
    if (!n.OneIn(10)) n.Assign(handles[k], value);
  }
  return values.back();
}

// As a converter leaves a variable that it was not asked to quantise.
std::optional<int> FloatVariable(Network& n, int x) {
  const tflite::Tensor real{.type = kFloat32, .shape = n.ShapeOf(x)};
  const int handle = n.Variable(n.Constant(real, std::vector<int64_t>(real.elements())));
  const int before = n.Add("QUANTIZE", {n.Read(handle, real)}, n.Like(n.TypeOf(x), real.shape));
  const int after = n.Binary("ADD", x, before);
  n.Assign(handle, n.Add("DEQUANTIZE", {after}, real));
  return after;
}

}  // namespace

std::span<const Step> StateSteps() {
  static constexpr Step kSteps[] = {{4, History}, {2, Recurrence}, {2, DelayLine}, {1, FloatVariable}};
  return kSteps;
}

}  // namespace carina::fuzz
