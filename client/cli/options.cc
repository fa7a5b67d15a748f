#include "client/cli/options.h"

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <filesystem>
#include <set>

#include "client/cli/verb.h"
#include "core/compile.h"
#include "core/config/board.h"
#include "core/config/built_in.h"
#include "core/config/config.h"
#include "core/config/quantity.h"
#include "core/config/spelling.h"
#include "os/files.h"
#include "os/system.h"
#include "proto/convert/task.h"
#include "proto/convert/text.h"

namespace carina::client {

namespace fs = std::filesystem;

void TargetFlags::DeclareBoard(Flags& flags) {
  flags.Add({.names = "--board",
             .value_name = "NAME|FILE",
             .help = "A preset for the target, or a file in the same form; see 'carina targets'",
             .take =
                 [this](const std::string& board) {
                   board_ = IsBoardFile(board) ? (folder_ / board).string() : FindBoard(board).name;
                 },
             .choices = NamesOf(Boards())});
}

void TargetFlags::DeclareChip(Flags& flags) {
  DeclareBoard(flags);
  flags.Add(
      {.names = "-a,--accelerator-config",
       .value_name = "NAME",
       .help = "The NPU (default: ethos-u55-256)",
       .take =
           [this](const std::string& name) { options_.set_accelerator(std::string(ResolveAccelerator(name).name)); },
       .choices = NamesOf(Accelerators())});
  flags.Add({"--arena-cache-size", "BYTES", "A hard SRAM budget for the planned tensors, such as 393216 or 384KiB",
             [this](const std::string& size) { options_.set_arena_cache_size(ParseBytes(size)); }});
  flags.Add({"--sram-size", "BYTES",
             "The SRAM that the model may take in all, with the runtime's share (default: the board's)",
             [this](const std::string& size) { options_.set_sram_size(ParseBytes(size)); }});
}

void TargetFlags::DeclareEdges(Flags& flags) {
  const std::vector<std::string> types = {"quantised", "int8", "uint8", "int16", "float32"};
  const auto type = [](int index) { return static_cast<v1::EdgeType>(index + 1); };
  flags.Choice(
      "--input-type", types, [=, this](int index) { options_.set_input_type(type(index)); },
      "The type that the application gives; quantised is the integer type behind a float input");
  flags.Choice(
      "--output-type", types, [=, this](int index) { options_.set_output_type(type(index)); },
      "The type that the application takes");
  flags.Add({"--outputs", "NAME,NAME", "End the model at these tensors, and drop what they do not need",
             [this](const std::string& list) {
               std::vector<std::string> names;
               boost::split(names, list, [](char letter) { return letter == ','; });
               for (const std::string& name : names) options_.add_outputs(ValidUtf8(boost::trim_copy(name)));
             },
             true});
  const auto layout = [](int index) { return index == 0 ? v1::LAYOUT_NHWC : v1::LAYOUT_NCHW; };
  flags.Choice(
      "--input-layout", {"nhwc", "nchw"}, [=, this](int index) { options_.set_input_layout(layout(index)); },
      "How the application holds rank-4 inputs");
  flags.Choice(
      "--output-layout", {"nhwc", "nchw"}, [=, this](int index) { options_.set_output_layout(layout(index)); },
      "How the application holds rank-4 outputs");
}

void TargetFlags::DeclareSystem(Flags& flags) {
  flags.Add({"--config", "FILE", "An .ini file with system configs and memory modes; repeatable",
             [this](const std::string& path) {
               config_paths_.push_back(path == kArmConfigName ? path : (folder_ / path).string());
             },
             true});
  flags.Text("--system-config", "NAME", *options_.mutable_system_config(), "The clock and memories").choices =
      BuiltInSections().Names(SectionKind::kSystemConfig);
  flags.Text("--memory-mode", "NAME", *options_.mutable_memory_mode(), "What goes into which memory").choices =
      BuiltInSections().Names(SectionKind::kMemoryMode);
}

void TargetFlags::DeclareRest(Flags& flags) {
  DeclareSystem(flags);
  flags.Choice(
      "--optimize,--optimise", {"Performance", "Size"},
      [this](int index) { options_.set_optimise(index == 0 ? v1::OPTIMISE_PERFORMANCE : v1::OPTIMISE_SIZE); },
      "The fewest cycles (default), or the least SRAM");
  flags.Add({"--advisory-budget", "", "If no schedule fits the budget or the board, warn and take the smallest",
             [this](const std::string&) { options_.set_budget_is_advisory(true); }});
  DeclareEdges(flags);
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
  flags.Add({"--max-block-dependency", "N", "The most blocks by which operations overlap; 0 makes each wait",
             [this](const std::string& text) {
               const int64_t blocks = ParseCount(text);
               if (blocks > kMaxBlockDependency)
                 throw UsageError("{} is not from 0 to {}", blocks, kMaxBlockDependency);
               options_.set_max_block_dependency(static_cast<int>(blocks));
             }});
  flags.Add({"--force-symmetric-int-weights", "", "Take the zero points of signed weights as 0; this changes results",
             [this](const std::string&) { options_.set_force_symmetric_weights(true); }});
  const std::vector<std::string_view> passes = OptionalPasses();
  flags.Add({.names = "--disable-pass",
             .value_name = "NAME",
             .help = "Leave out an optional pass; repeatable",
             .take = [this](const std::string& name) { options_.add_disabled_passes(name); },
             .repeats = true,
             .choices = {passes.begin(), passes.end()}});
}

std::vector<std::string> TargetFlags::config_paths() const {
  std::vector<std::string> paths = config_paths_;
  if (IsBoardFile(board_)) paths.push_back(board_);
  return paths;
}

v1::CompileOptions TargetFlags::Options(const std::string& output) const {
  v1::CompileOptions options = options_;
  if (!board_.empty()) SetBoard(board_, options);
  for (const std::string& path : config_paths_) AddConfigFile(path, options);
  const std::string extension = fs::path(output).extension().string();
  if (SameName(extension, ".npz")) options.set_format(v1::ARTIFACT_FORMAT_RAW);
  if (SameName(extension, ".c")) options.set_format(v1::ARTIFACT_FORMAT_STANDALONE);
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
  flags.Switch("--allow-plaintext-tokens", allow_plaintext_tokens_,
               "Send the token to another machine without TLS, as a proxy or a mesh encrypts");
  flags.Count("--threads", threads_, 0, 1024, "Threads in process (default: one for each core)");
}

std::unique_ptr<Compiler> ServerFlags::Connect() const {
  if (!is_remote()) return MakeLocalCompiler(threads_);
  SilenceGrpcLog();
  Connection connection = ConnectionFromEnvironment();
  connection.server = server_;
  connection.allow_plaintext_tokens = connection.allow_plaintext_tokens || allow_plaintext_tokens_;
  return MakeRemoteCompiler(connection);
}

Request ServerFlags::RequestFor(ByteView model, const std::string& path) const {
  return {.model = model, .model_name = fs::path(path).filename().string(), .labels = labels_};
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
  std::set<fs::path> taken;
  for (const std::string& input : inputs) taken.insert(os::NormalFormOf(input));
  if (std::ranges::count_if(outputs, IsStandardOutput) > 1) throw UsageError("only one output can be standard output");
  for (const std::string& output : outputs) {
    const std::string path = output == kStandardOutput ? "/dev/stdout" : output;
    // Nothing is replaced in a pipe, or in the likes of /dev/null.
    if (path.empty() || fs::is_other(path, ignored)) continue;
    if (!taken.insert(os::NormalFormOf(path)).second)
      throw UsageError("{} would overwrite an input or another output", output);
  }
}

std::FILE* StreamForText(const std::vector<std::string>& outputs, bool is_json) {
  const auto taken = std::ranges::find_if(outputs, IsStandardOutput);
  if (taken == outputs.end()) return stdout;
  if (is_json) throw UsageError("--json and the output '{}' cannot share standard output", *taken);
  return stderr;
}

}  // namespace carina::client
