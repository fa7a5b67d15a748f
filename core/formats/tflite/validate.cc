#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/formats/tflite/file.h"

namespace carina::tflite {
namespace {

void CheckShape(const Tensor& tensor) {
  if (NameOf(tensor.type).empty()) throw InputError("its type {} is unknown", static_cast<int>(tensor.type));
  if (tensor.rank() > kMaxRank) throw InputError("its rank {} exceeds the limit of {}", tensor.rank(), kMaxRank);
  double bytes = std::max(BitsOf(tensor.type), 8) / 8.0;
  for (const int64_t size : tensor.shape) {
    if (size < 0) throw InputError("its shape {} has a negative dimension", ShapeText(tensor.shape));
    bytes *= static_cast<double>(std::max<int64_t>(size, 1));
  }
  if (bytes > kMaxTensorBytes) {
    throw InputError("its shape {} is too large: a tensor must be smaller than 2 GiB", ShapeText(tensor.shape));
  }
  if (tensor.is_constant() && !tensor.is_sparse() && std::ssize(tensor.data) < tensor.size_bytes()) {
    throw InputError("its buffer holds {} bytes, but shape {} of {} needs {}", tensor.data.size(),
                     ShapeText(tensor.shape), NameOf(tensor.type), tensor.size_bytes());
  }
}

void CheckQuantization(const Tensor& tensor) {
  using enum ElementType;
  const bool narrow = tensor.type == kInt4 || tensor.type == kInt8 || tensor.type == kUint8 || tensor.type == kInt16;
  if (!narrow || tensor.elements() == 0) return;
  const auto& [scales, zero_points, named_axis] = tensor.quantization;
  for (const float scale : scales) {
    // Converters give the scale 0 to weights that are all zero.
    if (!std::isfinite(scale) || scale < 0 || (scale == 0 && !tensor.is_constant())) {
      throw InputError("its scale is {}, but must be a positive number", scale);
    }
  }
  const int64_t lowest = tensor.type == kUint8 ? 0 : -Pow2(BitsOf(tensor.type) - 1);
  for (const int64_t zero_point : zero_points) {
    if (zero_point < lowest || zero_point >= lowest + Pow2(BitsOf(tensor.type))) {
      throw InputError("its zero point {} is outside the range of {}", zero_point, NameOf(tensor.type));
    }
  }
  const int axis = tensor.rank() == 1 ? 0 : named_axis;
  if (scales.size() > 1 && (axis < 0 || axis >= tensor.rank() || tensor.shape[axis] != std::ssize(scales))) {
    throw InputError("it has {} scales for axis {} of shape {}", scales.size(), axis, ShapeText(tensor.shape));
  }
}

void CheckTensors(const Subgraph& subgraph) {
  for (size_t index = 0; index < subgraph.tensors.size(); ++index) {
    try {
      Validate(subgraph.tensors[index]);
    } catch (const InputError& error) {
      throw InputError("tensor {} '{}': {}", index, subgraph.tensors[index].name, error.what());
    }
  }
}

void CheckIndex(const Subgraph& subgraph, int tensor, std::string_view user) {
  if (tensor < 0 || tensor >= std::ssize(subgraph.tensors)) {
    throw InputError("{} names tensor {}, which does not exist: there are {} tensors", user, tensor,
                     subgraph.tensors.size());
  }
}

// Follows the tensors from the operators that write them to those that read them.
class FlowChecker {
 public:
  explicit FlowChecker(const Subgraph& subgraph) : subgraph_(subgraph) {
    for (const Tensor& tensor : subgraph.tensors) {
      ready_.push_back(tensor.is_constant() || tensor.is_variable || tensor.elements() == 0);
    }
  }

