#pragma once

// A model under construction, and the steps that extend it.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "core/formats/tflite/builder.h"

namespace carina::fuzz {

using Shape = std::vector<int64_t>;
using tflite::ElementType;

class Network : public tflite::ModelBuilder {
 public:
  Network(uint32_t seed, int64_t max_elements) : ModelBuilder(seed), max_elements_(max_elements) {}

  // Each step draws from a seed of its own, so that it stays much the same when others are taken out.
  void Reseed(uint32_t seed) { choices_.seed(seed); }
  int64_t Between(int64_t low, int64_t high) { return low + static_cast<int64_t>(choices_() % (high - low + 1)); }
  bool OneIn(int64_t count) { return Between(1, count) == 1; }
  template <typename T>
  T Pick(std::initializer_list<T> values) {
    return values.begin()[Between(0, std::ssize(values) - 1)];
  }
  int Axis(int tensor) { return static_cast<int>(Between(0, (*this)[tensor].rank() - 1)); }
  // Often next to a multiple of 16.
  int64_t Depth();
  tflite::Activation DrawActivation();

  Shape ShapeOf(int tensor) { return (*this)[tensor].shape; }
  ElementType TypeOf(int tensor) { return (*this)[tensor].type; }
  bool Fits(int64_t elements) const { return elements <= max_elements_; }
  // The tensor, or a RESHAPE of it to rank 4.
  int AsMap(int tensor);
  // With the type and the quantisation of `tensor`.
  tflite::Tensor SameAs(int tensor, Shape shape);
  // A constant, an input or an earlier result that has the type of `tensor` and the shape.
  int Partner(int tensor, const Shape& shape);
  // Now and then gives a result a far larger or smaller scale, or an extreme zero point.
  int Skew(int tensor);
  // An ARG_MAX or an ARG_MIN, in 32 or 64 bits. A negative axis counts from the last.
  int PositionOfExtreme(int tensor, int axis, bool largest = true);

  // The quantised tensors that steps may read, the newest last.
  std::vector<int> results;

 private:
  std::mt19937 choices_;
  int64_t max_elements_;
};

// Adds operators that read `x`, and returns their last result. Nothing if it does not suit `x`.
struct Step {
  int weight;
  std::optional<int> (*add)(Network& n, int x);
};

std::span<const Step> LayerSteps();
std::span<const Step> ArithmeticSteps();
std::span<const Step> MovementSteps();
std::span<const Step> ShuffleSteps();
std::span<const Step> OutputUnitSteps();
std::span<const Step> LargeWindowSteps();
std::span<const Step> IdleLaneSteps();
std::span<const Step> RareSteps();
std::span<const Step> DetourSteps();
std::span<const Step> StateSteps();

int64_t Product(const Shape& shape);

}  // namespace carina::fuzz
