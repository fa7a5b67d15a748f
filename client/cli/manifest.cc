#include "client/cli/manifest.h"

#include <boost/algorithm/string/trim.hpp>
#include <sstream>

#include "core/config/ini.h"
#include "os/files.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

// Split as a shell does, with quotes, up to a word that starts a comment.
std::vector<std::string> WordsOf(std::string_view line) {
  std::vector<std::string> words;
  for (size_t at = 0; (at = line.find_first_not_of(" \t", at)) != std::string_view::npos && line[at] != '#';) {
    std::string& word = words.emplace_back();
    for (; at < line.size() && line[at] != ' ' && line[at] != '\t'; ++at) {
      if (line[at] != '"' && line[at] != '\'') {
        word += line[at];
        continue;
      }
      const size_t close = line.find(line[at], at + 1);
      if (close == std::string_view::npos) throw UsageError("the quote {} is not closed", line[at]);
      word += line.substr(at + 1, close - at - 1);
      at = close;
    }
    if (word.find(kReplacementCharacter) != std::string::npos)
      throw UsageError("'{}' is not UTF-8; save the file as UTF-8", word);
  }
  return words;
}

// Nothing for a line without words. Paths start from `folder`.
std::optional<Build> ReadLine(std::string_view line, Build build, const std::filesystem::path& folder) {
  std::vector<std::string> words = WordsOf(line);
  if (words.empty()) return std::nullopt;
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  build.target().set_folder(folder);
  Flags flags;
  build.DeclareFiles(flags);
  build.DeclareSettings(flags);
  flags.Parse("A line of a manifest:", "", "", arguments);
  build.MoveInto(folder);
  return build;
}

}  // namespace

std::vector<ManifestEntry> ReadManifest(const std::string& path, const Build& defaults) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  std::istringstream lines(ValidUtf8(WithoutInvisibles(ReadFile(path))));
  std::vector<ManifestEntry> entries;
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    try {
      if (auto build = ReadLine(line, defaults, folder)) entries.push_back({boost::trim_copy(line), std::move(*build)});
    } catch (const UsageError& error) {
      throw InputError("{}:{}: {}", path, number, error.what());
    }
  }
  if (entries.empty()) throw InputError("{} lists no models", path);
  return entries;
}

}  // namespace carina::client
