#include "tests/fuzz/models/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "core/check/sim/fault.h"
#include "core/compile.h"
#include "core/config/config.h"
#include "core/formats/tflite/file.h"

namespace carina::fuzz {
namespace {

class TrialRunner {
 public:
  TrialRunner(Bytes model, uint32_t seed) : random_(seed * 7919 + 1), seed_(seed), trial_{.model = std::move(model)} {}

  Trial RunWith(const CompileOptions& options) && {
    options_ = options;
    return Conclude(Compile(trial_.model, options_, executor_));
  }

  Trial RunAtRandom() && {
    DrawTarget();
    DrawOptions();
    DrawEdges();
    CompileResult result = Compile(trial_.model, options_, executor_);
    // A tensor that the CPU uses too cannot change its layout.
    if (result.status == CompileStatus::kBadInput && result.message.find("cannot be NCHW") != std::string::npos) {
      options_.input_layout = options_.output_layout = EdgeLayout::kNhwc;
      trial_.options += " --input-layout nhwc --output-layout nhwc";
      result = Compile(trial_.model, options_, executor_);
    }
    return Conclude(result.status == CompileStatus::kOk ? CompileAgain(std::move(result)) : std::move(result));
  }

 private:
  bool OneIn(unsigned count) { return random_() % count == 0; }
  template <typename Values>
  auto AnyOf(const Values& values) {
    return values[random_() % std::size(values)];
  }

  int64_t CountStatefulOperators() const {
    const std::vector<tflite::Operator> operators = tflite::Read(trial_.model).subgraphs[0].operators;
    return std::ranges::count_if(operators, [](const auto& op) {
      return op.type == "SVDF" || op.type.ends_with("LSTM") || op.type == "VAR_HANDLE";
    });
  }

  void DrawTarget() {
    constexpr const char* kSystems[][2] = {{"Ethos_U55_Deep_Embedded", "Ethos_U55_High_End_Embedded"},
                                           {"Ethos_U65_High_End", "Ethos_U65_Client_Server"},
                                           {"Ethos_U85_SYS_DRAM_Low", "Ethos_U85_SYS_DRAM_High"}};
    constexpr const char* kModes[] = {"Sram_Only", "Shared_Sram", "Shared_Sram", "Dedicated_Sram", "Dedicated_Sram"};
    const Accelerator& accelerator = Accelerators()[seed_ % Accelerators().size()];
    // A U55 cannot write to its external memory.
    const std::span modes = std::span(kModes).first(accelerator.product == Product::kU55 ? 3 : 5);
    const TargetRequest request{.accelerator = std::string(accelerator.name),
                                .system_config = AnyOf(kSystems[static_cast<int>(accelerator.product)]),
                                .memory_mode = AnyOf(modes)};
    options_.target = ResolveTarget(request).target;
    trial_.options = fmt::format("--accelerator-config {} --system-config {} --memory-mode {}", request.accelerator,
                                 request.system_config, request.memory_mode);
  }

  // Sets an option once in `count` trials.
  template <typename T>
  void Maybe(unsigned count, T& option, T value, std::string_view flag) {
    if (!OneIn(count)) return;
    option = std::move(value);
    trial_.options += fmt::format(" {}", flag);
  }

  void DrawOptions() {
    Maybe(3, options_.optimise, Optimise::kSize, "--optimise Size");
    Maybe(12, options_.input_layout, EdgeLayout::kNchw, "--input-layout nchw");
    Maybe(12, options_.output_layout, EdgeLayout::kNchw, "--output-layout nchw");
    Maybe(12, options_.tensor_alignment, int64_t{128}, "--cpu-tensor-alignment 128");
    constexpr const char* kCpuTypes[] = {"ADD",           "MUL", "DEPTHWISE_CONV_2D", "CONV_2D", "RESHAPE",
                                         "CONCATENATION", "PAD"};
    const std::string cpu_type = AnyOf(kCpuTypes);
    Maybe(6, options_.cpu_operator_types, {cpu_type}, "--cpu-operator " + cpu_type);
    if (const std::vector<std::string_view> passes = OptionalPasses(); !passes.empty()) {
      const std::string pass(AnyOf(passes));
      Maybe(8, options_.disabled_passes, {pass}, "--disable-pass " + pass);
    }
  }

