#include "core/hardware/assemble/stream.h"

#include <utility>

#include "core/hardware/assemble/hazards.h"
#include "core/hardware/assemble/registers.h"

namespace carina {
namespace {

class Assembler {
 public:
  Assembler(const Machine& machine, Timeline::Log& log)
      : writer_(machine.accelerator), hazards_(machine.accelerator, machine.max_blockdep), timeline_(machine) {
    timeline_.set_log(&log);
    if (machine.accelerator.product == Product::kU65)
      writer_.Set(isa::Code::kParallelMode, machine.accelerator.cores - 1);
  }

  // Each returns the index of the word that starts the command.
  int64_t Add(const Kernel& kernel, const Cost& cost) {
    const Hazards::Precautions precautions = hazards_.Issue(kernel);
    const bool is_u85 = writer_.accelerator().family() == Family::kU85;
    const size_t stages = kernel.layer->stages.size();
    writer_.Set(isa::Code::kBlockdep, precautions.blockdep);
    const int64_t word =
        Start(is_u85 ? WriteU85Stage(writer_, kernel, 0) : WriteU55Kernel(writer_, kernel), precautions.waits);
    for (size_t stage = 1; stage < stages; ++stage) Start(WriteU85Stage(writer_, kernel, stage), {});
    if (stages > 1) ForgetChainRegisters(writer_);
    timeline_.Issue(Wait::Queue::kKernel, cost, NewWords(), precautions.blockdep);
    return word;
  }

  int64_t Add(const Dma& dma, const Cost& cost) {
    const int64_t word = Start(WriteDma(writer_, dma), hazards_.Issue(dma).waits);
    timeline_.Issue(Wait::Queue::kDma, cost, NewWords());
    return word;
  }

  void Finish(Stream& stream) {
    writer_.Operation(isa::Code::kStop, isa::kStopParameter);
    timeline_.Stop(NewWords());
    stream.words = writer_.words();
    stream.cycles = timeline_.now();
  }

 private:
  // The waits come after the registers, which are then read while the awaited work goes on.
  int64_t Start(const StartWord& start, std::span<const Wait> waits) {
    for (const Wait& wait : waits) {
      writer_.Operation(wait.queue == Wait::Queue::kDma ? isa::Code::kDmaWait : isa::Code::kKernelWait, wait.remaining);
      timeline_.Await(wait, NewWords());
    }
    writer_.Operation(start.code, start.parameter);
    return std::ssize(writer_.words()) - 1;
  }

  int64_t NewWords() { return std::ssize(writer_.words()) - std::exchange(timed_words_, std::ssize(writer_.words())); }

  WordWriter writer_;
  Hazards hazards_;
  Timeline timeline_;
  int64_t timed_words_ = 0;
};

}  // namespace

Stream Assemble(std::span<const Command> commands, const Machine& machine) {
  Stream stream;
  Timeline::Log log;
  Assembler assembler(machine, log);
  for (const Command& command : commands) {
    stream.entries.push_back(
        {.word = std::visit([&](const auto& work) { return assembler.Add(work, command.cost); }, command.work)});
  }
  assembler.Finish(stream);

  std::array<size_t, 2> next{};
  for (size_t k = 0; k < commands.size(); ++k) {
    const auto queue =
        static_cast<size_t>(std::holds_alternative<Dma>(commands[k].work) ? Wait::Queue::kDma : Wait::Queue::kKernel);
    stream.entries[k].time = log[queue][next[queue]++];
  }
  return stream;
}

}  // namespace carina
