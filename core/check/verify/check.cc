// The rules of each command stream, and the memory plan around them, which TFLite Micro takes on trust.

#include <algorithm>
#include <functional>
#include <set>

#include "core/check/rules/checker.h"
#include "core/check/sim/fault.h"
#include "core/check/verify/artifact.h"

namespace carina::verify {
namespace {

using rules::Footprint;
using sim::Require;
using sim::Rule;

// Footprints here are of the arena, under this region's number.
constexpr int kArena = 0;

// An operator's tensors in a separate region lie side by side, from offset 0. One may be listed twice.
void CheckPacking(const std::vector<PlacedTensor>& tensors, int region) {
  std::set<Range> places;
  for (const PlacedTensor& placed : tensors) {
    if (placed.extent.region == region && !placed.extent.bytes.empty()) places.insert(placed.extent.bytes);
  }
  Require(places.empty() || places.begin()->begin == 0, Rule::kPlan, "its tensors in region {} do not start at 0",
          region);
  const auto overlap = [](Range a, Range b) { return a.Overlaps(b); };
  Require(std::ranges::adjacent_find(places, overlap) == places.end(), Rule::kPlan, "its tensors in region {} overlap",
          region);
}

class PlanChecker {
 public:
  // `callees` has the bytes that each subgraph checked so far may write.
  PlanChecker(const Artifact& artifact, int index, const std::map<int, Footprint>& callees)
      : artifact_(artifact),
        index_(index),
        graph_(artifact.model.subgraphs[index]),
        plan_(artifact.subgraphs[index]),
        callees_(callees),
        last_use_(graph_.tensors.size(), -1) {
    for (int op = 0; op < std::ssize(graph_.operators); ++op) {
      for (const int input : graph_.operators[op].inputs) {
        if (input != tflite::kOmitted) last_use_[input] = op;
      }
    }
    for (const int output : graph_.outputs) last_use_[output] = INT32_MAX;
  }

  // Returns the bytes that the subgraph may write.
  Footprint Run() && {
    for (int tensor = 0; tensor < std::ssize(graph_.tensors); ++tensor) {
      // A variable that an operator lists among its outputs is another name for one of its inputs.
      if (graph_.tensors[tensor].is_variable && !IsAliasOfVariable(tensor)) {
        last_use_[tensor] = INT32_MAX;
        Define(tensor);
      }
    }
    for (const int input : graph_.inputs) Define(input);
    for (int op = 0; op < std::ssize(graph_.operators); ++op) {
      try {
        Step(op);
      } catch (const sim::Fault& fault) {
        throw fault.At(PlaceOfOperator(artifact_, index_, op));
      }
    }
    return Footprint(std::move(written_));
  }

 private:
  Range BytesOf(int tensor) const {
    const std::optional<int64_t> offset = plan_.arena_offsets[tensor];
    return offset ? Range{*offset, *offset + graph_.tensors[tensor].size_bytes()} : Range{};
  }

  bool IsAliasOfVariable(int tensor) const {
    const auto found = live_.lower_bound({BytesOf(tensor).begin, 0});
    return found != live_.end() && graph_.tensors[found->second].is_variable &&
           BytesOf(found->second) == BytesOf(tensor);
  }

  void Define(int tensor) {
    const Range bytes = BytesOf(tensor);
    if (bytes.empty()) return;
    const auto self = live_.emplace(bytes.begin, tensor).first;
    for (const auto other : {self == live_.begin() ? live_.end() : std::prev(self), std::next(self)}) {
      if (other == live_.end() || !BytesOf(other->second).Overlaps(bytes)) continue;
      throw sim::Fault(Rule::kPlan, "tensors '{}' and '{}' are live together and overlap", graph_.tensors[tensor].name,
                       graph_.tensors[other->second].name);
    }
    by_last_use_.emplace(last_use_[tensor], tensor);
    written_.push_back({kArena, bytes});
  }

  void DropUnusedFrom(int op) {
    while (!by_last_use_.empty() && by_last_use_.begin()->first < op) {
      const int tensor = by_last_use_.extract(by_last_use_.begin()).value().second;
      live_.erase({BytesOf(tensor).begin, tensor});
    }
  }

