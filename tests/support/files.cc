#include "tests/support/files.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/base/error.h"

namespace carina::test {
namespace {

std::vector<std::string> SplitAtTabs(const std::string& line) {
  std::vector<std::string> cells;
  std::istringstream stream(line);
  for (std::string cell; std::getline(stream, cell, '\t');) cells.push_back(cell);
  return cells;
}

std::vector<Bytes> ReadTensors(const std::filesystem::path& case_dir, size_t sample, std::string_view side) {
  std::vector<Bytes> tensors;
  while (true) {
    const auto path = case_dir / fmt::format("sample{}.{}{}.bin", sample, side, tensors.size());
    if (!std::filesystem::exists(path)) return tensors;
    tensors.push_back(ReadBytes(path));
  }
}

}  // namespace

std::filesystem::path SourceDir() { return CARINA_SOURCE_DIR; }

std::filesystem::path CasesDir() { return SourceDir() / "tests" / "cases"; }

std::filesystem::path ExternalDir() {
  const char* folder = std::getenv("CARINA_TEST_DATA");
  // Tests run in folders of their own. A name that is wrong throws, so that it does not skip them unnoticed.
  return folder == nullptr || *folder == '\0' ? "" : std::filesystem::canonical(SourceDir() / folder);
}

bool HasExternal(const std::string& part) {
  return !ExternalDir().empty() && std::filesystem::exists(ExternalDir() / part);
}

Bytes ReadBytes(const std::filesystem::path& path) {
  Bytes bytes(std::filesystem::file_size(path));
  std::ifstream file(path, std::ios::binary);
  file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  CARINA_CHECK(file.good(), "cannot read {}", path.string());
  return bytes;
}

std::vector<std::map<std::string, std::string>> ReadTable(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::string line;
  CARINA_CHECK(std::getline(file, line).good(), "cannot read {}", path.string());
  const std::vector<std::string> columns = SplitAtTabs(line);
  std::vector<std::map<std::string, std::string>> rows;
  while (std::getline(file, line)) {
    const std::vector<std::string> cells = SplitAtTabs(line);
    auto& row = rows.emplace_back();
    for (size_t i = 0; i < columns.size(); ++i) row[columns[i]] = i < cells.size() ? cells[i] : "";
  }
  return rows;
}

std::vector<Sample> ReadSamples(const std::filesystem::path& case_dir) {
  std::vector<Sample> samples;
  while (true) {
    Sample sample{ReadTensors(case_dir, samples.size(), "in"), ReadTensors(case_dir, samples.size(), "out")};
    if (sample.outputs.empty()) return samples;
    samples.push_back(std::move(sample));
  }
}

}  // namespace carina::test
