// A verifier is worth what it catches. Each test damages a sound compilation in one place.

#include <gmock/gmock.h>

#include <functional>

#include "core/check/sim/fault.h"
#include "core/check/verify/runtime.h"
#include "core/check/verify/verifier.h"
#include "core/compile.h"
#include "core/config/config.h"
#include "core/formats/tflite/builder.h"
#include "core/formats/tflite/file.h"
#include "core/hardware/isa/stream.h"

namespace carina::verify {
namespace {

using isa::Code;
using testing::HasSubstr;
using testing::StartsWith;

class PlantedFault : public testing::TestWithParam<const char*> {
 protected:
  // Two layers, a table, and a sum with the input, which so stays live throughout.
  PlantedFault() {
    const int x = builder_.Input({1, 9, 7, 16});
    const int second = builder_.Conv(builder_.Conv(x, 32, {3, 3}), 16);
    builder_[second].name = "second";
    model_ = builder_.Finish({builder_.Binary("ADD", x, builder_.Unary("TANH", second))});
    options_.target = ResolveTarget({.accelerator = GetParam(), .memory_mode = "Shared_Sram"}).target;
  }

  Artifact Compiled(ByteView model) {
    Executor executor;
    const CompileResult result = Compile(model, options_, executor);
    EXPECT_EQ(result.message, "");
    return LoadArtifact(files_.emplace_back(result.artifact));
  }

  // "sound", or the rule or the difference.
  std::string Verdict(const Artifact& artifact) const {
    const Source source(model_);
    try {
      CheckArtifact(artifact);
      return FindMismatch(source, artifact, RunSourceOnSeededInputs(source, 1, 2)).value_or("sound");
    } catch (const sim::Fault& fault) {
      return fmt::format("{}: {}", NameOf(fault.rule()), fault.what());
    }
  }

  static std::vector<uint32_t>& WordsOf(Artifact& artifact) {
    return artifact.subgraphs[0].npu_operators.begin()->second.payload.words;
  }

  // Changes the first word of every command with this code.
  Artifact With(Code code, const std::function<uint32_t(uint32_t)>& change) {
    Artifact artifact = Compiled(model_);
    std::vector<uint32_t>& words = WordsOf(artifact);
    for (const isa::Command& command : isa::Decode(words)) {
      if (command.code == code) words[command.word] = change(words[command.word]);
    }
    return artifact;
  }

  tflite::ModelBuilder builder_;
  Bytes model_;
  CompileOptions options_;
  std::deque<Bytes> files_;
};

TEST_P(PlantedFault, NoneIsFoundWhereThereIsNone) { EXPECT_EQ(Verdict(Compiled(model_)), "sound"); }

TEST_P(PlantedFault, DroppedWait) {
  const auto harmless = [](uint32_t) { return static_cast<uint32_t>(Code::kIfmUpscale); };
  EXPECT_THAT(Verdict(With(Code::kDmaWait, harmless)), StartsWith("dma-wait"));
}

TEST_P(PlantedFault, WrongRoundingMode) {
  const bool u85 = options_.target.accelerator->family() == Family::kU85;
  const isa::Field field = u85 ? isa::u85::kOfmRounding : isa::u55::kRounding;
  const auto mode = u85 ? static_cast<uint32_t>(isa::u85::Rounding::kTruncateToZero)
                        : static_cast<uint32_t>(isa::u55::Rounding::kTruncate);
  const auto truncate = [&](uint32_t word) { return (word & ~(field.mask() << 16)) | mode << field.shift << 16; };
  EXPECT_THAT(Verdict(With(u85 ? Code::kOfmScale : Code::kOfmPrecision, truncate)), HasSubstr("differs in"));
}

TEST_P(PlantedFault, OverlappingBuffer) {
  Artifact artifact = Compiled(model_);
  std::vector<uint32_t>& words = WordsOf(artifact);
  const std::vector<isa::Command> commands = isa::Decode(words);
  // The first result goes where the input lies.
  const auto base = std::ranges::find(commands, Code::kOfmBase0, &isa::Command::code);
  words[base->word + 1] = artifact.subgraphs[0].npu_operators.begin()->second.inputs[0].extent.bytes.begin;
  EXPECT_THAT(Verdict(artifact), StartsWith("overlap"));
}

TEST_P(PlantedFault, CpuTensorsOnEachOther) {
  options_.cpu_operator_types = {"ADD"};
  Artifact artifact = Compiled(model_);
  EXPECT_EQ(Verdict(artifact), "sound");
  const tflite::Subgraph& graph = artifact.model.subgraphs[0];
  std::vector<std::optional<int64_t>>& offsets = artifact.subgraphs[0].arena_offsets;
  offsets[graph.outputs[0]] = *offsets[graph.inputs[0]] + 16;
  EXPECT_THAT(Verdict(artifact), StartsWith("plan"));
}

TEST_P(PlantedFault, OneChangedWeight) {
  tflite::Tensor& weights = builder_[builder_.subgraph().operators[1].inputs[1]];
  Bytes changed(weights.data.begin(), weights.data.end());
  changed[100] ^= 64;
  weights.data = changed;
  const Artifact artifact = Compiled(tflite::Write(builder_.model()));
  EXPECT_THAT(Verdict(artifact), HasSubstr("operator 1 CONV_2D 'second'"));
  // Also where no output shows it.
  Runtime runtime(artifact);
  const Source source(model_);
  Inference agreeing = RunSourceOnSeededInputs(source, 1, 1)[0];
  agreeing.outputs = runtime.Invoke(agreeing.inputs);
  EXPECT_THAT(FindMismatch(source, artifact, {&agreeing, 1}).value_or(""), HasSubstr("a few weights of operator 1"));
}

TEST_P(PlantedFault, NoneInAnEmptyTensorOfAnOpaqueType) {
  tflite::ModelBuilder b;
  const int empty = b.Input({0}, tflite::ElementType::kUint32);
  model_ = b.Finish({empty});
  EXPECT_EQ(Verdict(Compiled(model_)), "sound");
}

TEST_P(PlantedFault, NoneInOutputsThatNoOperatorWrites) {
  tflite::ModelBuilder b;
  const int empty = b.Constant({.shape = {0}}, {}), state = b.Constant({.shape = {0}}, {});
  b[state] = {.shape = {4}, .is_variable = true};
  model_ = b.Finish({empty, b.Unary("TANH", b.Input({4})), state});
  EXPECT_EQ(Verdict(Compiled(model_)), "sound");
}

INSTANTIATE_TEST_SUITE_P(BothFamilies, PlantedFault, testing::Values("ethos-u55-128", "ethos-u85-256"),
                         [](const auto& info) { return std::string(info.param + 6, 3); });

}  // namespace
}  // namespace carina::verify
