#include "core/frontend/operator_list.h"

#include "core/frontend/tflite/import.h"
#include "core/frontend/tflite/node.h"
#include "core/frontend/tosa/import.h"
#include "core/frontend/tosa/node.h"

namespace carina {

std::vector<SupportedOperator> SupportedOperators() {
  std::vector<SupportedOperator> all;
  for (const TfliteImporter& importer : TfliteImporters()) all.push_back({"TFLite", importer.type, importer.note});
  for (const TosaImporter& importer : TosaImporters()) all.push_back({"TOSA", importer.type, importer.note});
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
