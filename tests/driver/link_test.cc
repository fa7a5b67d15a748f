#include <gmock/gmock.h>

#include <numeric>

#include "core/base/error.h"
#include "core/check/verify/verifier.h"
#include "core/compile.h"
#include "core/config/config.h"
#include "tests/frontend/tosa_writer.h"

namespace carina::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// Every block takes a counter and two vectors. All but "test" return the same three.
class LoopWriter : public TosaWriter {
 public:
  Names Carried() { return {Tensor(DType::INT32, {1}), Tensor(DType::INT32, {4}), Tensor(DType::INT32, {4})}; }

  std::string WithScalar(wire::Op op, const std::string& counter, int64_t value, DType type = DType::INT32) {
    std::string result = Tensor(type, {1});
    Add(op, {counter, Tensor(DType::INT32, {1}, {value})}, {result});
    return result;
  }

  Names Loop(const Names& inputs, const char* body) {
    Names results = Carried();
    Add(wire::Op::WHILE_LOOP, inputs, results,
        [=](auto& out) { return wire::CreateWhileLoopAttributeDirect(out, "test", body).Union(); });
    return results;
  }

  void AddBlock(const std::string& name, const std::function<Names(const Names&)>& compute) {
    const Names inputs = Carried();
    EndBlock(name, inputs, compute(inputs));
  }

  // Adds "test", which holds while the counter is positive, and three bodies that count it down.
  Bytes FinishWithBodies() {
    const auto less_one = [&](const Names& in) { return WithScalar(wire::Op::SUB, in[0], 1); };
    AddBlock("test", [&](const Names& in) { return Names{WithScalar(wire::Op::GREATER, in[0], 0, DType::BOOL)}; });
    AddBlock("add", [&](const Names& in) { return Names{less_one(in), Apply(wire::Op::ADD, {in[1], in[2]}), in[2]}; });
    AddBlock("swap", [&](const Names& in) { return Names{less_one(in), in[2], in[1]}; });
    AddBlock("nest", [&](const Names& in) { return Names{less_one(in), Loop(in, "add")[1], in[2]}; });
    AddBlock("same", [](const Names& in) { return in; });
    return Finish();
  }
};

// Returns twice the first vector after the loop, less the second vector from before it.
Bytes LoopOf(const char* body) {
  LoopWriter w;
  w.AddBlock("main", [&](const Names& in) {
    const std::string x = w.Loop(in, body)[1];
    return Names{w.Apply(wire::Op::SUB, {w.Apply(wire::Op::ADD, {x, x}), in[2]})};
  });
  return w.FinishWithBodies();
}

CompileResult CompiledFor(const Bytes& model, const TargetRequest& request, CompileOptions options = {}) {
  options.target = ResolveTarget(request).target;
  Executor executor;
  return Compile(model, options, executor);
}

Bytes Int32s(const std::vector<int32_t>& values) { return {AsBytes(values).begin(), AsBytes(values).end()}; }

void ExpectSimulatorAgrees(const Bytes& model, std::span<const verify::Inference> inferences) {
  const Source source(model);
  for (const char* accelerator : {"ethos-u85-128", "ethos-u85-512", "ethos-u85-2048"}) {
    for (const char* mode : {"Shared_Sram", "Dedicated_Sram"}) {
      for (const ArtifactFormat format : {ArtifactFormat::kRaw, ArtifactFormat::kTflite}) {
        SCOPED_TRACE(fmt::format("{} {}", accelerator, mode));
        const CompileResult result = CompiledFor(
            model, {.accelerator = accelerator, .system_config = "Ethos_U85_SYS_DRAM_Mid", .memory_mode = mode},
            {.format = format});
        ASSERT_EQ(result.status, CompileStatus::kOk) << result.message;
        const verify::Artifact artifact = verify::LoadArtifact(result.artifact);
        verify::CheckArtifact(artifact);
        EXPECT_EQ(verify::FindMismatch(source, artifact, inferences), std::nullopt);
      }
    }
  }
}