  void DrawEdges() {
    constexpr std::pair<EdgeType, const char*> kTypes[] = {{EdgeType::kInt8, "int8"},
                                                           {EdgeType::kUint8, "uint8"},
                                                           {EdgeType::kInt16, "int16"},
                                                           {EdgeType::kFloat32, "float32"}};
    const auto input = AnyOf(kTypes), output = AnyOf(kTypes);
    Maybe(16, options_.edges.input_type, input.first, fmt::format("--input-type {}", input.second));
    const tflite::Subgraph graph = tflite::Read(trial_.model).subgraphs[0];
    // Such an output has no integers behind it.
    const bool shows_computed_floats = std::ranges::any_of(graph.operators, [&](const tflite::Operator& op) {
      return op.type != "DEQUANTIZE" && !op.outputs.empty() && std::ranges::count(graph.outputs, op.outputs[0]) > 0 &&
             graph.tensors[op.outputs[0]].type == tflite::ElementType::kFloat32;
    });
    if (!shows_computed_floats)
      Maybe(16, options_.edges.output_type, output.first, fmt::format("--output-type {}", output.second));
    std::vector<std::string> cut;
    for (const tflite::Operator& op : graph.operators) {
      if (op.outputs.empty() || !graph.tensors[op.outputs[0]].is_quantized()) continue;
      if (OneIn(3)) cut.push_back(std::to_string(op.outputs[0]));
    }
    if (!cut.empty()) Maybe(12, options_.edges.outputs, cut, fmt::format("--outputs {}", fmt::join(cut, ",")));
  }

  // With what depends on the first result: a budget below its SRAM, and the formats that need a single NPU run.
  CompileResult CompileAgain(CompileResult first) {
    const CompileOptions before = options_;
    const std::string flags = trial_.options;
    // With dedicated SRAM, any budget must do.
    const unsigned least_percent = options_.target.mode == MemoryMode::kDedicatedSram ? 0 : 30;
    const int64_t budget =
        first.report.sram_bytes * static_cast<int64_t>(least_percent + random_() % (100 - least_percent)) / 100;
    Maybe(2, options_.sram_budget_bytes, std::optional(budget), fmt::format("--arena-cache-size {}", budget));
    if (first.report.npu_runs == 1 && first.report.cpu_operators.empty()) {
      // A raw file cannot be verified if its variables start differently and look alike.
      if (CountStatefulOperators() <= 1) Maybe(8, options_.format, ArtifactFormat::kRaw, "-o model.npz");
      Maybe(8, options_.payload_format, PayloadFormat::kCop2, "--cop-format COP2");
      if (options_.payload_format == PayloadFormat::kCop2)
        Maybe(2, options_.separate_io_regions, true, "--separate-io-regions");
    }
    if (trial_.options == flags) return first;
    CompileResult second = Compile(trial_.model, options_, executor_);
    const bool is_unfit =
        second.status == CompileStatus::kBadInput && second.message.starts_with("the raw format cannot");
    const bool is_too_small = second.status == CompileStatus::kOverBudget && least_percent > 0;
    if (!is_too_small && !is_unfit) return second;
    options_ = before;
    trial_.options = flags;
    return first;
  }

  Trial Conclude(CompileResult result) {
    if (result.status != CompileStatus::kOk) return Fail("compile", result.message);
    trial_.artifact = std::move(result.artifact);
    const Source source(trial_.model, {.edges = options_.edges});
    trial_.has_model_edges = options_.edges == Edges{};
    try {
      trial_.inferences = verify::RunSourceOnSeededInputs(source, seed_, CountStatefulOperators() > 0 ? 4 : 1);
    } catch (const InputError& error) {
      trial_.verdict = Trial::Verdict::kUnjudged;
      trial_.message = error.what();
      return std::move(trial_);
    }
    try {
      return Judge(source, result.report);
    } catch (const sim::Fault& fault) {
      return Fail(std::string(NameOf(fault.rule())), fault.what());
    } catch (const InputError& error) {
      return Fail("file", error.what());
    }
  }

