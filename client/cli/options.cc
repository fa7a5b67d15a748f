#include "client/cli/options.h"

#include <filesystem>
#include <set>

#include "client/cli/verb.h"
#include "core/compile.h"
#include "core/config/built_in.h"
#include "core/config/config.h"
#include "core/config/quantity.h"
#include "core/config/spelling.h"
#include "proto/convert/report.h"
#include "proto/convert/task.h"

namespace carina::client {

namespace fs = std::filesystem;

void TargetFlags::DeclareChip(Flags& flags) {
  flags.Add({.names = "--board",
             .value_name = "NAME",
             .help = "A preset for the target; see 'carina targets'",
             .take = [this](const std::string& name) { options_.set_board(std::string(FindBoard(name).name)); },
             .choices = NamesOf(Boards())});
  flags.Add(
      {.names = "-a,--accelerator-config",
       .value_name = "NAME",
       .help = "The NPU (default: ethos-u55-256)",
       .take =
           [this](const std::string& name) { options_.set_accelerator(std::string(ResolveAccelerator(name).name)); },
       .choices = NamesOf(Accelerators())});
  flags.Add({"--arena-cache-size", "BYTES", "A hard SRAM budget, such as 393216 or 384KiB",
             [this](const std::string& size) { options_.set_arena_cache_size(ParseBytes(size)); }});
}

void TargetFlags::DeclareRest(Flags& flags) {
  flags.Add({"--config", "FILE", "An .ini file with system configs and memory modes; repeatable",
             [this](const std::string& path) {
               config_paths_.push_back(path == kArmConfigName ? path : (folder_ / path).string());
             },
             true});
  flags.Text("--system-config", "NAME", *options_.mutable_system_config(), "The clock and memories").choices =
      BuiltInSections().Names(SectionKind::kSystemConfig);
  flags.Text("--memory-mode", "NAME", *options_.mutable_memory_mode(), "What goes into which memory").choices =
      BuiltInSections().Names(SectionKind::kMemoryMode);
  flags.Choice(
      "--optimize,--optimise", {"Performance", "Size"},
      [this](int index) { options_.set_optimise(index == 0 ? v1::OPTIMISE_PERFORMANCE : v1::OPTIMISE_SIZE); },
      "The fewest cycles (default), or the least SRAM");
  flags.Add({"--advisory-budget", "", "If no schedule fits the SRAM budget, warn and take the smallest",
             [this](const std::string&) { options_.set_budget_is_advisory(true); }});
  const auto layout = [](int index) { return index == 0 ? v1::LAYOUT_NHWC : v1::LAYOUT_NCHW; };
  flags.Choice(
      "--input-layout", {"nhwc", "nchw"}, [=, this](int index) { options_.set_input_layout(layout(index)); },
      "How the application holds rank-4 inputs");
  flags.Choice(
      "--output-layout", {"nhwc", "nchw"}, [=, this](int index) { options_.set_output_layout(layout(index)); },
      "How the application holds rank-4 outputs");
  flags.Add({"--allow-inexact", "", "Permit lowerings that can be off by 1",
             [this](const std::string&) { options_.set_allow_inexact(true); }});
  flags.Add({"--cpu-operator", "TYPE", "Leave operators of this type, such as SOFTMAX, on the CPU; repeatable",
             [this](const std::string& type) { options_.add_cpu_operator_types(OperatorTypeNamed(type)); }, true});
  flags.Choice(
      "--cop-format", {"COP1", "COP2"},
      [this](int index) {
        options_.set_payload_format(index == 0 ? v1::PAYLOAD_FORMAT_COP1 : v1::PAYLOAD_FORMAT_COP2);
      },
      "The driver's payload format (default: COP1)");
  flags.Add({"--separate-io-regions", "", "Give inputs and outputs regions of their own; needs COP2",
             [this](const std::string&) { options_.set_separate_io_regions(true); }});
  flags.Add({"--cpu-tensor-alignment", "BYTES", "Of the tensors that the CPU sees (default: 16)",
             [this](const std::string& size) {
               options_.set_tensor_alignment(static_cast<int>(std::min<int64_t>(ParseBytes(size), INT32_MAX)));
             }});
  const std::vector<std::string_view> passes = OptionalPasses();
  flags.Add({.names = "--disable-pass",
             .value_name = "NAME",
             .help = "Leave out an optional pass; repeatable",
             .take = [this](const std::string& name) { options_.add_disabled_passes(name); },
             .repeats = true,
             .choices = {passes.begin(), passes.end()}});
}

v1::CompileOptions TargetFlags::Options(const std::string& output) const {
  v1::CompileOptions options = options_;
  for (const std::string& path : config_paths_) AddConfigFile(path, options);
  if (SameName(fs::path(output).extension().string(), ".npz")) options.set_format(v1::ARTIFACT_FORMAT_RAW);
  return options;
}

void ServerFlags::Declare(Flags& flags) {
  flags.Text("--server", "HOST:PORT", server_, "Compile on a server instead of in process").variable = "CARINA_SERVER";
  flags.Add({"--label", "KEY=VALUE", "For the server's job history; repeatable",
             [this](const std::string& label) {
               const size_t mark = label.find('=');
               if (mark == 0 || mark == std::string::npos) throw UsageError("'{}' is not KEY=VALUE", label);
               labels_[label.substr(0, mark)] = label.substr(mark + 1);
             },
             true});
  flags.Count("--threads", threads_, 0, 1024, "Threads in process (default: one for each core)");
}

std::unique_ptr<Compiler> ServerFlags::Connect() const {
  if (!is_remote()) return MakeLocalCompiler(threads_);
  Connection connection = ConnectionFromEnvironment();
  connection.server = server_;
  return MakeRemoteCompiler(connection);
}

Request ServerFlags::RequestFor(ByteView model, const std::string& path) const {
  return {.model = model, .model_name = fs::path(path).filename(), .labels = labels_};
}

void Gates::Declare(Flags& flags) {
  flags.Value("--max-cpu-ops", "N", max_cpu_operators_, ParseCount, "Gate: operators that may stay on the CPU");
  flags.Value("--max-latency", "TIME", max_latency_seconds_, ParseSeconds, "Gate: the estimated latency, such as 5ms");
  flags.Value("--max-sram", "BYTES", max_sram_bytes_, ParseBytes, "Gate: SRAM, without steering the schedule");
  flags.Value("--max-flash", "BYTES", max_flash_bytes_, ParseBytes, "Gate: weights and commands, such as 2MiB");
}

std::vector<std::string> Gates::Misses(const v1::Report& report) const {
  if (any()) RequireFigures(report, "a gate");
  std::vector<std::string> misses;
  const auto check = [&](std::string_view what, auto value, const auto& limit, std::string_view flag, auto format) {
    if (!limit || value <= *limit) return;
    misses.push_back(fmt::format("{}: {}, but {} allows {}", what, format(value), flag, format(*limit)));
  };
  const auto exact_bytes = [](int64_t bytes) { return FormatCount(bytes) + " bytes"; };
  check("CPU operators", report.cpu_operators_size(), max_cpu_operators_, "--max-cpu-ops", FormatCount);
  check("latency", report.latency_seconds(), max_latency_seconds_, "--max-latency", FormatSeconds);
  check("SRAM", report.sram_bytes(), max_sram_bytes_, "--max-sram", exact_bytes);
  check("flash", report.flash_bytes(), max_flash_bytes_, "--max-flash", exact_bytes);
  return misses;
}

int ExitStatusOf(Code code) {
  switch (code) {
    case Code::kOk:
      return 0;
    case Code::kInvalidArgument:
      return kInputStatus;
    case Code::kFailedPrecondition:
      return kGateStatus;
    case Code::kInternal:
      return kInternalStatus;
    default:
      return kServerStatus;
  }
}

int WorstStatus(const google::protobuf::RepeatedPtrField<v1::Verdict>& verdicts) {
  for (const int status : {kInternalStatus, kServerStatus, kInputStatus}) {
    for (const v1::Verdict& verdict : verdicts) {
      if (ExitStatusOf(static_cast<Code>(verdict.job().code())) == status) return status;
    }
  }
  return kGateStatus;
}

void CheckDistinct(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
  std::error_code ignored;  // A path that cannot be resolved is reported when it is opened.
  const auto resolved = [&](const std::string& path) { return fs::weakly_canonical(fs::absolute(path), ignored); };
  std::set<fs::path> taken;
  for (const std::string& input : inputs) taken.insert(resolved(input));
  for (const std::string& output : outputs) {
    // Nothing is replaced in the likes of /dev/null.
    if (output.empty() || fs::is_other(output, ignored)) continue;
    if (!taken.insert(resolved(output)).second)
      throw UsageError("{} would overwrite an input or another output", output);
  }
}

}  // namespace carina::client