// Checks the first output for each count, on the interpreter and on the simulator, with the vectors 1 to 4 and 10
// to 40.
void ExpectResults(const Bytes& model, const std::map<int32_t, std::vector<int32_t>>& by_count) {
  std::vector<std::vector<Bytes>> inputs;
  for (const auto& [count, expected] : by_count)
    inputs.push_back({Int32s({count}), Int32s({1, 2, 3, 4}), Int32s({10, 20, 30, 40})});
  const std::vector<verify::Inference> inferences = verify::RunSource(Source(model), inputs);
  auto inference = inferences.begin();
  for (const auto& [count, expected] : by_count) EXPECT_EQ(inference++->outputs[0], Int32s(expected)) << count;
  ExpectSimulatorAgrees(model, inferences);
}

TEST(Link, ALoopMakesAsManyTripsAsItsDataSay) {
  ExpectResults(LoopOf("add"), {{0, {-8, -16, -24, -32}}, {1, {12, 24, 36, 48}}, {5, {92, 184, 276, 368}}});
}

TEST(Link, CarriedTensorsMayChangePlaces) {
  ExpectResults(LoopOf("swap"), {{2, {-8, -16, -24, -32}}, {3, {10, 20, 30, 40}}});
}

TEST(Link, LoopsNest) { ExpectResults(LoopOf("nest"), {{0, {-8, -16, -24, -32}}, {3, {112, 224, 336, 448}}}); }

TEST(Link, TheReferenceCountsInnerTripsAgainstTheOuterLoop) {
  const Bytes model = LoopOf("nest");
  const std::vector<std::vector<Bytes>> inputs = {{Int32s({1500}), Int32s({1, 2, 3, 4}), Int32s({1, 2, 3, 4})}};
  EXPECT_THAT([&] { verify::RunSource(Source(model), inputs); },
              testing::ThrowsMessage<InputError>(HasSubstr("has not ended after 1000000")));
}

TEST(Link, AConstantBoundMayEncloseALoopWithout) {
  LoopWriter w;
  w.AddBlock("main", [&](const Names& in) {
    return Names{w.Loop({w.Tensor(DType::INT32, {1}, {2}), in[1], in[2]}, "climb")[1]};
  });
  // The inner loop takes its count from the first vector.
  w.AddBlock("climb", [&](const Names& in) {
    const std::string least = w.Tensor(DType::INT32, {1});
    w.Add(wire::Op::REDUCE_MIN, {in[1]}, {least},
          [](auto& out) { return wire::CreateReduceMinAttribute(out, 0).Union(); });
    return Names{w.WithScalar(wire::Op::SUB, in[0], 1), w.Loop({least, in[1], in[2]}, "add")[1], in[2]};
  });
  ExpectResults(w.FinishWithBodies(), {{0, {121, 242, 363, 484}}});
}

TEST(Link, OnlyTheChosenBranchRunsIfOneHasALoop) {
  LoopWriter w;
  w.AddBlock("main", [&](const Names& in) {
    const Names results = w.Carried();
    w.Add(wire::Op::COND_IF, {w.WithScalar(wire::Op::GREATER, in[0], 2, DType::BOOL), in[0], in[1], in[2]}, results,
          [](auto& out) { return wire::CreateCondIfAttributeDirect(out, "nest", "same").Union(); });
    return Names{results[1]};
  });
  ExpectResults(w.FinishWithBodies(), {{2, {1, 2, 3, 4}}, {3, {31, 62, 93, 124}}});
}

