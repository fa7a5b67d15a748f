#include "core/frontend/operator_list.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/frontend/source.h"

namespace carina {

std::vector<SupportedOperator> SupportedOperators() {
  std::vector<SupportedOperator> all;
  for (const InputFormat& format : InputFormats()) std::ranges::copy(format.operators(), std::back_inserter(all));
  return all;
}

std::string OperatorTables() {
  std::string text;
  std::string_view format;
  for (const SupportedOperator& op : SupportedOperators()) {
    if (op.format != format) {
      text += fmt::format("{}## {}\n\n| Operator | Notes |\n|---|---|\n", text.empty() ? "" : "\n", op.format);
    }
    format = op.format;
    text += fmt::format("| {} | {} |\n", op.type, op.note);
  }
  return text;
}

}  // namespace carina
