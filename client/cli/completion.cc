#include <fmt/format.h>

#include "client/cli/verb.h"

namespace carina::client {
namespace {

// Anything that has no words to offer is a file.
constexpr std::string_view kBashScript = R"(_carina() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  if ((COMP_CWORD == 1)); then
    words='{}'
  else
    case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD - 1]}} $word" in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _carina carina
)";

std::string CasesOf(const VerbEntry& entry) {
  Flags flags;
  const std::unique_ptr<Verb> verb = entry.make();
  verb->Declare(flags);
  std::string cases;
  std::vector<std::string> options = {"--help"};
  for (const Flag& flag : flags.all()) {
    if (flag.positional()) continue;
    for (const std::string& name : flag.Spellings()) {
      options.push_back(name);
      if (flag.choices.empty()) continue;
      cases += fmt::format("      '{} {} '*) words='{}' ;;\n", entry.name, name, fmt::join(flag.choices, " "));
    }
  }
  return cases +
         fmt::format("      '{} '*' -'*) [[ $word != -* ]] || words='{}' ;;\n", entry.name, fmt::join(options, " "));
}

class CompletionVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Choice("SHELL", {"bash", "zsh"}, [this](int index) { zsh_ = index == 1; }, "The shell to write for");
  }

  int Run() override {
    std::vector<std::string> names;
    std::string cases;
    for (const VerbEntry* entry : Verbs()) {
      names.push_back(entry->name);
      cases += CasesOf(*entry);
    }
    if (zsh_) fmt::print("autoload -U +X bashcompinit && bashcompinit\n");
    fmt::print(kBashScript, fmt::join(names, " "), cases);
    return 0;
  }

 private:
  bool zsh_ = false;
};

const VerbEntry& kCompletionVerb = RegisterVerb<CompletionVerb>(
    "completion", "Print a script for completion in the shell", "  source <(carina completion bash)\n");

}  // namespace
}  // namespace carina::client
