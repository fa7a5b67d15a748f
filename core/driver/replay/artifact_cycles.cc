#include "core/driver/replay/artifact_cycles.h"

#include <cmath>
#include <utility>

#include "core/base/error.h"
#include "core/check/sim/decode.h"
#include "core/driver/replay/decoded_cost.h"
#include "core/hardware/timing/timeline.h"

namespace carina {
namespace {

double StreamCycles(std::span<const uint32_t> words, const Machine& machine) {
  using isa::Code;
  using enum Wait::Queue;
  sim::Decoder decoder(machine.accelerator);
  Timeline timeline(machine);
  std::vector<sim::Operation> chain;
  int64_t timed_words = 0;
  const auto words_up_to = [&](int64_t end) { return end - std::exchange(timed_words, end); };
  for (const isa::Command& command : sim::DecodeCommands(words)) {
    decoder.Accept(command);
    const int64_t end = int64_t{command.word} + 1;
    if (sim::IsOperation(command.code)) {
      chain.push_back(decoder.Issue(command));
      if (chain.back().ofm.chained()) continue;
      timeline.Issue(kKernel, CostOfChain(chain, machine), words_up_to(end), chain.front().blockdep);
      chain.clear();
    } else if (command.code == Code::kDmaStart) {
      timeline.Issue(kDma, CostOfTransfer(decoder.StartTransfer(), machine), words_up_to(end));
    } else if (command.code == Code::kDmaWait || command.code == Code::kKernelWait) {
      timeline.Await({command.code == Code::kDmaWait ? kDma : kKernel, command.parameter}, words_up_to(end));
    }
  }
  timeline.Stop(words_up_to(std::ssize(words)));
  return timeline.now();
}

}  // namespace

int64_t ArtifactCycles(const verify::Artifact& artifact, const Target& target) {
  if (artifact.accelerator != nullptr && artifact.accelerator != target.accelerator) {
    throw InputError("the file is compiled for an {}, not for an {}", artifact.accelerator->name,
                     target.accelerator->name);
  }
  const Machine machine(target);
  int64_t cycles = 0;
  for (const verify::PlannedSubgraph& subgraph : artifact.subgraphs) {
    for (const auto& [index, npu] : subgraph.npu_operators)
      cycles += std::llround(StreamCycles(npu.payload.words, machine));
  }
  return cycles;
}

}  // namespace carina
