#include "core/frontend/source.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/formats/tflite/file.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/foreign_files.h"
#include "core/frontend/tflite/import.h"
#include "core/frontend/tflite/node.h"
#include "core/frontend/tosa/import.h"
#include "core/frontend/tosa/node.h"
#include "core/frontend/tosa/subgraphs.h"

namespace carina {

Source::Source(ByteView file, int64_t max_operators) {
  int64_t unpacked_bytes = 0;  // Any number of tensors can share their data.
  if (tflite::IsTflite(file)) {
    model_ = tflite::Read(file, max_operators);
    for (const tflite::Subgraph& subgraph : model_.subgraphs) {
      for (const tflite::Tensor& tensor : subgraph.tensors) unpacked_bytes += UnpackedBytes(tensor);
    }
  } else if (tosa::IsTosa(file)) {
    tosa::Model model = tosa::Read(file, max_operators);
    for (const tosa::Block& block : model.blocks) {
      for (const tosa::Tensor& tensor : block.tensors) {
        if (tensor.is_constant && (tensor.type == tosa::Type::kInt4 || tensor.type == tosa::Type::kInt48))
          unpacked_bytes += GraphTypeOf(tensor).size_bytes();
      }
    }
    model_.subgraphs = SplitIntoSubgraphs(model);
    tosa_ = std::make_shared<const tosa::Model>(std::move(model));
  } else {
    throw InputError("{}", ExplainForeignFile(file));
  }
  if (const int64_t limit = std::min<int64_t>(kMaxUnpackedGrowth * std::ssize(file), INT32_MAX);
      unpacked_bytes > limit) {
    throw InputError("the model's sparse and packed constants unfold into {} bytes, and the limit for this file is {}",
                     unpacked_bytes, limit);
  }
  if (!tosa_) findings_ = InferShapes(model_);
}

int Source::operator_count(int subgraph) const {
  if (tosa_) return static_cast<int>(tosa_->blocks.at(subgraph).operators.size());
  return static_cast<int>(model_.subgraphs.at(subgraph).operators.size());
}

OperatorNote Source::Describe(int subgraph, int op) const {
  return tosa_ ? DescribeTosa(*tosa_, subgraph, op) : DescribeTflite(model_.subgraphs.at(subgraph), subgraph, op);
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
  return tosa_ ? ImportTosa(*tosa_, subgraph, options)
               : ImportTflite(model_.subgraphs.at(subgraph), subgraph, options, findings_.at(subgraph));
}

Tensor Source::InitialContents(int subgraph, int tensor) const {
  const tflite::Tensor& variable = model_.subgraphs.at(subgraph).tensors.at(tensor);
  const TensorType type = GraphTypeOf(variable);
  const auto fill = static_cast<uint8_t>(variable.type == tflite::ElementType::kInt8 ? variable.zero_point() : 0);
  return {type, Bytes(type.size_bytes(), fill)};
}

}  // namespace carina
