// TFLite Micro fills its arena from both ends. The tail holds what lasts. The head holds tensors and working buffers,
// and before that, while the model loads, the runtime's temporary tables. docs/hardware/runtime.md has the rule.

#include "core/formats/firmware/arena.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/formats/firmware/head_planner.h"
#include "core/formats/firmware/kernel_memory.h"

namespace carina {
namespace {

// The bytes of the runtime's structures in one phase: fixed ones, and those for each item of the model.
struct StructureBytes {
  int64_t fixed = 0, subgraph = 0, tensor = 0, op = 0, kernel_buffer = 0, head_buffer = 0;
};
constexpr StructureBytes kLasting{.fixed = 176, .subgraph = 8, .tensor = 12, .op = 32, .kernel_buffer = 4};
constexpr StructureBytes kPlanning{.fixed = 160, .subgraph = 4, .tensor = 24, .kernel_buffer = 36, .head_buffer = 40};
constexpr StructureBytes kPreparing{.fixed = 144, .kernel_buffer = 12};

// The offset that the file's plan gives each tensor, subgraph after subgraph.
std::vector<std::optional<int64_t>> PlannedOffsets(const tflite::Model& model, size_t tensors) {
  constexpr size_t kHeaderWords = 3;
  std::vector<std::optional<int64_t>> offsets(tensors);
  for (const tflite::Metadata& entry : model.metadata) {
    if (entry.name != tflite::kMemoryPlan || entry.data.size() < 4 * (kHeaderWords + tensors)) continue;
    for (size_t k = 0; k < tensors; ++k) {
      const auto offset = Load<int32_t>(&entry.data[4 * (kHeaderWords + k)]);
      offsets[k] = offset < 0 ? std::nullopt : std::optional<int64_t>(offset);
    }
  }
  return offsets;
}

// The runtime keeps a full description of each input and output for the application.
int64_t EdgeBytes(const tflite::Subgraph& graph, const std::vector<int>& edges) {
  int64_t bytes = ArenaAligned(4 * std::ssize(edges));
  for (const int edge : edges) {
    const int64_t scales = std::ssize(graph.tensors[edge].quantization.scales);
    bytes += 32 + (scales > 0 ? 16 + 4 * scales : 0);
  }
  return bytes;
}

// A kernel makes a temporary description of each operand while it prepares.
int64_t OperandBytes(const Operands& node) {
  int64_t bytes = 0;
  for (const std::vector<int>* side : {&node.op.inputs, &node.op.outputs}) {
    for (const int tensor : *side) {
      if (tensor != tflite::kOmitted) bytes += 96 + 8 * std::ssize(node.graph.tensors[tensor].quantization.scales);
    }
  }
  return bytes;
}

// The table, and each variable at the size of the first value that it is given.
int64_t ResourceVariableBytes(const tflite::Model& model) {
  using Name = std::pair<std::string, std::string>;
  std::map<Name, int64_t> sizes;
  for (const tflite::Subgraph& graph : model.subgraphs) {
    std::map<const tflite::Tensor*, Name> handles;
    for (const tflite::Operator& op : graph.operators) {
      const Operands node{graph, op};
      if (op.type == "VAR_HANDLE")
        handles[&node.output()] = {op.options.Get<std::string>("container"),
                                   op.options.Get<std::string>("shared_name")};
      if (op.type == "ASSIGN_VARIABLE") sizes.emplace(handles[&node.input(0)], node.input(1).size_bytes());
    }
  }
  const int64_t entries = ResourceVariableCount(model);
  int64_t bytes = entries == 0 ? 0 : 16 + ArenaAligned(20 * entries);
  for (const auto& [name, size] : sizes) bytes += ArenaAligned(size);
  return bytes;
}

class ArenaSizer {
 public:
  explicit ArenaSizer(const tflite::Model& model) : model_(model), graphs_(model.subgraphs.size()) {
    for (size_t index = 0; index < graphs_.size(); ++index) {
      const tflite::Subgraph& graph = model.subgraphs[index];
      graphs_[index].tensors.resize(graph.tensors.size());
      graphs_[index].operators.resize(graph.operators.size());
      tensor_count_ += std::ssize(graph.tensors);
      operator_count_ += std::ssize(graph.operators);
    }
    Enter(0);
  }

  int64_t Bytes() && {
    AddTensors();
    AddKernels();
    const tflite::Subgraph& entry = model_.subgraphs[0];
    tail_bytes_ += BytesOf(kLasting) + ResourceVariableBytes(model_) + EdgeBytes(entry, entry.inputs) +
                   EdgeBytes(entry, entry.outputs);
    return ArenaAligned(tail_bytes_ +
                        std::max({HeadBytes(head_), BytesOf(kPlanning), BytesOf(kPreparing) + most_operand_bytes_}));
  }

 private:
  // In steps, of which each operator and each call of a subgraph takes one. Step 0 is before the start, so a tensor
  // that nothing writes, such as the NPU's scratch, is live from there.
  struct Lifetime {
    int64_t first = 0, last = 0;
  };
  struct Lifetimes {
    std::vector<Lifetime> tensors, operators;
    bool entered = false;
    int64_t last_return = 0;  // The step of the last call but the first. All that the subgraph holds lives until then.
  };

