// Walks a TOSA block. The graph has no control flow, so the blocks that it calls are inlined where they can be.

#include "core/frontend/tosa/import.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/frontend/common/layers.h"
#include "core/frontend/tosa/node.h"
#include "core/graph/ir/tidy.h"

namespace carina {
namespace {

// Ends the inlining of all that encloses a loop whose number of trips depends on the data.
class NeedsBranches : public std::exception {};

OperatorNote DescribeTosa(const tosa::Model& model, int block, int op) {
  const tosa::Operator& described = model.blocks.at(block).operators.at(op);
  return {block, op, described.type,
          described.outputs.empty() ? "" : model.blocks[block].tensors[described.outputs[0]].name};
}

InputError RefusalOf(const OperatorNote& op, const Refusal& refusal) {
  return InputError("operator {} {} '{}' cannot run on the NPU, and TOSA has no CPU operators: {}{}{}", op.index,
                    op.type, op.name, refusal.reason, refusal.remedy.empty() ? "" : "; ", refusal.remedy);
}

std::vector<ValueId> ValuesFrom(const TosaNode& node, int first) {
  std::vector<ValueId> values;
  for (int k = first; k < node.input_count(); ++k) values.push_back(node.Value(k));
  return values;
}

// Both branches run, and the condition picks the results.
void ImportCondIf(const TosaNode& node) {
  GraphBuilder& b = node.builder();
  const std::vector<int>& blocks = node.attributes().blocks;
  const ValueId given = node.Value(0, {tosa::Type::kBool});
  node.Expect(blocks.size() == 2 && b.type(given).elements() == 1, "it needs two blocks and one condition");
  const ValueId condition = b.Reshaped(given, {});
  const std::optional<Tensor> known = b.constant(condition);
  const std::vector<ValueId> inputs = ValuesFrom(node, 1);
  const std::vector<ValueId> first = node.scope().call(blocks[known && (*known)[0] == 0 ? 1 : 0], inputs, !known);
  const std::vector<ValueId> second = known ? first : node.scope().call(blocks[1], inputs, true);
  node.Expect(first.size() == second.size() && first.size() == node.op().outputs.size(),
              "its branches and it have different results");
  for (int k = 0; k < std::ssize(first); ++k) {
    node.Expect(b.type(first[k]) == b.type(second[k]), "its branches have different results");
    node.Set(first[k] == second[k] ? first[k] : Selected(b, condition, first[k], second[k]), k);
  }
}

void ImportWhileLoop(const TosaNode& node) {
  GraphBuilder& b = node.builder();
  const std::vector<int>& blocks = node.attributes().blocks;
  node.Expect(blocks.size() == 2, "it needs two blocks");
  std::vector<ValueId> carried = ValuesFrom(node, 0);
  for (int64_t trips = 0;; ++trips) {
    LimitPieces(trips, "trips");
    const std::vector<ValueId> results = node.scope().call(blocks[0], carried, false);
    node.Expect(results.size() == 1, "its condition has {} results", results.size());
    const std::optional<Tensor> goes_on = b.constant(results[0]);
    if (!goes_on) throw NeedsBranches();
    if ((*goes_on)[0] == 0) break;
    carried = node.scope().call(blocks[1], carried, false);
  }
  node.Expect(carried.size() == node.op().outputs.size(), "its body and it have different results");
  for (int k = 0; k < std::ssize(carried); ++k) node.Set(carried[k], k);
}

std::vector<std::vector<int>> ReadersOf(const tosa::Block& block) {
  std::vector<std::vector<int>> readers(block.tensors.size());
  for (const int output : block.outputs) readers[output].push_back(-1);
  for (int index = 0; index < std::ssize(block.operators); ++index) {
    for (const int input : block.operators[index].inputs) readers[input].push_back(index);
  }
  return readers;
}

class BlockInliner {
 public:
  BlockInliner(const tosa::Model& model, const ImportOptions& options, GraphBuilder& builder)
      : model_(model), options_(options), b_(builder), constants_(model.blocks.size()) {}

  std::vector<ValueId> Inline(int number, std::span<const ValueId> inputs, bool is_speculative, int depth) {
    const tosa::Block& block = model_.blocks[number];
    steps_ += std::ssize(block.operators) + std::ssize(block.tensors) + 1;
    if (depth > kMaxDepth || (depth > 0 && steps_ > kMaxSteps))
      throw Unsupported("it is too large, or too deep, to unroll");
    if (!std::ranges::equal(inputs, block.inputs,
                            [&](ValueId v, int t) { return b_.type(v) == GraphTypeOf(block.tensors[t]); })) {
      throw InputError("its operands are not those of the block that it calls");
    }
    const auto call = [=, this](int callee, std::span<const ValueId> operands, bool may_be_discarded) {
      return Inline(callee, operands, is_speculative || may_be_discarded, depth + 1);
    };
    TosaScope scope{block,
                    b_,
                    call,
                    depth == 0,
                    is_speculative,
                    ConstantsOf(number),
                    ReadersOf(block),
                    options_.force_symmetric_weights};
    for (size_t k = 0; k < inputs.size(); ++k) scope.values[block.inputs[k]] = inputs[k];
    const size_t first = b_.graph().operations.size();
    for (int index = 0; index < std::ssize(block.operators); ++index) AddOperator(scope, number, index);
    if (depth > 0) FoldConstantsFrom(b_.graph(), first);
    std::vector<ValueId> outputs;
    for (const int output : block.outputs) outputs.push_back(scope.values[output].value());
    return outputs;
  }

  std::vector<std::string> warnings() const { return {warnings_.begin(), warnings_.end()}; }

 private:
  static constexpr int kMaxDepth = 16;
  static constexpr int64_t kMaxSteps = 1'000'000;