  void Step(int op) {
    const tflite::Operator& current = graph_.operators[op];
    // A command stream may reuse the bytes of an input that has no later reader. A CPU kernel may not.
    DropUnusedFrom(current.runs_on_npu() ? op + 1 : op);
    if (current.runs_on_npu()) {
      // Several streams may each write a part of one output.
      RequireUntouched(CheckNpuOperator(plan_.npu_operators.at(op)), "its command stream", [&](int tensor) {
        return std::ranges::count(graph_.tensors[tensor].is_variable ? current.inputs : current.outputs, tensor) > 0;
      });
    }
    for (const int output : current.outputs) {
      if (!current.runs_on_npu() || !IsAliasOfVariable(output)) Define(output);
    }
    for (const int callee : current.Callees()) {
      RequireUntouched(callees_.at(callee), "the subgraph that it calls", [&](int tensor) {
        const bool outlives_call = last_use_[tensor] > op && std::ranges::count(current.outputs, tensor) == 0;
        // IF reads its inputs before the call and writes its outputs after it. WHILE uses both between calls.
        return !outlives_call && (current.type == "IF" || LiesOnPort(tensor, callee));
      });
    }
  }

  // The runtime copies a call's operands whole, to and from the subgraph's inputs and outputs.
  bool LiesOnPort(int tensor, int callee) const {
    const tflite::Subgraph& graph = artifact_.model.subgraphs[callee];
    const auto is_same = [&](int port) {
      return artifact_.subgraphs[callee].arena_offsets[port] == plan_.arena_offsets[tensor] &&
             graph.tensors[port].size_bytes() == graph_.tensors[tensor].size_bytes();
    };
    return std::ranges::any_of(graph.inputs, is_same) || std::ranges::any_of(graph.outputs, is_same);
  }

  Footprint CheckNpuOperator(const NpuOperator& npu) const {
    CheckPacking(npu.inputs, isa::kInputRegion);
    CheckPacking(npu.outputs, isa::kOutputRegion);
    rules::StreamContext context{npu.payload.accelerator, npu.region_bytes};
    for (const PlacedTensor& output : npu.outputs) context.lasting.push_back(output.extent);
    const Footprint writes = rules::CheckStream(npu.payload.words, context);
    std::vector<sim::Extent> in_arena;
    for (const auto& [region, bytes] : writes.extents()) {
      if (region != isa::kScratchRegion) continue;
      in_arena.push_back({kArena, {npu.scratch_offset + bytes.begin, npu.scratch_offset + bytes.end}});
    }
    return Footprint(std::move(in_arena));
  }

  void RequireUntouched(const Footprint& writes, std::string_view writer, const std::function<bool(int)>& may_change) {
    for (const auto& [region, bytes] : writes.extents()) {
      // Live tensors lie apart, so only the last that begins before the bytes can reach into them.
      auto live = live_.lower_bound({bytes.begin, 0});
      if (live != live_.begin()) --live;
      for (; live != live_.end() && live->first < bytes.end; ++live) {
        const int tensor = live->second;
        Require(!BytesOf(tensor).Overlaps(bytes) || may_change(tensor), Rule::kPlan,
                "{} overwrites tensor '{}', which is still needed", writer, graph_.tensors[tensor].name);
      }
    }
    written_.insert(written_.end(), writes.extents().begin(), writes.extents().end());
  }

  const Artifact& artifact_;
  int index_;
  const tflite::Subgraph& graph_;
  const PlannedSubgraph& plan_;
  const std::map<int, Footprint>& callees_;
  std::vector<int> last_use_;
  std::set<std::pair<int64_t, int>> live_;     // Offsets and tensors.
  std::set<std::pair<int, int>> by_last_use_;  // The same tensors, after their last readers.
  std::vector<sim::Extent> written_;
};

void CheckSubgraph(const Artifact& artifact, int index, std::map<int, Footprint>& writes) {
  if (writes.contains(index)) return;
  for (const tflite::Operator& op : artifact.model.subgraphs[index].operators) {
    for (const int callee : op.Callees()) CheckSubgraph(artifact, callee, writes);
  }
  writes.emplace(index, PlanChecker(artifact, index, writes).Run());
}

}  // namespace

void CheckArtifact(const Artifact& artifact) {
  std::map<int, Footprint> writes;
  for (int index = 0; index < std::ssize(artifact.subgraphs); ++index) CheckSubgraph(artifact, index, writes);
}

}  // namespace carina::verify
