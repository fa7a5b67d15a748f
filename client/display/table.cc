#include "client/display/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "client/display/terminal.h"

namespace carina::client {
namespace {

std::string JoinCells(Table::Row row, std::string (*escape)(std::string_view), std::string_view separator) {
  for (std::string& cell : row) cell = escape(cell);
  return fmt::to_string(fmt::join(row, separator));
}

}  // namespace

Table::Table(const Row& headings) : rows_(1) {
  for (const std::string& heading : headings) {
    to_the_right_.push_back(heading.starts_with('>'));
    rows_[0].push_back(heading.substr(to_the_right_.back() ? 1 : 0));
  }
}

void Table::Add(Row row) {
  row.resize(to_the_right_.size());
  rows_.push_back(std::move(row));
}

std::string Table::ToText() const {
  std::vector<size_t> widths(to_the_right_.size());
  for (const Row& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += fmt::format(fmt::runtime(to_the_right_[i] ? "{:>{}}  " : "{:<{}}  "), Printable(row[i]), widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += (text.empty() ? Tinted(stdout, Tint::kBold, line) : line) + "\n";
  }
  return text;
}

std::string Table::ToMarkdown() const {
  std::string text;
  for (const Row& row : rows_) {
    text += "| " + JoinCells(row, MarkdownText, " | ") + " |\n";
    if (&row != rows_.data()) continue;
    for (const bool right : to_the_right_) text += right ? "|--:" : "|---";
    text += "|\n";
  }
  return text;
}

std::string Table::ToCsv() const {
  std::string text;
  for (const Row& row : rows_) text += JoinCells(row, CsvCell, ",") + "\r\n";
  return text;
}

std::string CsvCell(std::string_view text) {
  std::string cell(text);
  if (cell.find_first_of("=+-@\t\r") == 0) cell.insert(0, "'");
  if (cell.find_first_of(",;\"\r\n") == std::string::npos) return cell;
  return '"' + boost::replace_all_copy(cell, "\"", "\"\"") + '"';
}

std::string MarkdownText(std::string_view text) {
  std::string escaped;
  for (const char letter : Printable(text)) {
    if (std::string_view("\\`*_[]<>|&#@~$").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

}  // namespace carina::client
