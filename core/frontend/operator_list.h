#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace carina {

// An operator that has an importer.
struct SupportedOperator {
  std::string_view format;  // "TFLite" or "TOSA".
  std::string_view type;
  std::string_view note;  // On types and limits. May be empty.
};

// By format, then by type.
std::vector<SupportedOperator> SupportedOperators();

// The same in Markdown, with a heading and a table for each format.
std::string OperatorTables();

}  // namespace carina