  Trial Judge(const Source& source, const Report& report) {
    const verify::Artifact artifact = verify::LoadArtifact(trial_.artifact);
    verify::CheckArtifact(artifact);
    const auto mismatch =
        verify::FindMismatch(source, artifact, trial_.inferences, {options_.input_layout, options_.output_layout});
    if (mismatch) return Fail("differs", *mismatch);

    int64_t sram_bytes = options_.target.mode == MemoryMode::kDedicatedSram ? 0 : artifact.arena_bytes;
    for (const auto& [index, npu] : artifact.subgraphs[0].npu_operators) {
      sram_bytes = std::max(sram_bytes, npu.region_bytes[isa::kFastRegion]);
    }
    if (sram_bytes > std::min(report.sram_bytes, options_.sram_budget_bytes.value_or(INT64_MAX))) {
      return Fail("report", fmt::format("the file needs {} bytes of SRAM, and the report says {}", sram_bytes,
                                        report.sram_bytes));
    }
    for (const OperatorNote& note : report.cpu_operators) {
      if (std::ranges::count(options_.cpu_operator_types, note.type) == 0)
        trial_.remarks.insert(fmt::format("on the CPU: {}: {}", note.type, note.reason));
    }
    for (const LayerReport& layer : report.layers) {
      if (layer.stripes > 1) trial_.remarks.insert(layer.cascade >= 0 ? "has a cascade" : "has a layer in stripes");
    }
    if (!report.transfers.empty()) trial_.remarks.insert("has transfers ahead of their layer");
    if (report.npu_runs > 1) trial_.remarks.insert("has several NPU runs");
    if (options_.sram_budget_bytes) trial_.remarks.insert("fits a tightened budget");
    return std::move(trial_);
  }

  Trial Fail(std::string kind, std::string message) {
    trial_.verdict = Trial::Verdict::kFailed;
    trial_.kind = std::move(kind);
    trial_.message = std::move(message);
    return std::move(trial_);
  }

  std::mt19937 random_;
  uint32_t seed_;
  Executor executor_;
  CompileOptions options_;
  Trial trial_;
};

}  // namespace

Trial RunTrial(const Recipe& recipe) { return TrialRunner(MakeModel(recipe), recipe.seed).RunAtRandom(); }

Trial RunPlainTrial(Bytes model, const Accelerator& accelerator, const std::vector<std::string>& cpu_operator_types) {
  const Target target = ResolveTarget({.accelerator = std::string(accelerator.name)}).target;
  return TrialRunner(std::move(model), 1).RunWith({.target = target, .cpu_operator_types = cpu_operator_types});
}

Recipe Reduce(Recipe recipe, const std::string& kind) {
  for (bool shrank = true; shrank;) {
    shrank = false;
    const auto keep_if_failing = [&](const Recipe& smaller) {
      if (RunTrial(smaller).kind != kind) return;
      recipe = smaller;
      shrank = true;
    };
    for (size_t step = recipe.steps.size(); step-- > 0;) {
      Recipe smaller = recipe;
      smaller.steps.erase(smaller.steps.begin() + static_cast<int>(step));
      keep_if_failing(smaller);
    }
    for (size_t axis = 0; axis < recipe.input_shape.size(); ++axis) {
      Recipe smaller = recipe;
      smaller.input_shape[axis] /= 2;
      if (smaller.input_shape[axis] > 0) keep_if_failing(smaller);
    }
  }
  return recipe;
}

std::string ReportFailure(const Recipe& reduced, const Trial& trial) {
  return fmt::format("FAULT seed {} {}: {}\n  {}\n{}", reduced.seed, trial.kind, trial.message, trial.options,
                     DescribeModel(trial.model));
}

}  // namespace carina::fuzz
