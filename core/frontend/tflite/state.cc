#include "core/frontend/tflite/state.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/frontend/common/quantization.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

using tflite::ElementType;

// What a model does with one resource variable.
struct ResourceUse {
  std::vector<int> accesses;              // The entry's reads and assignments, in order.
  std::optional<tflite::Tensor> initial;  // The constant that CALL_ONCE assigns.
  bool is_beyond_reach = false;           // Something else uses it too.
};

bool IsRead(const tflite::Operator& op) {
  return op.type == "READ_VARIABLE" && op.inputs.size() == 1 && op.outputs.size() == 1;
}

bool IsAssignment(const tflite::Operator& op) {
  return op.type == "ASSIGN_VARIABLE" && op.inputs.size() == 2 && op.inputs[1] != tflite::kOmitted &&
         op.outputs.empty();
}

// The integers that dequantise to exactly these floats, if there are any.
std::optional<Tensor> ExactlyQuantised(ByteView floats, const tflite::Tensor& like) {
  const TensorType type = GraphTypeOf(like);
  std::vector<int64_t> values;
  for (int64_t i = 0; i < type.elements(); ++i) {
    const auto real = Load<float>(&floats[4 * i]);
    const double steps = std::round(double{real} / like.scale());
    if (!(std::abs(steps) <= UINT16_MAX) || static_cast<float>(steps * like.scale()) != real) return std::nullopt;
    values.push_back(static_cast<int64_t>(steps) + like.zero_point());
    if (Saturate(values.back(), type.element) != values.back()) return std::nullopt;
  }
  return Tensor::FromValues(type, values);
}

class StateAdopter {
 public:
  StateAdopter(tflite::Model& model, StatePlace place, std::deque<Bytes>& constants)
      : model_(model), entry_(model.subgraphs[0]), place_(place), constants_(constants) {}

  void Run() && {
    FindInitialiser();
    for (int number = 0; number < std::ssize(model_.subgraphs); ++number) Survey(number);
    if (uses_.empty()) return;
    producers_.assign(entry_.tensors.size(), nullptr);
    for (const tflite::Operator& op : entry_.operators) {
      for (const int output : op.outputs) producers_[output] = &op;
    }
    for (const auto& [name, use] : uses_) {
      if (!use.is_beyond_reach && Adopt(use)) adopted_.insert(name);
    }
    std::vector<tflite::Operator> operators;
    for (int index = 0; index < std::ssize(entry_.operators); ++index) {
      if (!replacements_.contains(index)) replacements_[index] = {entry_.operators[index]};
      std::ranges::move(replacements_[index], std::back_inserter(operators));
    }
    entry_.operators = std::move(operators);
    DropHandles(entry_);
    if (initialiser_ < 0) return;
    DropHandles(model_.subgraphs[initialiser_]);
    if (model_.subgraphs[initialiser_].operators.empty())
      std::erase_if(entry_.operators, [](const tflite::Operator& op) { return op.type == "CALL_ONCE"; });
  }

 private:
  // Only one subgraph that runs once, before anything else that could reach a variable, gives initial values.
  void FindInitialiser() {
    const auto first = std::ranges::find_if(entry_.operators, [](const tflite::Operator& op) {
      return IsRead(op) || IsAssignment(op) || !op.Callees().empty();
    });
    if (first == entry_.operators.end() || first->type != "CALL_ONCE") return;
    const std::vector<int> callees = first->Callees();
    if (callees.size() != 1 || std::ranges::count(entry_.operators, "CALL_ONCE", &tflite::Operator::type) > 1) return;
    int64_t calls = std::ranges::count(model_.signatures, callees[0], &tflite::Signature::subgraph);
    for (const tflite::Subgraph& subgraph : model_.subgraphs) {
      for (const tflite::Operator& op : subgraph.operators) calls += std::ranges::count(op.Callees(), callees[0]);
    }
    if (calls == 1) initialiser_ = callees[0];
  }

