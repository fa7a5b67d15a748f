#include "client/vela/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/split.hpp>

#include "client/library/compiler.h"
#include "core/base/math.h"
#include "core/config/built_in.h"
#include "core/config/config.h"
#include "core/config/quantity.h"
#include "core/config/spelling.h"
#include "core/frontend/operator_list.h"
#include "os/files.h"
#include "os/flags.h"
#include "proto/convert/task.h"

namespace carina::vela {
namespace {

// Build systems compare this with the version that they were written for.
constexpr std::string_view kVelaVersion = "5.1.0";

void ListConfigs(const std::string& path) {
  v1::CompileOptions options;
  client::AddConfigFile(path, options);
  const std::string& text = options.config_files(0).text();
  const std::vector<IniSection> sections =
      ParseIni(text.empty() && path == kArmConfigName ? ArmConfig() : ConfigFile{path, text});
  fmt::print("Configurations defined in {}:\n", path);
  for (const IniSection& section : sections) fmt::print("   {}\n", section.name);
}

class Parser {
 public:
  Parser() {
    DeclareTarget();
    DeclareArtifact();
    DeclareFreedoms();
    DeclareExtras();
    DeclareQueries();
    DeclareIgnored();
  }

  std::optional<Arguments> Parse(std::vector<std::string> words) {
    bool is_query = false;
    std::vector<char*> pointers;
    for (std::string& word : words) {
      word = SpeltOut(word);
      is_query = is_query || std::ranges::count(queries_, word.substr(0, word.find('='))) != 0;
      pointers.push_back(word.data());
    }
    if (!is_query) flags_.Text("NETWORK", "FILE", result_.network, "A .tflite, .tosa or .onnx file");
    const bool is_help = !flags_.Parse("carina-vela", "Carina, with the command line and the files of Arm's Vela",
                                       "  carina-vela model.tflite --accelerator-config ethos-u55-128\n", pointers);
    if (is_help || is_query) return std::nullopt;
    if (options_.separate_io_regions() && options_.payload_format() != v1::PAYLOAD_FORMAT_COP2) {
      throw UsageError("--separate-io-regions needs --cop-format COP2");
    }
    for (const std::string& path : config_paths_) client::AddConfigFile(path, options_);
    options_.set_budget_is_advisory(true);
    return std::move(result_);
  }

 private:
  // An option may be cut short as long as that leaves no doubt.
  std::string SpeltOut(const std::string& word) {
    const std::string name = word.substr(0, word.find('='));
    if (!name.starts_with("--") || name == "--") return word;
    std::vector<std::string> matches;
    for (const Flag& flag : flags_.all()) {
      if (flag.names == name) return word;
      if (flag.names.starts_with(name)) matches.push_back(flag.names);
    }
    if (matches.size() > 1) throw UsageError("{} could be {}", name, fmt::join(matches, " or "));
    return matches.empty() ? word : matches[0] + word.substr(name.size());
  }

  void Option(const std::string& name, const std::string& value_name, const std::string& help,
              const std::function<void(const std::string&)>& take, bool repeats = false) {
    flags_.Add({name, value_name, help, take, repeats});
  }

  void DeclareTarget() {
    Option("--accelerator-config", "NAME", "As in ethos-u55-256, the default",
           [this](const std::string& name) { options_.set_accelerator(std::string(ResolveAccelerator(name).name)); });
    flags_.List("--config", "FILE", config_paths_, "A configuration file; Arm/vela.ini is built in");
    const auto section = [](const std::string& name) { return name == "internal-default" ? "" : name; };
    Option("--system-config", "NAME", "A [System_Config.NAME] section",
           [=, this](const std::string& name) { options_.set_system_config(section(name)); });
    Option("--memory-mode", "NAME", "A [Memory_Mode.NAME] section",
           [=, this](const std::string& name) { options_.set_memory_mode(section(name)); });
    flags_.Choice(
        "--optimise", {"Performance", "Size"},
        [this](int k) { options_.set_optimise(k == 0 ? v1::OPTIMISE_PERFORMANCE : v1::OPTIMISE_SIZE); },
        "The fewest cycles, or the least SRAM");
    Option("--arena-cache-size", "BYTES", "The SRAM to aim for; missing it is a warning",
           [this](const std::string& size) { options_.set_arena_cache_size(ParseBytes(size)); });
  }

  void DeclareArtifact() {
    flags_.Text("--output-dir", "DIR", result_.output_dir, "Where the files go; the default is 'output'");
    flags_.Choice(
        "--output-format", {"tflite", "raw"},
        [this](int k) { options_.set_format(k == 0 ? v1::ARTIFACT_FORMAT_TFLITE : v1::ARTIFACT_FORMAT_RAW); },
        "A .tflite, or an .npz");
    flags_.Choice(
        "--cop-format", {"COP1", "COP2"},
        [this](int k) { options_.set_payload_format(k == 0 ? v1::PAYLOAD_FORMAT_COP1 : v1::PAYLOAD_FORMAT_COP2); },
        "The format of the driver's payload");
    Option("--separate-io-regions", "", "Give inputs and outputs regions of their own; needs COP2",
           [this](const std::string&) { options_.set_separate_io_regions(true); });
    Option("--cpu-tensor-alignment", "N", "Of the tensors that the CPU sees", [this](const std::string& text) {
      const int64_t bytes = ParseCount(text);
      if (bytes < 16 || bytes > INT32_MAX || !IsPow2(bytes))
        throw UsageError("{} is no power of two from 16 to 2^30", bytes);
      options_.set_tensor_alignment(static_cast<int>(bytes));
    });
    const auto ignore = [this](const std::string& list) {
      std::vector<std::string> names;
      for (const std::string& name : boost::split(names, list, [](char letter) { return letter == ','; })) {
        if (!name.empty()) options_.add_cpu_operator_types(OperatorTypeNamed(name));
      }
    };
    Option("--ignore-ops", "OP[,OP...]", "TFLite operator types to leave on the CPU", ignore, true);
    Option("--experimental-softmax-int16-neg-exp-range", "X", "Only 10, as in TFLite", [](const std::string& text) {
      if (ParseRatio(text) != 10) throw UsageError("only 10 gives TFLite's results, and no other value is supported");
    });
  }

