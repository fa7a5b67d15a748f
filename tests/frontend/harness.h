#pragma once

// Imports small models and runs their graphs.

#include <stdexcept>
#include <string>
#include <vector>

#include "core/frontend/source.h"

namespace carina::test {

using Values = std::vector<int64_t>;

class ImportedFile {
 public:
  explicit ImportedFile(Bytes file, const ImportOptions& options = {});

  const Source& source() const { return source_; }
  const Imported& imported() const { return imported_; }
  const Graph& graph() const { return imported_.graph; }

  // The names of the operations, without the reshapes.
  std::vector<std::string> Names() const;
  // The first operation that is a T.
  template <typename T>
  const T& First() const {
    for (const Operation& operation : graph().operations) {
      if (std::holds_alternative<T>(operation.op)) return std::get<T>(operation.op);
    }
    throw std::logic_error("the graph has no such operation");
  }

  // The first output.
  Values Run(const std::vector<Values>& inputs) const;
  // For each input, values that are drawn from the whole range of its type.
  std::vector<Values> RandomInputs() const;

 private:
  Bytes file_;
  Source source_;
  Imported imported_;
};

// From `low` to `high`, both included.
Values Sequence(int64_t low, int64_t high);

}  // namespace carina::test
