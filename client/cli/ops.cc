#include "client/cli/verb.h"
#include "client/display/table.h"
#include "core/frontend/operator_list.h"

namespace carina::client {
namespace {

class OpsVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Switch("--markdown", markdown_, "Print the tables of docs/operators.md");
  }

  int Run() override {
    Table table({"Format", "Operator", "Notes"});
    for (const SupportedOperator& op : SupportedOperators()) {
      table.Add({std::string(op.format), std::string(op.type), std::string(op.note)});
    }
    fmt::print("{}", markdown_ ? OperatorTables() : table.ToText());
    return 0;
  }

 private:
  bool markdown_ = false;
};

const VerbEntry& kOpsVerb =
    RegisterVerb<OpsVerb>("ops", "List the operators that run on the NPU", "  carina ops | grep CONV\n");

}  // namespace
}  // namespace carina::client
