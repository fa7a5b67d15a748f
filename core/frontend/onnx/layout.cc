#include "core/frontend/onnx/layout.h"

#include <algorithm>
#include <numeric>

#include "core/frontend/onnx/strided.h"

namespace carina::onnx {
namespace {

Layout Merged(const std::vector<Run>& runs) {
  Layout layout;
  for (const Run& run : runs) {
    if (run.size == 1) continue;
    if (!layout.empty() && layout.back().stride == run.size * run.stride) {
      layout.back() = {layout.back().size * run.size, run.stride};
    } else {
      layout.push_back(run);
    }
  }
  return layout.size() == 1 ? Layout{} : layout;
}

// The runs that make up each axis. Nothing if an axis ends in the middle of one, and does not divide it.
std::optional<std::vector<Layout>> RunsByAxis(const Value& value) {
  Layout left = value.layout.empty() ? Layout{{value.elements(), 1}} : value.layout;
  std::vector<Layout> axes(value.shape.size());
  for (size_t axis = axes.size(); axis-- > 0;) {
    for (int64_t size = value.shape[axis]; size > 1;) {
      Run& run = left.back();
      const int64_t taken = std::min(size, run.size);
      if (std::max(size, run.size) % taken != 0) return std::nullopt;
      axes[axis].insert(axes[axis].begin(), {taken, run.stride});
      size /= taken;
      run = {run.size / taken, run.stride * taken};
      if (run.size == 1) left.pop_back();
    }
  }
  return axes;
}

// The order in which the value is stored, if each axis is one run. Axes of size 1 go where its tensor has them.
std::optional<Order> StoredOrder(const Builder& b, const Value& value) {
  const std::optional<std::vector<Layout>> runs = RunsByAxis(value);
  if (!runs || std::ranges::any_of(*runs, [](const Layout& axis) { return axis.size() > 1; })) return std::nullopt;
  Order units, others;
  for (int axis = 0; axis < value.rank(); ++axis) (value.shape[axis] == 1 ? units : others).push_back(axis);
  std::ranges::sort(others, std::greater<>(), [&](int axis) { return (*runs)[axis][0].stride; });

  const Shape stored = b.ShapeOf(value.tensor);
  const bool has_same_units = stored.size() == value.shape.size() && std::ranges::count(stored, 1) == std::ssize(units);
  if (!has_same_units && value.layout.empty()) return PlainOrder(value.rank());
  Order order;
  auto unit = units.begin(), other = others.begin();
  for (int place = 0; place < value.rank(); ++place) {
    const bool takes_unit = has_same_units ? stored[place] == 1 : unit != units.end();
    order.push_back(takes_unit ? *unit++ : *other++);
  }
  return order;
}

// A tensor that has the value's elements in ONNX's order, in its shape.
int DenseTensor(Builder& b, const Value& value) {
  if (value.layout.empty()) return b.Reshaped(value.tensor, value.shape);
  Shape sizes = value.shape;
  Order order = StoredOrder(b, value).value_or(Order{});
  if (order.empty()) {
    sizes.clear();
    for (const Run& run : value.layout) sizes.push_back(run.size);
    order = PlainOrder(static_cast<int>(sizes.size()));
    std::ranges::sort(order, std::greater<>(), [&](int run) { return value.layout[run].stride; });
  }
  const int stored = b.Reshaped(value.tensor, Permuted(sizes, order));
  const Order back = Inverse(order);
  const int moved = b.Add("TRANSPOSE", {stored, b.Ints({back.begin(), back.end()})}, b.EncodingOf(stored), sizes);
  return b.Reshaped(moved, value.shape);
}

// The axis of `to` that is axis `axis` of `from`, if a reshape keeps that whole.
std::optional<int> AxisAfterReshape(const Shape& from, int axis, const Shape& to) {
  const int64_t outer = ElementCount(std::span(from).first(axis));
  for (int k = 0; k < std::ssize(to); ++k) {
    if (to[k] == from[axis] && ElementCount(std::span(to).first(k)) == outer) return k;
  }
  return std::nullopt;
}

}  // namespace

Order PlainOrder(int rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order ChannelsLast(int rank) { return WithLast(PlainOrder(rank), {1}); }

Order WithLast(Order order, const std::vector<int>& axes) {
  for (const int axis : axes) {
    std::erase(order, axis);
    order.push_back(axis);
  }
  return order;
}

Order Inverse(const Order& order) {
  Order inverse(order.size());
  for (int place = 0; place < std::ssize(order); ++place) inverse[order[place]] = place;
  return inverse;
}

Shape Permuted(const Shape& values, const Order& order) {
  Shape permuted;
  for (const int axis : order) permuted.push_back(values.at(axis));
  return permuted;
}

int PlaceOf(int axis, const Order& order) { return Inverse(order).at(axis); }

Order OrderFor(const Builder& b, std::span<const Value> values) {
  const int rank = values.front().rank();
  // The last transpose is cheaper before the floats that end a model, which are on the CPU, than after them.
  if (b.ends_model()) return PlainOrder(rank);
  const auto weight = [](const Value& value) {
    return std::tuple(!value.constant, value.elements(), !value.layout.empty());
  };
  const Value& heaviest = *std::ranges::max_element(values, {}, weight);
  if (heaviest.constant) return PlainOrder(rank);
  // What must be moved anyway goes where a convolution would want it.
  return StoredOrder(b, heaviest).value_or(rank == 4 ? ChannelsLast(rank) : PlainOrder(rank));
}

Shape PartsOfLastAxis(const Value& value) {
  const std::optional<std::vector<Layout>> runs = RunsByAxis(value);
  if (!runs || runs->back().empty()) return {value.shape.back()};
  Shape parts;
  for (const Run& run : runs->back()) parts.push_back(run.size);
  return parts;
}

Value Reshaped(Builder& b, Value value, const Shape& shape) {
  CheckShape(shape, Type::kInt8);
  Expect(ElementCount(shape) == value.elements(), "it cannot turn the shape {} into {}", ShapeText(value.shape),
         ShapeText(shape));
  if (value.quantization.scales.size() > 1) {
    const std::optional<int> axis = AxisAfterReshape(value.shape, value.quantization.axis, shape);
    if (!axis) return ConstantValue(NumbersOf(b, value).Reshaped(shape));
    value.quantization.axis = *axis;
  }
  if (value.constant) value.constant = value.constant->Reshaped(shape);
  value.shape = shape;
  return value;
}

Value Transposed(Builder& b, Value value, const Order& order) {
  if (std::ranges::is_sorted(order)) return value;
  const Shape shape = Permuted(value.shape, order);
  if (value.constant) {
    value.constant = Picked(b, *value.constant, shape, {0, Permuted(DenseStrides(value.shape), order)});
    if (value.quantization.scales.size() > 1) value.quantization.axis = PlaceOf(value.quantization.axis, order);
  } else {
    if (!RunsByAxis(value)) value = Held(DenseTensor(b, value), value.shape, PlainOrder(value.rank()), value);
    const std::vector<Layout> by_axis = RunsByAxis(value).value();
    std::vector<Run> runs;
    for (const int axis : order) runs.insert(runs.end(), by_axis[axis].begin(), by_axis[axis].end());
    value.layout = Merged(runs);
  }
  value.shape = shape;
  return value;
}

Value Arranged(Builder& b, const Value& value, const Order& order) {
  const Value moved = Transposed(b, value, order);
  return Held(DenseTensor(b, moved), value.shape, order, value);
}

Value Held(int tensor, const Shape& shape, const Order& order, const Value& like) {
  const Shape strides = Permuted(DenseStrides(Permuted(shape, order)), Inverse(order));
  std::vector<Run> runs;
  for (size_t axis = 0; axis < shape.size(); ++axis) runs.push_back({shape[axis], strides[axis]});
  return {.type = like.type, .shape = shape, .tensor = tensor, .layout = Merged(runs), .table = like.table};
}

Array NumbersOf(Builder& b, const Value& constant) {
  const Array& stored = constant.constant.value();
  const Quantization& grid = constant.quantization;
  if (grid.scales.empty()) return stored;
  const int64_t inner = grid.scales.size() == 1 ? 1 : DenseStrides(constant.shape)[grid.axis];
  return b.Compute(Type::kFloat32, constant.shape, [&](int64_t i) {
    const size_t channel = i / inner % grid.scales.size();
    return (stored[i] - static_cast<double>(grid.zero_points[channel])) * grid.scales[channel];
  });
}

}  // namespace carina::onnx
