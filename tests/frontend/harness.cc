#include "tests/frontend/harness.h"

#include <numeric>
#include <random>

#include "core/check/verify/host_runner.h"

namespace carina::test {

ImportedFile::ImportedFile(Bytes file, const ImportOptions& options)
    : file_(std::move(file)), source_(file_), imported_(source_.Import(0, options)) {
  Verify(graph());
}

std::vector<std::string> ImportedFile::Names() const {
  std::vector<std::string> names;
  for (const Operation& operation : graph().operations) {
    if (!std::holds_alternative<Reshape>(operation.op)) names.emplace_back(NameOf(operation.op));
  }
  return names;
}

Values ImportedFile::Run(const std::vector<Values>& inputs) const {
  std::vector<Tensor> tensors, variables;
  for (size_t k = 0; k < inputs.size(); ++k)
    tensors.push_back(Tensor::FromValues(graph()[graph().inputs.at(k).value].type, inputs[k]));
  for (const Variable& variable : graph().variables)
    variables.push_back(InitialContents(source_.module().entry().tensors[variable.tensor]));
  HostRunner runner(source_);
  return Interpret(graph(), tensors, variables, runner.KernelFor(0)).outputs.at(0).Values();
}

std::vector<Values> ImportedFile::RandomInputs() const {
  std::mt19937_64 random(7);  // NOLINT(cert-msc51-cpp)
  std::vector<Values> inputs;
  for (const Port& port : graph().inputs) {
    const TensorType& type = graph()[port.value].type;
    for (int64_t& value : inputs.emplace_back(type.elements())) {
      value = MinOf(type.element) + static_cast<int64_t>(random() >> (64 - 8 * SizeOf(type.element)));
    }
  }
  return inputs;
}

Values Sequence(int64_t low, int64_t high) {
  Values values(high - low + 1);
  std::iota(values.begin(), values.end(), low);
  return values;
}

}  // namespace carina::test