  void Check() {
    for (const int input : subgraph_.inputs) Define(input, "the list of inputs");
    for (size_t index = 0; index < subgraph_.operators.size(); ++index) {
      const Operator& op = subgraph_.operators[index];
      const std::string user = fmt::format("operator {} {}", index, op.name());
      for (size_t k = 0; k < op.inputs.size(); ++k) {
        if (op.inputs[k] == kOmitted) continue;
        // Nothing writes the scratch tensors of a compiled operator.
        op.runs_on_npu() ? CheckIndex(subgraph_, op.inputs[k], user) : Use(op.inputs[k], user);
      }
      for (const int intermediate : op.intermediates) CheckIndex(subgraph_, intermediate, user);
      // Compiled operators may each write a part of one tensor.
      for (const int output : op.outputs) Define(output, user, op.runs_on_npu());
    }
    for (const int output : subgraph_.outputs) Use(output, "the list of outputs");
  }

 private:
  void Define(int tensor, std::string_view user, bool may_repeat = false) {
    CheckIndex(subgraph_, tensor, user);
    const Tensor& defined = subgraph_.tensors[tensor];
    if (defined.is_constant() || (ready_[tensor] && !may_repeat && defined.elements() > 0 && !defined.is_variable)) {
      throw InputError("{} gives a value to tensor {} '{}', which {}", user, tensor, defined.name,
                       defined.is_constant() ? "is a constant" : "already has one");
    }
    ready_[tensor] = true;
  }

  void Use(int tensor, std::string_view user) const {
    CheckIndex(subgraph_, tensor, user);
    if (ready_[tensor]) return;
    const std::string& name = subgraph_.tensors[tensor].name;
    for (size_t index = 0; index < subgraph_.operators.size(); ++index) {
      if (std::ranges::count(subgraph_.operators[index].outputs, tensor) == 0) continue;
      throw InputError(
          "{} reads tensor {} '{}' before it is written by operator {}: the operators are out of order "
          "or form a cycle",
          user, tensor, name, index);
    }
    throw InputError("{} reads tensor {} '{}', which is never written and is no input or constant", user, tensor, name);
  }

  const Subgraph& subgraph_;
  std::vector<bool> ready_;
};

// The longest chain of calls from a subgraph, itself included. `lengths` remembers it.
int CheckCalls(const Model& model, int subgraph, int depth, std::vector<int>& lengths) {
  if (depth + lengths[subgraph] > kMaxCallDepth) {
    throw InputError("subgraphs call each other in a cycle, or more than {} deep", kMaxCallDepth);
  }
  if (lengths[subgraph] != 0) return lengths[subgraph];
  int longest = 0;
  for (const Operator& op : model.subgraphs[subgraph].operators) {
    for (const int callee : op.Callees()) {
      if (callee < 0 || callee >= std::ssize(model.subgraphs)) {
        throw InputError("{} calls subgraph {}, but there are {}", op.name(), callee, model.subgraphs.size());
      }
      longest = std::max(longest, CheckCalls(model, callee, depth + 1, lengths));
    }
  }
  return lengths[subgraph] = longest + 1;
}

void CheckSignature(const Model& model, const Signature& signature) {
  const std::string user = fmt::format("signature '{}'", signature.key);
  if (signature.subgraph < 0 || signature.subgraph >= std::ssize(model.subgraphs)) {
    throw InputError("{} names subgraph {}, but there are {}", user, signature.subgraph, model.subgraphs.size());
  }
  for (const auto* entries : {&signature.inputs, &signature.outputs}) {
    for (const Signature::Entry& entry : *entries) CheckIndex(model.subgraphs[signature.subgraph], entry.tensor, user);
  }
}

}  // namespace

void Validate(const Tensor& tensor) {
  CheckShape(tensor);
  CheckQuantization(tensor);
}

void Validate(const Model& model) {
  if (model.subgraphs.empty()) throw InputError("the model has no subgraph");
  std::vector<int> lengths(model.subgraphs.size());
  for (int index = 0; index < std::ssize(model.subgraphs); ++index) {
    try {
      CheckTensors(model.subgraphs[index]);
      FlowChecker(model.subgraphs[index]).Check();
    } catch (const InputError& error) {
      if (model.subgraphs.size() == 1) throw;
      throw InputError("subgraph {}: {}", index, error.what());
    }
    CheckCalls(model, index, 0, lengths);
  }
  for (const Signature& signature : model.signatures) CheckSignature(model, signature);
}

}  // namespace carina::tflite
