#include "proto/convert/targets.h"

#include "client/cli/verb.h"
#include "client/display/table.h"
#include "core/config/board.h"
#include "core/config/built_in.h"
#include "core/config/quantity.h"
#include "core/config/spelling.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

std::string Megahertz(double hertz) { return fmt::format("{:g} MHz", hertz / 1e6); }

class TargetsVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Switch("--json", json_, "Print JSON");
    flags.Switch("--ini", ini_, "Print the built-in sections, as a start for a file of your own");
    flags.Value("--board", "NAME", board_, FindBoard, "Print a preset's file, with the source of each figure").choices =
        NamesOf(Boards());
  }

  int Run() override {
    if (board_ || ini_) {
      if (json_) throw UsageError("--json goes with neither --ini nor --board");
      if (!board_) fmt::print("{}", ArmConfig().text);
      for (const ConfigFile& file : BoardFiles()) {
        if (!board_ || file.name == board_->file) fmt::print("{}{}", file.text, board_ ? "" : "\n");
      }
      return 0;
    }
    const v1::ListTargetsResponse list = ListTargets();
    if (json_) {
      fmt::print("{}", ToJson(list, true));
      return 0;
    }
    Table accelerators({"Accelerator", "Default system config", "Default memory mode", ">Clock"});
    for (const v1::Target& target : list.accelerators()) {
      accelerators.Add(
          {target.accelerator(), target.system_config(), target.memory_mode(), Megahertz(target.core_clock_hz())});
    }
    Table sections({"System config", "Memory mode"});
    for (int i = 0; i < list.system_configs_size(); ++i) {
      sections.Add({list.system_configs(i), i < list.memory_modes_size() ? list.memory_modes(i) : ""});
    }
    Table boards({"Board", "Accelerator", ">Clock", "Memory mode", "Core", ">Clock", ">SRAM", ">Flash", "Source"});
    for (const v1::Board& board : list.boards()) {
      const v1::Target& target = board.target();
      boards.Add({board.name(), target.accelerator(), Megahertz(target.core_clock_hz()), target.memory_mode(),
                  target.cpu(), Megahertz(target.cpu_clock_hz()), FormatBytes(target.sram_size_bytes()),
                  FormatBytes(target.flash_size_bytes()), board.source()});
    }
    fmt::print("{}\n{}\n{}", accelerators.ToText(), sections.ToText(), boards.ToText());
    return 0;
  }

 private:
  bool json_ = false, ini_ = false;
  std::optional<Board> board_;
};

const VerbEntry& kTargetsVerb =
    RegisterVerb<TargetsVerb>("targets", "List the accelerators, configurations and boards",
                              "  carina targets\n  carina targets --board himax-we2 > my_board.ini\n");

}  // namespace
}  // namespace carina::client
