#pragma once

// The shapes that each TFLite operator gives its results, from those of its operands.

#include <exception>
#include <functional>
#include <optional>
#include <vector>

#include "core/base/tensor.h"
#include "core/formats/tflite/model.h"

namespace carina {

// The shape of a result depends on something that is only known while the model runs.
class NotKnownYet : public std::exception {};

// What a rule may ask of an operator.
class ShapeOperands {
 public:
  // `contents` gives those of a tensor, if they are known at compile time.
  ShapeOperands(const tflite::Subgraph& subgraph, const tflite::Operator& op,
                std::function<std::optional<Tensor>(int tensor)> contents)
      : subgraph_(subgraph), op_(op), contents_(std::move(contents)) {}

  const tflite::Operator& op() const { return op_; }
  const tflite::Options& options() const { return op_.options; }
  int input_count() const { return static_cast<int>(op_.inputs.size()); }
  bool Has(int input) const { return input < input_count() && op_.inputs[input] != tflite::kOmitted; }

  // These throw NotKnownYet, or InputError if the input is missing or is not what is asked for.
  const tflite::Tensor& TensorOf(int input) const;
  const Shape& In(int input, std::optional<size_t> rank = std::nullopt) const;
  std::vector<int64_t> Ints(int input, std::optional<size_t> count = std::nullopt) const;
  int64_t Int(int input) const { return Ints(input, 1)[0]; }
  // The one value of an input that may also be floating point.
  double Number(int input) const;

 private:
  const tflite::Subgraph& subgraph_;
  const tflite::Operator& op_;
  std::function<std::optional<Tensor>(int)> contents_;
};

// A shape for each result, or nothing if there is no rule for the operator. Throws NotKnownYet, or InputError if the
// operands do not suit the operator. Only what the shapes rest on is checked.
std::optional<std::vector<Shape>> ResultShapes(const ShapeOperands& operands);

}  // namespace carina