  void Survey(int number) {
    const tflite::Subgraph& subgraph = model_.subgraphs[number];
    const std::map<int, std::string> variables = VariablesByHandle(subgraph);
    const auto use_of = [&](int tensor) { return variables.contains(tensor) ? &uses_[variables.at(tensor)] : nullptr; };
    for (const auto& [handle, name] : variables) uses_.try_emplace(name);
    for (const int output : subgraph.outputs) {
      if (ResourceUse* use = use_of(output)) use->is_beyond_reach = true;
    }
    for (int index = 0; index < std::ssize(subgraph.operators); ++index) {
      const tflite::Operator& op = subgraph.operators[index];
      for (size_t k = 0; k < op.inputs.size(); ++k) {
        ResourceUse* use = use_of(op.inputs[k]);
        if (use == nullptr) continue;
        if (k == 0 && number == 0 && (IsRead(op) || IsAssignment(op))) {
          use->accesses.push_back(index);
        } else if (k == 0 && number == initialiser_ && IsAssignment(op) && IsPlainConstant(subgraph, op.inputs[1])) {
          use->initial = subgraph.tensors[op.inputs[1]];
        } else {
          use->is_beyond_reach = true;
        }
      }
    }
  }

  static bool IsPlainConstant(const tflite::Subgraph& subgraph, int index) {
    const tflite::Tensor& tensor = subgraph.tensors[index];
    return tensor.is_constant() && !tensor.is_variable && !tensor.is_sparse();
  }

  // The tensor that an access reads into, or assigns.
  int ValueOf(int access) const {
    const tflite::Operator& op = entry_.operators[access];
    return IsRead(op) ? op.outputs[0] : op.inputs[1];
  }

  // The tensor that an assignment stores: its value, or the integers of which that is the dequantised form.
  int StoredBy(int assignment) const {
    const int value = ValueOf(assignment);
    const tflite::Operator* producer = producers_[value];
    const bool dequantises = producer != nullptr && producer->type == "DEQUANTIZE" && producer->inputs.size() == 1 &&
                             producer->inputs[0] != tflite::kOmitted &&
                             entry_.tensors[producer->inputs[0]].quantization.scales.size() == 1;
    return dequantises ? producer->inputs[0] : value;
  }

  // A tensor like those that the variable would store, if all accesses agree on one that the NPU can hold.
  std::optional<tflite::Tensor> StoredForm(const ResourceUse& use) const {
    const tflite::Tensor& first = entry_.tensors[ValueOf(use.accesses.front())];
    const bool is_float = first.type == ElementType::kFloat32;
    std::optional<tflite::Tensor> stored;
    for (const int access : use.accesses) {
      const tflite::Tensor& value = entry_.tensors[ValueOf(access)];
      if (value.type != first.type || value.elements() != first.elements() || value.has_open_shape() ||
          value.is_variable || value.is_sparse())
        return std::nullopt;
      if (IsRead(entry_.operators[access]) || !is_float) continue;
      const tflite::Tensor& integers = entry_.tensors[StoredBy(access)];
      if (integers.elements() != first.elements() || integers.is_variable || integers.is_sparse() ||
          (stored && (integers.type != stored->type || integers.quantization != stored->quantization)))
        return std::nullopt;
      stored = integers;
    }
    if (!is_float) stored = first;
    if (!stored || !IsIntegerData(stored->type) || BitsOf(stored->type) < 8 || BitsOf(stored->type) > 32 ||
        first.elements() == 0)
      return std::nullopt;
    return tflite::Tensor{first.name, stored->type, first.shape, stored->quantization};
  }

  std::optional<Tensor> InitialContentsOf(const ResourceUse& use, const tflite::Tensor& stored) const {
    const tflite::Tensor& first = entry_.tensors[ValueOf(use.accesses.front())];
    if (!use.initial || use.initial->type != first.type || use.initial->elements() != first.elements())
      return std::nullopt;
    if (first.type == ElementType::kFloat32) return ExactlyQuantised(use.initial->data, stored);
    return ContentsOf(*use.initial);
  }

