#include "core/passes/passes.h"

namespace carina {

std::vector<Rule> FillArrayRules() { return SimplifyRules(); }

}  // namespace carina
