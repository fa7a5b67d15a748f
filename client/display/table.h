#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace carina::client {

// Rows of text under a header. Whatever a cell holds, it stays text in each of the three forms.
class Table {
 public:
  using Row = std::vector<std::string>;

  // A heading that starts with '>' marks a column that is aligned to the right.
  explicit Table(const Row& headings);

  void Add(Row row);

  std::string ToText() const;
  std::string ToMarkdown() const;
  std::string ToCsv() const;

 private:
  std::vector<bool> to_the_right_;
  std::vector<Row> rows_;  // The header first.
};

// Quoted where needed, and with a leading apostrophe if a spreadsheet would run it as a formula.
std::string CsvCell(std::string_view text);

// With a backslash before each mark that Markdown or HTML would act on.
std::string MarkdownText(std::string_view text);

}  // namespace carina::client
