// The README's figures. Carina and Vela compile each network for each profile. Both artifacts are then measured from
// their bytes, by one cycle model, and ours is simulated against its source.

#include <algorithm>
#include <map>
#include <optional>
#include <regex>

#include "client/display/table.h"
#include "core/base/math.h"
#include "core/check/verify/deployment.h"
#include "core/check/verify/verifier.h"
#include "core/config/config.h"
#include "core/config/quantity.h"
#include "core/driver/replay/artifact_cycles.h"
#include "os/files.h"
#include "os/flags.h"
#include "tests/bench/measure.h"
#include "tests/programs/process.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

using Profile = std::map<std::string, std::string>;

// Of one compiler, for one network and profile.
struct Figures {
  int64_t cycles = 0, sram_bytes = 0, flash_bytes = 0, cpu_operators = 0;
  double seconds = 0;
};

Figures FiguresOf(const verify::Artifact& artifact, const Target& target, const Cost& cost) {
  const verify::Needs needs = verify::NeedsOf(artifact);
  Figures figures{
      .cycles = ArtifactCycles(artifact, target),
      .sram_bytes = target.mode == MemoryMode::kDedicatedSram ? needs.fast_scratch_bytes : artifact.arena_bytes,
      .flash_bytes = needs.flash_bytes,
      .cpu_operators = -needs.npu_runs,
      .seconds = cost.seconds};
  for (const tflite::Subgraph& subgraph : artifact.model.subgraphs)
    figures.cpu_operators += std::ssize(subgraph.operators);
  return figures;
}

