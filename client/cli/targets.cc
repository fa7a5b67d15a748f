#include "proto/convert/targets.h"

#include "client/cli/verb.h"
#include "client/display/table.h"
#include "core/config/built_in.h"
#include "core/config/quantity.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

std::string Megahertz(const v1::Target& target) { return fmt::format("{:g} MHz", target.core_clock_hz() / 1e6); }

std::string SizeIfKnown(int64_t bytes) { return bytes > 0 ? FormatBytes(bytes) : ""; }

class TargetsVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Switch("--json", json_, "Print JSON");
    flags.Switch("--ini", ini_, "Print the built-in sections, as a start for a file of your own");
  }

  int Run() override {
    const v1::ListTargetsResponse list = ListTargets();
    if (json_ || ini_) {
      fmt::print("{}", json_ ? ToJson(list, true) : ArmConfig().text + VendorConfig().text);
      return 0;
    }
    Table accelerators({"Accelerator", "Default system config", "Default memory mode", ">Clock"});
    for (const v1::Target& target : list.accelerators()) {
      accelerators.Add({target.accelerator(), target.system_config(), target.memory_mode(), Megahertz(target)});
    }
    Table sections({"System config", "Memory mode"});
    for (int i = 0; i < list.system_configs_size(); ++i) {
      sections.Add({list.system_configs(i), i < list.memory_modes_size() ? list.memory_modes(i) : ""});
    }
    Table boards({"Board", "Accelerator", "System config", "Memory mode", ">Clock", ">SRAM", ">Flash", "Source"});
    for (const v1::Board& board : list.boards()) {
      const v1::Target& target = board.target();
      boards.Add({board.name(), target.accelerator(), target.system_config(), target.memory_mode(), Megahertz(target),
                  SizeIfKnown(target.sram_budget_bytes()), SizeIfKnown(target.flash_size_bytes()), board.source()});
    }
    fmt::print("{}\n{}\n{}", accelerators.ToText(), sections.ToText(), boards.ToText());
    return 0;
  }

 private:
  bool json_ = false, ini_ = false;
};

const VerbEntry& kTargetsVerb = RegisterVerb<TargetsVerb>("targets", "List the accelerators, configurations and boards",
                                                          "  carina targets\n  carina targets --ini > board.ini\n");

}  // namespace
}  // namespace carina::client
