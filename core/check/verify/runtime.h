#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/check/sim/simulator.h"
#include "core/check/verify/artifact.h"
#include "core/check/verify/host_runner.h"

namespace carina::verify {

// Runs a compiled model as TFLite Micro does: in one arena, by the file's memory plan. NPU operators run on the
// simulator and CPU operators on the graph interpreter. Not thread-safe.
class Runtime {
 public:
  // `artifact` must outlive the runtime. For `max_steps`, see sim::Simulator.
  explicit Runtime(const Artifact& artifact, int64_t max_steps = sim::Simulator::kDefaultMaxSteps);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // One inference, on dense tensors in the model's order. Variables keep their contents for the next. Throws
  // sim::Fault, or InputError if an input has the wrong size or a CPU operator has no kernel here.
  std::vector<Bytes> Invoke(std::span<const Bytes> inputs);

  // Returns the variables to their initial contents.
  void Reset();

  // For the CPU operators that have no kernel here, until the next Reset().
  void set_stand_in(HostRunner::StandIn stand_in) {
    if (host_) host_->set_stand_in(std::move(stand_in));
  }

  // Null if nothing runs on the NPU.
  sim::Simulator* simulator() { return simulator_ ? &*simulator_ : nullptr; }

 private:
  class Frame;
  std::vector<Tensor> RunSubgraph(int index, std::span<const Tensor> inputs);

  const Artifact& artifact_;
  std::optional<sim::Simulator> simulator_;
  std::optional<HostRunner> host_;
  sim::Memory arena_;
};

}  // namespace carina::verify