// Nothing if the model has an operator that the interpreter lacks.
std::optional<std::vector<verify::Inference>> ExpectedOf(const Source& source) {
  try {
    return verify::RunSourceOnSeededInputs(source, 1, 1);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

class FiguresBench {
 public:
  void Declare(Flags& flags) {
    flags.Text("--models", "DIR", folder_, "Every .tflite file below it");
    flags.Text("--only", "REGEX", only_, "Only the networks whose name has a match");
    flags.Text("--skip", "REGEX", skip_, "None of the networks whose name has a match");
    flags.Text("--profiles", "REGEX", profiles_, "Only the rows of tests/cases/profiles.tsv whose name has a match");
    flags.Text("--peer", "PROGRAM", peer_, "Vela (default: the 'vela' on the PATH)");
    flags.Count("--runs", runs_, 1, 1000, "Of each compilation, of which the quickest counts (default: 1)");
  }

  // Returns whether every artifact of ours was sound.
  bool Run() {
    if (folder_.empty()) throw UsageError("name a folder of networks with --models");
    Cost start;
    Measure({peer_, "--version"}, start);  // Without Vela, this fails once and not for each pair.
    for (const auto& [name, path] : FindModels(folder_, only_)) {
      if (!skip_.empty() && std::regex_search(name, std::regex(skip_))) continue;
      try {
        CompareNetwork(name, path);
      } catch (const InputError& error) {
        throw InputError("{}: {}", path, error.what());
      }
    }
    client::Table means({"Against Vela, by geometric mean", ">Ratio", ">Pairs"});
    const auto add = [&](const std::string& what, const std::vector<double>& ratios, bool as_fraction = false) {
      const double mean = GeometricMean(ratios);
      const std::string text = as_fraction ? fmt::format("1/{:.1f}", 1 / mean) : fmt::format("{:.3f}", mean);
      means.Add({what, ratios.empty() ? "-" : text, std::to_string(ratios.size())});
    };
    add("Cycles in the same SRAM", cycles_);
    add("SRAM with --optimise Size", sram_);
    add("Cycles with --optimise Size", size_cycles_);
    add("Flash", flash_);
    add("Compile time", times_, true);
    fmt::print("{}\n{}", rows_.ToText(), means.ToText());
    return is_sound_;
  }

 private:
  struct Network {
    std::string path;
    const Source& source;
    std::optional<std::vector<verify::Inference>> expected;
  };

  void CompareNetwork(const std::string& name, const std::string& path) {
    const MappedFile file(path);
    const Source source(file.bytes());
    if (std::ranges::any_of(source.module().entry().operators, &Module::Operator::is_compiled)) return;
    const Network network{path, source, ExpectedOf(source)};
    for (const Profile& profile : ReadTable(CasesDir() / "profiles.tsv")) {
      if (!std::regex_search(profile.at("profile"), std::regex(profiles_))) continue;
      client::Table::Row row = {name, profile.at("profile")};
      const std::string remark = ComparePair(network, profile, row);
      row.resize(kColumns - 1);
      row.push_back(remark);
      rows_.Add(row);
    }
  }

  // Adds the figures to the row, and to the means if they can be compared. Returns a remark.
  std::string ComparePair(const Network& network, const Profile& profile, client::Table::Row& row) {
    const Target target = ResolveTarget({.accelerator = profile.at("accelerator"),
                                         .system_config = profile.at("system_config"),
                                         .memory_mode = profile.at("memory_mode")})
                              .target;
    const bool for_size = profile.at("optimise") == "Size";
    Figures ours, theirs;
    try {
      theirs = RunVela(network, profile, target);
    } catch (const InputError& error) {
      return fmt::format("Vela: {}", error.what());
    }
    if (theirs.cycles == 0) return "Vela runs nothing on the NPU";
    try {
      // With dedicated SRAM, the memory mode gives both the same budget.
      const bool takes_velas_sram = !for_size && target.mode != MemoryMode::kDedicatedSram;
      ours = RunCarina(network, profile, target, takes_velas_sram ? RoundUp(theirs.sram_bytes, 16) : 0);
      // Operators that Vela leaves on the CPU can take more SRAM on the NPU. Nothing else excuses that.
      if (takes_velas_sram && ours.sram_bytes > RoundUp(theirs.sram_bytes, 16) &&
          ours.cpu_operators >= theirs.cpu_operators)
        throw InputError("it does not fit the SRAM that Vela took");
    } catch (const InputError& error) {
      is_sound_ = false;
      return fmt::format("FAULT: {}", error.what());
    }

    const auto ratio = [&](int64_t Figures::* figure) {
      const double value =
          static_cast<double>(ours.*figure) / static_cast<double>(std::max<int64_t>(theirs.*figure, 1));
      row.insert(row.end(), {FormatCount(ours.*figure), fmt::format("{:.2f}", value)});
      return value;
    };
    const double cycles = ratio(&Figures::cycles), sram = ratio(&Figures::sram_bytes);
    const double flash = ratio(&Figures::flash_bytes);
    row.insert(row.end(), {FormatSeconds(ours.seconds), FormatSeconds(theirs.seconds)});
    times_.push_back(ours.seconds / theirs.seconds);
    if (ours.cpu_operators != theirs.cpu_operators || ours.cycles == 0)
      return fmt::format("not in the means: {} CPU operators to Vela's {}", ours.cpu_operators, theirs.cpu_operators);
    (for_size ? size_cycles_ : cycles_).push_back(cycles);
    for_size ? sram_.push_back(sram) : flash_.push_back(flash);
    return network.expected ? "" : "legal, but not simulated";
  }

  // Throws InputError if the compiler fails.
  Cost Time(std::vector<std::string> command, const Profile& profile) const {
    command.insert(command.end(), {"--config", "Arm/vela.ini", "--accelerator-config", profile.at("accelerator"),
                                   "--system-config", profile.at("system_config"), "--memory-mode",
                                   profile.at("memory_mode"), "--optimise", profile.at("optimise")});
    Cost cost;
    for (int run = 0; run < runs_; ++run) Measure(command, cost);
    if (cost.failed) throw InputError("it does not compile");
    return cost;
  }

  Figures RunVela(const Network& network, const Profile& profile, const Target& target) const {
    const TempFolder out;
    const Cost cost = Time({peer_, network.path, "--output-dir", out.path()}, profile);
    const MappedFile file(out / (std::filesystem::path(network.path).stem().string() + "_vela.tflite"));
    return FiguresOf(verify::LoadArtifact(file.bytes()), target, cost);
  }

  // A budget of 0 is none.
  // Does without the budget if the network does not fit it.
  Figures RunCarina(const Network& network, const Profile& profile, const Target& target, int64_t budget_bytes) const {
    const TempFolder out;
    std::vector<std::string> command = {CARINA_PROGRAM, "compile", network.path, "-o", out / "npu.tflite"};
    std::vector<std::string> within = command;
    if (budget_bytes > 0) within.insert(within.end(), {"--arena-cache-size", std::to_string(budget_bytes)});
    Cost cost;
    try {
      cost = Time(within, profile);
    } catch (const InputError&) {
      cost = Time(command, profile);
    }
    const MappedFile file(out / "npu.tflite");
    const verify::Artifact artifact = verify::LoadArtifact(file.bytes());
    verify::CheckArtifact(artifact);
    if (network.expected) {
      if (const auto mismatch = verify::FindMismatch(network.source, artifact, *network.expected))
        throw InputError("{}", *mismatch);
    }
    return FiguresOf(artifact, target, cost);
  }

  static constexpr size_t kColumns = 11;

  std::string folder_, only_, skip_, profiles_, peer_ = "vela";
  int runs_ = 1;
  bool is_sound_ = true;
  client::Table rows_{
      {"Network", "Profile", ">Cycles", ">Ratio", ">SRAM", ">Ratio", ">Flash", ">Ratio", ">Time", ">Vela's", "Remark"}};
  std::vector<double> cycles_, size_cycles_, sram_, flash_, times_;  // Ours over Vela's.
};

}  // namespace
}  // namespace carina::test

int main(int argc, char** argv) try {
  unsetenv("CARINA_SERVER");
  carina::test::FiguresBench bench;
  carina::Flags flags;
  bench.Declare(flags);
  if (!flags.Parse("./dev bench figures", "Cycles, SRAM, flash and compile time against Vela's", "",
                   {argv + 1, argv + argc})) {
    return 0;
  }
  return bench.Run() ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
