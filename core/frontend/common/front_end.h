#pragma once

// All that the compiler asks of a format. Each has a folder beside this one, and an entry in core/frontend/source.cc.

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/edges.h"
#include "core/frontend/common/imported.h"
#include "core/frontend/module/module.h"

namespace carina {

// Where a model's resource variables are kept.
enum class StatePlace : uint8_t {
  kRuntime,      // As the file has it.
  kArena,        // In variable tensors, where that is possible.
  kZeroedArena,  // The same, in tensors that start as zeros whatever their type.
};

// The default takes a model as it is.
struct OpenOptions {
  int64_t max_operators = INT32_MAX;
  Edges edges;
  StatePlace state = StatePlace::kRuntime;
  // These concern only a model that is translated. Any other gets its layouts from a pass.
  EdgeLayout input_layout = EdgeLayout::kAsInModel, output_layout = EdgeLayout::kAsInModel;
  // So does this: the type and the first result's name of each operator that a compiled file runs on the CPU. There it
  // rounds as TFLite does, and so it must here, if the two are to be compared.
  std::set<std::pair<std::string, std::string>> on_cpu;
};

// One verified file, whose bytes it and its graphs borrow. Thread-safe.
class FrontEnd {
 public:
  virtual ~FrontEnd() = default;

  virtual const Module& module() const = 0;
  // The graph of a function. Throws InputError if an operator's operands do not suit it.
  virtual Imported Import(int function, const ImportOptions& options) const = 0;
};

// An operator that has an importer.
struct SupportedOperator {
  std::string_view format;  // As in "TFLite".
  std::string_view type;
  std::string_view note;  // On types and limits. May be empty.
};

// From a format's table of importers.
template <typename Importer>
std::vector<SupportedOperator> OperatorsOf(std::string_view format, const std::vector<Importer>& importers) {
  std::vector<SupportedOperator> operators;
  for (const Importer& importer : importers) operators.push_back({format, importer.type, importer.note});
  return operators;
}

struct InputFormat {
  // By the file's first bytes alone.
  bool (*recognises)(ByteView file);
  // Throws an InputError that says what is wrong with the file.
  std::unique_ptr<const FrontEnd> (*open)(ByteView file, const OpenOptions& options);
  // Sorted by type.
  std::vector<SupportedOperator> (*operators)();
};

}  // namespace carina
