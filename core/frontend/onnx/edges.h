#pragma once

// The inputs and outputs of a translated model.

#include <set>
#include <string>
#include <vector>

#include "core/base/edges.h"
#include "core/frontend/onnx/encodings.h"

namespace carina::onnx {

// An output, and the tensor that gives it its values.
struct Output {
  std::string name, source;
};

// The model's own outputs, or those that the user names in their place. A float tensor that is only there to be
// quantised stands for what comes of that, so that the name from the float model serves.
std::vector<Output> OutputsOf(const Model& model, const std::vector<std::string>& wanted);

// The nodes that some outputs depend on.
std::vector<const Node*> NodesFor(const Model& model, const std::vector<Output>& outputs);

// The orders in which the application holds the edges of rank 4. Those are NCHW in the model, unless it transposes one
// from or to NHWC itself.
class EdgeOrders {
 public:
  EdgeOrders(const Model& model, EdgeLayout of_inputs, EdgeLayout of_outputs);

  Order OfInput(const std::string& name, int rank) const;
  Order OfOutput(const std::string& name, int rank) const;

  // Of an input or an output of rank 4, as the application holds it.
  bool IsNchwInput(const std::string& name) const { return nhwc_inputs_.contains(name) != (OfInput(name, 4)[1] == 1); }
  bool IsNchwOutput(const std::string& name) const {
    return nhwc_outputs_.contains(name) != (OfOutput(name, 4)[1] == 1);
  }

 private:
  EdgeLayout of_inputs_, of_outputs_;
  std::set<std::string> nhwc_inputs_, nhwc_outputs_;
};

// An open batch is 1. Throws InputError if another size is open.
Shape ShapeOf(const Input& input);

// `grid` is the one on which the model reads an input of integers, if any.
Value AddInput(Builder& b, const Input& input, const Order& order, const std::optional<Encoding>& grid);
void AddOutput(Builder& b, const std::string& name, const Value& value, const Order& order);

}  // namespace carina::onnx