// Weights in SRAM, a table and indices all have addresses, in the entry's part of the arena and in the body's.
TEST(Link, LayersRunBeforeWithinAndAfterALoop) {
  LoopWriter w;
  const auto image = [&](DType type = DType::INT8) { return w.Tensor(type, {1, 12, 12, 32}); };
  const auto pattern = [](int64_t count, int64_t step) {
    Values values;
    for (int64_t i = 0; i < count; ++i) values.push_back(i * step % 251 - 125);
    return values;
  };
  const auto layers = [&](const std::string& input) {
    const std::string zero = w.Tensor(DType::INT8, {1}, {0}), sums = image(DType::INT32), scaled = image(),
                      result = image();
    w.Add(wire::Op::CONV2D,
          {input, w.Tensor(DType::INT8, {32, 3, 3, 32}, pattern(32 * 9 * 32, 37)),
           w.Tensor(DType::INT32, {32}, pattern(32, 5)), zero, zero},
          {sums}, [](auto& out) {
            const std::vector<int32_t> pad(4, 1), ones(2, 1);
            return wire::CreateConv2dAttributeDirect(out, &pad, &ones, &ones).Union();
          });
    w.Add(wire::Op::RESCALE,
          {sums, w.Tensor(DType::INT32, {1}, {1 << 30}), w.Tensor(DType::INT8, {1}, {41}),
           w.Tensor(DType::INT32, {1}, {0}), zero},
          {scaled},
          [](auto& out) { return wire::CreateRescaleAttribute(out, true, wire::RoundingMode::SINGLE_ROUND).Union(); });
    w.Add(wire::Op::TABLE, {scaled, w.Tensor(DType::INT8, {256}, pattern(256, 91))}, {result});
    return result;
  };
  const auto carried = [&] { return Names{w.Tensor(DType::INT32, {1}), image()}; };
  const Names in = carried(), out = carried();
  const std::string rows = w.Tensor(DType::INT8, {1, 4, 8}), indices = w.Tensor(DType::INT32, {1, 3});
  const std::string picked = w.Tensor(DType::INT8, {1, 3, 8});
  w.Add(wire::Op::WHILE_LOOP, {in[0], layers(in[1])}, out,
        [](auto& file) { return wire::CreateWhileLoopAttributeDirect(file, "test", "body").Union(); });
  w.Add(wire::Op::GATHER, {rows, indices}, {picked});
  w.EndBlock("main", {in[0], in[1], rows, indices}, {layers(out[1]), picked});
  const Names tested = carried();
  w.EndBlock("test", tested, {w.WithScalar(wire::Op::GREATER, tested[0], 0, DType::BOOL)});
  const Names given = carried();
  w.EndBlock("body", given, {w.WithScalar(wire::Op::SUB, given[0], 1), layers(given[1])});
  const Bytes model = w.Finish();

  const Values pixels = pattern(12 * 12 * 32, 13), entries = pattern(32, 7);
  const std::vector<Bytes> inputs = {Int32s({3}), Bytes(pixels.begin(), pixels.end()),
                                     Bytes(entries.begin(), entries.end()), Int32s({3, 0, 2})};
  ExpectSimulatorAgrees(model, verify::RunSource(Source(model), {&inputs, 1}));
}

TEST(Link, TheReportShowsOneRunAndNoCpu) {
  const Report report = CompiledFor(LoopOf("nest"), {.accelerator = "ethos-u85-256"}).report;

  EXPECT_EQ(report.npu_runs, 1);
  EXPECT_THAT(report.cpu_operators, testing::IsEmpty());
  EXPECT_EQ(std::ranges::count(report.layers, "branch", &LayerReport::operation), 2);
  EXPECT_EQ(report.cycles, std::transform_reduce(report.layers.begin(), report.layers.end(), int64_t{0}, std::plus(),
                                                 std::mem_fn(&LayerReport::cycles)));
}

TEST(Link, WhatCannotBeLinkedIsNamed) {
  for (const char* accelerator : {"ethos-u55-128", "ethos-u65-256"}) {
    const CompileResult result = CompiledFor(LoopOf("add"), {.accelerator = accelerator});
    EXPECT_EQ(result.status, CompileStatus::kBadInput);
    EXPECT_THAT(result.message, AllOf(HasSubstr("operator 0 WHILE_LOOP"), HasSubstr("needs an Ethos-U85")));
  }
  CompileOptions separate;
  separate.payload_format = PayloadFormat::kCop2;
  separate.separate_io_regions = true;
  EXPECT_THAT(CompiledFor(LoopOf("add"), {.accelerator = "ethos-u85-256"}, separate).message,
              AllOf(HasSubstr("separate I/O regions"), HasSubstr("WHILE_LOOP")));
  EXPECT_THAT(CompiledFor(LoopOf("test"), {.accelerator = "ethos-u85-256"}).message,
              HasSubstr("its results are not those of the block that it calls"));

  LoopWriter w;
  w.AddBlock("main", [&](const Names& in) { return w.Loop(in, "again"); });
  w.AddBlock("again", [&](const Names& in) { return w.Loop(in, "again"); });
  EXPECT_THAT(CompiledFor(w.FinishWithBodies(), {.accelerator = "ethos-u85-256"}).message, HasSubstr("calls itself"));
}

}  // namespace
}  // namespace carina::test