  // What the compiler may do to the model. People turn these off to get round a fault.
  void DeclareFreedoms() {
    const auto disable = [this](const std::string& name, const std::vector<std::string>& passes, const char* help) {
      Option(name, "", help, [=, this](const std::string&) {
        for (const std::string& pass : passes) options_.add_disabled_passes(pass);
      });
    };
    disable("--disable-chaining", {"chain"}, "Chain no operations inside the NPU");
    disable("--disable-fwd", {"fast-weights"}, "Leave the fast weight decoder unused");
    disable("--disable-cascading", {"cascade"}, "Run no layers in stripes");
    disable("--disable-buffering", {"prefetch", "stage"}, "Copy nothing ahead into SRAM");
    disable("--disable-ifm-reuse", {"in-place"}, "Write no result over its input");
    // 3 is Vela's default and its greatest value, so callers pass it to mean no limit. A U85 allows more.
    flags_.Choice(
        "--max-block-dependency", {"0", "1", "2", "3"},
        [this](int blocks) {
          blocks == 3 ? options_.clear_max_block_dependency() : options_.set_max_block_dependency(blocks);
        },
        "The most blocks by which operations overlap; 3 for the NPU's own limit");
    Option("--force-symmetric-int-weights", "", "Take the zero points of signed weights as 0; this changes results",
           [this](const std::string&) { options_.set_force_symmetric_weights(true); });
    Option("--allow-inexact", "", "Permit lowerings that can be off by 1, as Vela does",
           [this](const std::string&) { options_.set_allow_inexact(true); });
  }

  void DeclareExtras() {
    Extras& extras = result_.extras;
    flags_.Switch("--verbose-performance", extras.layers, "Print a row for each layer, and write the per-layer CSV");
    flags_.Switch("--enable-debug-db", extras.debug_database, "Write the debug database");
    flags_.Switch("--show-cpu-operations", extras.operators, "List the operators under their counts");
    flags_.Switch("--verbose-cycle-estimate", extras.cycles, "Add cycles and time to the summary");
    flags_.Switch("--verbose-weights", extras.weights, "Add the sizes of the weights to the summary");
    flags_.Switch("--verbose-config", extras.config, "Print the resolved target");
    flags_.Switch("--verbose-allocation", extras.buffers, "Print the memory map");
    flags_.Switch("--verbose-graph", extras.passes, "Print what each pass changed");
    flags_.Switch("--verbose-schedule", extras.passes, "The same");
    Option("--verbose-all", "", "All the --verbose options", [&extras](const std::string&) {
      extras.layers = extras.cycles = extras.weights = extras.config = extras.passes = extras.buffers = true;
    });
  }

  void DeclareQueries() {
    const auto query = [this](const std::string& name, const std::string& value_name, const std::string& help,
                              const std::function<void(const std::string&)>& answer) {
      queries_.push_back(name);
      Option(name, value_name, help, answer);
    };
    query("--version", "", "The version of Vela that this stands in for",
          [](auto&) { fmt::print("{}\n", kVelaVersion); });
    query("--api-version", "", "That of its API", [](auto&) { fmt::print("Version: 1.5\n"); });
    query("--list-config-files", "", "The built-in configuration files",
          [](auto&) { fmt::print("Available config files:\n{}\n", kArmConfigName); });
    query("--list-configs", "FILE", "The sections of a configuration file", ListConfigs);
    query("--supported-ops-report", "", "Write SUPPORTED_OPS.md",
          [](auto&) { WriteFile("SUPPORTED_OPS.md", "# Supported operators\n\n" + OperatorTables()); });
  }

  // Callers still pass these. A warning is due only where Vela's result would have changed.
  void DeclareIgnored() {
    const std::string help = "Accepted; has no effect";
    for (const char* name :
         {"--debug-force-regor", "--timing", "--show-subgraph-io-summary", "--verbose-packing",
          "--verbose-tensor-purpose", "--verbose-operators", "--verbose-progress", "--verbose-quantization",
          "--verbose-tensor-format", "--verbose-high-level-command-stream", "--verbose-register-command-stream"}) {
      Option(name, "", help, [](const std::string&) {});
    }
    for (const char* name : {"--recursion-limit", "--hillclimb-max-iterations"}) {
      Option(name, "N", help, ParseCount);
    }
    const auto warn = [this](const std::string& name) {
      result_.warnings.push_back("Option " + name + " has no effect in Carina.");
    };
    Option("--debug-force-legacy-core", "", help, [=](const std::string&) { warn("--debug-force-legacy-core"); });
    flags_.Choice(
        "--tensor-allocator", {"LinearAlloc", "HillClimb", "Greedy"},
        [=](int k) {
          if (k == 0) warn("--tensor-allocator LinearAlloc");
        },
        help);
  }

  Flags flags_;
  Arguments result_;
  v1::CompileOptions& options_ = result_.options;
  std::vector<std::string> config_paths_, queries_;
};

}  // namespace

std::optional<Arguments> ParseArguments(std::vector<std::string> words) { return Parser().Parse(std::move(words)); }

}  // namespace carina::vela
