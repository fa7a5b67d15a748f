// Google Benchmark cases for the loops in which a compilation spends its time.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <random>

#include "core/config/config.h"
#include "core/formats/tflite/example.h"
#include "core/frontend/source.h"
#include "core/graph/legalise/legalise.h"
#include "core/hardware/weights/order.h"
#include "core/hardware/weights/slice_plan.h"
#include "core/layers/lower/lower.h"
#include "core/schedule/memory/allocator.h"
#include "core/schedule/search/path.h"

namespace carina {
namespace {

// A million bell-shaped weights, of which the case's argument says how many in a hundred are pruned.
struct Weights {
  explicit Weights(const benchmark::State& state) : bytes(1 << 20) {
    std::mt19937 random(1);
    std::normal_distribution<float> bell(0, 25);
    for (uint8_t& weight : bytes) {
      const bool is_pruned = static_cast<int64_t>(random() % 100) < state.range(0);
      weight = is_pruned ? 0 : static_cast<uint8_t>(static_cast<int>(std::clamp(bell(random), -127.0F, 127.0F)));
    }
    filter = {.data = bytes.data(), .outputs = 1024, .height = 1, .width = 1, .inputs = 1024};
  }

  Bytes bytes;
  Filter filter;
  const Accelerator& accelerator = ResolveAccelerator("ethos-u55-128");
  WeightLayout layout{.block_depth = 32, .micro_block_depth = 8};
};

template <typename Work>
void OnWeights(benchmark::State& state, Work work) {
  const Weights weights(state);
  while (state.KeepRunning()) benchmark::DoNotOptimize(work(weights));
  state.SetBytesProcessed(state.iterations() * std::ssize(weights.bytes));
}

void Histogram(benchmark::State& state) {
  OnWeights(state, [](const Weights& w) { return AnalyseFilter(w.filter); });
}

void Reorder(benchmark::State& state) {
  OnWeights(state,
            [](const Weights& w) { return weights::OrderWeights(w.accelerator, w.filter, {0, 1024}, w.layout, 0); });
}

void PlanSlices(benchmark::State& state) {
  OnWeights(state, [](const Weights& w) {
    size_t slices = 0;
    for (size_t at = 0; at < w.bytes.size(); at += weights::kMaxPlanSymbols)
      slices += weights::PlanSlices(ByteView(w.bytes).subspan(at, weights::kMaxPlanSymbols), {}).slices.size();
    return slices;
  });
}

// Reordering, planning and bit packing together.
void Encode(benchmark::State& state) {
  OnWeights(state, [](const Weights& w) { return EncodeWeights(w.accelerator, w.filter, {0, 1024}, w.layout); });
}

// The example network, ready for the scheduler.
struct Example {
  static npu::Program Lowered(const Source& source, const Accelerator& accelerator) {
    Graph graph = source.Import(0).graph;
    std::map<int, Unsupported> refusals = ApplyRules(graph, accelerator, LegaliseRules()).refusals;
    return Lower(graph, accelerator, true, refusals);
  }

  // With a new tiler, which remembers no block yet.
  Choices List() const {
    Executor executor;
    return ListChoices(usage, Tiler(usage, machine), machine, executor);
  }

  const Bytes file = ExampleNetwork();
  const Source source{file};
  const Target target = ResolveTarget({.accelerator = "ethos-u55-128"}).target;
  const npu::Program program = Lowered(source, *target.accelerator);
  const Machine machine{target};
  const Usage usage{program, target.mode, {}};
};

void SearchBlocksAndCascades(benchmark::State& state) {
  const Example example;
  while (state.KeepRunning()) benchmark::DoNotOptimize(example.List());
}

void SearchPath(benchmark::State& state) {
  const Example example;
  Executor executor;
  const Tiler tiler(example.usage, example.machine);
  const PathFinder finder(example.usage, tiler, example.machine, executor);
  while (state.KeepRunning()) benchmark::DoNotOptimize(finder.Fastest(2 * finder.least_bytes()));
}

void AllocateBuffers(benchmark::State& state) {
  std::mt19937 random(1);
  AllocationProblem problem;
  for (int64_t step = 0; step < state.range(0); ++step) {
    const auto size = static_cast<int64_t>(16 + 16 * (random() % 1000));
    problem.buffers.push_back({size, {step, step + 2 + static_cast<int64_t>(random() % 8)}});
  }
  while (state.KeepRunning()) benchmark::DoNotOptimize(Allocate(problem));
}

}  // namespace
}  // namespace carina

int main(int argc, char** argv) {
  using benchmark::RegisterBenchmark;
  using namespace carina;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  RegisterBenchmark("Histogram", Histogram)->Arg(0);
  RegisterBenchmark("Reorder", Reorder)->Arg(0);
  RegisterBenchmark("PlanSlices", PlanSlices)->Arg(0)->Arg(50);
  RegisterBenchmark("Encode", Encode)->Arg(0)->Arg(50);
  RegisterBenchmark("SearchBlocksAndCascades", SearchBlocksAndCascades);
  RegisterBenchmark("SearchPath", SearchPath);
  RegisterBenchmark("AllocateBuffers", AllocateBuffers)->Arg(100)->Arg(1000);
  benchmark::RunSpecifiedBenchmarks();
}
