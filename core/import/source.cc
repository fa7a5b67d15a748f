#include "core/import/source.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/import/foreign_files.h"
#include "core/import/tflite_import.h"
#include "core/tflite/file.h"

namespace carina {

Source::Source(ByteView file, int64_t max_operators) : file_(file) {
  if (!tflite::IsTflite(file)) throw InputError("{}", ExplainForeignFile(file));
  model_ = tflite::Read(file, max_operators);
}

int Source::operator_count(int subgraph) const {
  return static_cast<int>(model_.subgraphs.at(subgraph).operators.size());
}

OperatorNote Source::Describe(int subgraph, int op) const {
  return DescribeTflite(model_.subgraphs.at(subgraph), subgraph, op);
}

std::string Source::TensorName(int subgraph, int tensor) const {
  return model_.subgraphs.at(subgraph).tensors.at(tensor).name;
}

std::vector<int> Source::Callees(int subgraph) const {
  std::set<int> callees;
  for (const tflite::Operator& op : model_.subgraphs.at(subgraph).operators) {
    for (const int callee : op.Callees()) callees.insert(callee);
  }
  return {callees.begin(), callees.end()};
}

Imported Source::Import(int subgraph, const ImportOptions& options) const {
  return ImportTflite(model_.subgraphs.at(subgraph), subgraph, options);
}

Tensor Source::InitialContents(int subgraph, int tensor) const {
  const tflite::Tensor& variable = model_.subgraphs.at(subgraph).tensors.at(tensor);
  const TensorType type = GraphTypeOf(variable);
  const auto fill = static_cast<uint8_t>(variable.type == tflite::ElementType::kInt8 ? variable.zero_point() : 0);
  return {type, Bytes(type.size_bytes(), fill)};
}

}  // namespace carina
