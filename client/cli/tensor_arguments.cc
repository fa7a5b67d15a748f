#include "client/cli/tensor_arguments.h"

#include "core/check/verify/tensor_files.h"
#include "os/files.h"
#include "os/flags.h"

namespace carina::client {

std::vector<std::vector<Bytes>> ReadInputSets(const std::vector<std::string>& paths, const Interface& graph,
                                              bool any_sign) {
  const size_t count = graph.inputs.size();
  if (count == 0 && paths.empty()) return {{}};
  if (count == 0 || paths.empty() || paths.size() % count != 0) {
    throw UsageError("the model has {} input{}, and --input names {}; 'carina inspect' lists them", count,
                     count == 1 ? "" : "s", paths.size());
  }
  std::vector<std::vector<Bytes>> sets(paths.size() / count);
  for (size_t k = 0; k < paths.size(); ++k) {
    const MappedFile file(paths[k]);
    const DeclaredTensor& tensor = graph.tensors[graph.inputs[k % count]];
    sets[k / count].push_back(InFile(paths[k], [&] { return verify::ReadTensorFile(file.bytes(), tensor, any_sign); }));
  }
  return sets;
}

}  // namespace carina::client