  const std::vector<std::optional<ValueId>>& ConstantsOf(int block) {
    std::vector<std::optional<ValueId>>& values = constants_[block];
    for (const tosa::Tensor& tensor : std::span(model_.blocks[block].tensors).subspan(values.size())) {
      values.push_back(tensor.is_constant ? std::optional(b_.Constant(ContentsOf(tensor))) : std::nullopt);
    }
    return values;
  }

  // Leaves a COND_IF or a WHILE_LOOP as a call of its two blocks.
  void AddCall(const TosaNode& node, int index) {
    const tosa::Operator& op = node.op();
    const auto types = [](const tosa::Block& block, std::span<const int> tensors) {
      std::vector<TensorType> result;
      for (const int tensor : tensors) result.push_back(GraphTypeOf(block.tensors[tensor]));
      return result;
    };
    const bool is_loop = op.type == "WHILE_LOOP";
    const std::vector<TensorType> operands = types(node.scope().block, std::span(op.inputs).subspan(is_loop ? 0 : 1));
    const std::vector<TensorType> results = types(node.scope().block, op.outputs);
    node.Expect(!is_loop || operands == results, "its operands and its results differ");
    for (const int k : {0, 1}) {
      const tosa::Block& callee = model_.blocks[op.attributes.blocks[k]];
      const std::vector<TensorType> given = types(callee, callee.outputs);
      node.Expect(types(callee, callee.inputs) == operands, "its operands are not those of the block that it calls");
      if (is_loop && k == 0) {
        node.Expect(given.size() == 1 && given[0].elements() == 1 &&
                        callee.tensors[callee.outputs[0]].type == tosa::Type::kBool,
                    "its condition is not one boolean");
      } else {
        node.Expect(given == results, "its results are not those of the block that it calls");
      }
    }
    Host host{.source_operator = index, .result_tensors = op.outputs};
    std::set<int> listed;
    for (int k = 0; k < node.input_count(); ++k) {
      if (listed.insert(op.inputs[k]).second) host.inputs.push_back({node.Value(k), op.inputs[k]});
    }
    const std::vector<ValueId> values = b_.AddHost(std::move(host), results);
    for (int k = 0; k < std::ssize(values); ++k) node.Set(values[k], k);
  }

  void AddOperator(TosaScope& scope, int block, int index) {
    const TosaNode node(scope, index);
    const tosa::Operator& op = node.op();
    // A RESCALE may have become part of the operator before it.
    if (op.outputs.size() == 1 && scope.values[op.outputs[0]]) return;
    if (scope.is_entry) b_.set_origin({index});
    const OperatorNote note = DescribeTosa(model_, block, index);
    try {
      const auto importer = std::ranges::lower_bound(TosaImporters(), op.type, {}, &TosaImporter::type);
      if (importer == TosaImporters().end() || importer->type != op.type) {
        throw Unsupported("it is not in TOSA 1.0's integer profile");
      }
      node.Expect(op.outputs.size() == 1 || op.type == "COND_IF" || op.type == "WHILE_LOOP", "it needs one output");
      try {
        importer->import(node);
      } catch (const NeedsBranches&) {
        if (!scope.is_entry) throw;
        AddCall(node, index);  // What has been inlined so far is dead.
      }
    } catch (const Unsupported& refusal) {
      throw RefusalOf(note, {refusal.what(), refusal.remedy()});
    } catch (const InputError& error) {
      throw InputError("operator {} {} '{}': {}", index, note.type, note.name, error.what());
    }
    if (std::exchange(scope.has_dropped_zero_point, false))
      warnings_.insert(fmt::format("op {} {} '{}': {}", index, note.type, note.name, kSymmetricWeightsWarning));
  }

  const tosa::Model& model_;
  const ImportOptions& options_;
  GraphBuilder& b_;
  std::set<std::string> warnings_;  // A block may be inlined many times.
  std::vector<std::vector<std::optional<ValueId>>> constants_;
  int64_t steps_ = 0;
};

}  // namespace

const std::vector<TosaImporter>& TosaImporters() {
  static const std::vector<TosaImporter> kAll = [] {
    std::vector<TosaImporter> all = {
        {"COND_IF", ImportCondIf, "both branches run, and the condition picks the results"},
        {"WHILE_LOOP", ImportWhileLoop, "unrolled if the number of trips follows from constants; otherwise U85 only"},
    };
    for (const auto family : {TosaElementwiseImporters(), TosaLayerImporters(), TosaMovementImporters()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    std::ranges::sort(all, {}, &TosaImporter::type);
    return all;
  }();
  return kAll;
}

Imported ImportTosa(const tosa::Model& model, int block, const ImportOptions& options) {
  const tosa::Block& entry = model.blocks.at(block);
  if (!options.kept.empty())
    throw RefusalOf(DescribeTosa(model, block, options.kept.begin()->first), options.kept.begin()->second);
  Imported imported;
  GraphBuilder builder(imported.graph);
  std::vector<ValueId> inputs;
  for (const int input : entry.inputs) inputs.push_back(builder.Input(GraphTypeOf(entry.tensors[input]), input));
  BlockInliner inliner(model, options, builder);
  const std::vector<ValueId> outputs = inliner.Inline(block, inputs, false, 0);
  imported.warnings = inliner.warnings();
  for (size_t k = 0; k < outputs.size(); ++k) imported.graph.outputs.push_back({outputs[k], entry.outputs[k]});
  DropDeadOperations(imported.graph);
  try {
    FoldConstantsFrom(imported.graph, 0);
  } catch (const Unsupported& refusal) {
    throw InputError("an operator has no result: {}", refusal.what());
  }
  return imported;
}

}  // namespace carina