  void Enter(int index) {
    Lifetimes& times = graphs_[index];
    if (std::exchange(times.entered, true)) return Return(index);
    const tflite::Subgraph& graph = model_.subgraphs[index];
    const auto mark = [&](const std::vector<int>& tensors, bool creates) {
      for (const int tensor : tensors) {
        if (tensor == tflite::kOmitted) continue;
        if (creates && times.tensors[tensor].first == 0) times.tensors[tensor].first = step_;
        times.tensors[tensor].last = step_;
      }
    };
    mark(graph.inputs, true);
    for (size_t k = 0; k < graph.operators.size(); ++k) {
      const tflite::Operator& op = graph.operators[k];
      times.operators[k].first = ++step_;
      mark(op.outputs, true);
      for (const int callee : op.Callees()) {
        ++step_;
        Enter(callee);
      }
      mark(op.inputs, false);
      mark(op.outputs, false);
      times.operators[k].last = step_;
    }
    mark(graph.outputs, true);
  }

  void Return(int index) {
    if (std::exchange(graphs_[index].last_return, step_) == step_) return;
    for (const tflite::Operator& op : model_.subgraphs[index].operators) {
      for (const int callee : op.Callees()) Return(callee);
    }
  }

  void AddToHead(int64_t bytes, std::optional<int64_t> offset, Lifetime life, const Lifetimes& graph) {
    head_.push_back({ArenaAligned(bytes), offset, life.first, std::max(life.last, graph.last_return)});
  }

  void AddTensors() {
    const std::vector<std::optional<int64_t>> offsets = PlannedOffsets(model_, tensor_count_);
    auto next_offset = offsets.begin();
    for (size_t index = 0; index < graphs_.size(); ++index) {
      const std::vector<tflite::Tensor>& tensors = model_.subgraphs[index].tensors;
      for (size_t k = 0; k < tensors.size(); ++k) {
        const tflite::Tensor& tensor = tensors[k];
        const std::optional<int64_t> offset = *next_offset++;
        const bool takes_room =
            !tensor.is_constant() && tensor.size_bytes() > 0 && tensor.type != tflite::ElementType::kResource;
        if (tensor.is_variable && !offset) {
          tail_bytes_ += ArenaAligned(tensor.size_bytes());
        } else if (tensor.is_variable || takes_room) {
          AddToHead(tensor.size_bytes(), offset, graphs_[index].tensors[k], graphs_[index]);
        }
      }
    }
  }

  void AddKernels() {
    for (size_t index = 0; index < graphs_.size(); ++index) {
      const tflite::Subgraph& graph = model_.subgraphs[index];
      for (size_t k = 0; k < graph.operators.size(); ++k) {
        const Operands node{graph, graph.operators[k]};
        const KernelMemory memory = KernelMemoryOf(node);
        tail_bytes_ += memory.lasting_bytes;
        kernel_buffer_count_ += std::ssize(memory.buffer_bytes);
        for (const int64_t bytes : memory.buffer_bytes)
          AddToHead(bytes, std::nullopt, graphs_[index].operators[k], graphs_[index]);
        if (!node.op.runs_on_npu()) most_operand_bytes_ = std::max(most_operand_bytes_, OperandBytes(node));
      }
    }
  }

  int64_t BytesOf(const StructureBytes& each) const {
    return each.fixed + each.subgraph * std::ssize(graphs_) + each.tensor * tensor_count_ + each.op * operator_count_ +
           each.kernel_buffer * kernel_buffer_count_ + each.head_buffer * std::ssize(head_);
  }

  const tflite::Model& model_;
  std::vector<Lifetimes> graphs_;
  std::vector<HeadBuffer> head_;
  int64_t step_ = 1;
  int64_t tensor_count_ = 0, operator_count_ = 0, kernel_buffer_count_ = 0;
  int64_t tail_bytes_ = 0, most_operand_bytes_ = 0;
};

}  // namespace

int64_t RuntimeArenaBytes(const tflite::Model& model) { return ArenaSizer(model).Bytes(); }

int ResourceVariableCount(const tflite::Model& model) {
  int64_t count = 0;
  for (const tflite::Subgraph& graph : model.subgraphs)
    count += std::ranges::count(graph.operators, "VAR_HANDLE", &tflite::Operator::type);
  return static_cast<int>(count);
}

Footprint FootprintOf(const tflite::Model& model, int64_t file_bytes) {
  Footprint footprint{.arena_bytes = RuntimeArenaBytes(model), .model_bytes = file_bytes};
  for (const tflite::Subgraph& graph : model.subgraphs) {
    for (const tflite::Operator& op : graph.operators) {
      constexpr size_t kFastScratchInput = 3;
      if (!op.runs_on_npu()) continue;
      footprint.fast_scratch_bytes =
          std::max(footprint.fast_scratch_bytes, Operands{graph, op}.input(kFastScratchInput).size_bytes());
    }
  }
  return footprint;
}

}  // namespace carina