  bool Adopt(const ResourceUse& use) {
    if (use.accesses.empty()) return true;
    const std::optional<tflite::Tensor> stored = StoredForm(use);
    if (!stored) return false;
    std::vector<int> load_inputs;
    tflite::Tensor variable = *stored;
    variable.is_variable = true;
    variable.quantization = {{1}, {0}};
    if (IsRead(entry_.operators[use.accesses.front()])) {
      const std::optional<Tensor> initial = InitialContentsOf(use, *stored);
      if (!initial) return false;
      const ByteView bytes = initial->bytes();
      // The runtime fills int8 with its zero point, and any other type with 0.
      const bool chooses_fill = variable.type == ElementType::kInt8 && place_ == StatePlace::kArena;
      const uint8_t fill = chooses_fill ? bytes[0] : 0;
      if (std::ranges::count(bytes, fill) == std::ssize(bytes)) {
        variable.quantization.zero_points = {static_cast<int8_t>(fill)};
      } else {
        tflite::Tensor constant = *stored;
        constant.data = constants_.emplace_back(bytes.begin(), bytes.end());
        load_inputs = {AddTensor(constant), StartedFlag()};
      }
    }
    const int state = AddTensor(variable);
    load_inputs.insert(load_inputs.begin(), state);
    for (const int access : use.accesses) {
      const tflite::Operator& op = entry_.operators[access];
      const bool is_float = entry_.tensors[ValueOf(access)].type == ElementType::kFloat32;
      std::vector<tflite::Operator>& replacement = replacements_[access];
      if (IsAssignment(op)) {
        const int value = is_float ? StoredBy(access) : ValueOf(access);
        replacement.push_back({.type = std::string(kStoreState), .inputs = {state, value}, .label = op.label});
        continue;
      }
      const int loaded = is_float ? AddTensor(*stored) : op.outputs[0];
      replacement.push_back(
          {.type = std::string(kLoadState), .inputs = load_inputs, .outputs = {loaded}, .label = op.label});
      if (!is_float) continue;
      entry_.tensors[loaded].shape = entry_.tensors[op.outputs[0]].shape;
      replacement.push_back(
          {.type = "DEQUANTIZE", .inputs = {loaded}, .outputs = op.outputs, .version = 2, .label = op.label});
      replacement.back().label->type = "DEQUANTIZE";
    }
    return true;
  }

  int StartedFlag() {
    if (started_ < 0)
      started_ = AddTensor({.name = "started", .shape = {1}, .quantization = {{1}, {0}}, .is_variable = true});
    return started_;
  }

  int AddTensor(tflite::Tensor tensor) {
    entry_.tensors.push_back(std::move(tensor));
    return static_cast<int>(entry_.tensors.size() - 1);
  }

  // With the initialiser's assignments, which are all that still uses them.
  void DropHandles(tflite::Subgraph& subgraph) const {
    const std::map<int, std::string> variables = VariablesByHandle(subgraph);
    const auto is_adopted = [&](int tensor) {
      return variables.contains(tensor) && adopted_.contains(variables.at(tensor));
    };
    std::erase_if(subgraph.operators, [&](const tflite::Operator& op) {
      return std::ranges::any_of(op.inputs, is_adopted) || std::ranges::any_of(op.outputs, is_adopted);
    });
  }

  tflite::Model& model_;
  tflite::Subgraph& entry_;
  StatePlace place_;
  std::deque<Bytes>& constants_;
  int initialiser_ = -1, started_ = -1;
  std::map<std::string, ResourceUse> uses_;
  std::set<std::string> adopted_;
  std::vector<const tflite::Operator*> producers_;             // By the entry's tensors as they came.
  std::map<int, std::vector<tflite::Operator>> replacements_;  // By the entry's operators.
};

}  // namespace

void AdoptState(tflite::Model& model, StatePlace place, std::deque<Bytes>& constants) {
  if (place != StatePlace::kRuntime) StateAdopter(model, place, constants).Run();
}

std::map<int, std::string> VariablesByHandle(const tflite::Subgraph& subgraph) {
  std::map<int, std::string> variables;
  for (const tflite::Operator& op : subgraph.operators) {
    if (op.type != "VAR_HANDLE" || op.outputs.size() != 1) continue;
    variables[op.outputs[0]] =
        op.options.Get<std::string>("container") + '\0' + op.options.Get<std::string>("shared_name");
  }
  return variables;
}

}  // namespace carina
