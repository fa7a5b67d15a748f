#include "client/cli/tensor_arguments.h"

#include "core/check/verify/tensor_files.h"
#include "os/files.h"
#include "os/flags.h"

namespace carina::client {

void InputFlags::Declare(Flags& flags) {
  flags.List("-i,--input", "FILE", paths, "Raw bytes or .npy for each input; further sets are further inferences");
  flags.Count("--frames", frames, 1, INT32_MAX,
              "Each input file holds this many inferences; an .npy file shows it by its shape");
}

std::vector<std::vector<Bytes>> ReadInputSets(const std::vector<std::string>& paths, const Interface& graph,
                                              bool any_sign, int frames) {
  const size_t count = graph.inputs.size();
  if (count == 0 && paths.empty()) return {{}};
  if (count == 0 || paths.empty() || paths.size() % count != 0) {
    throw UsageError("the model has {} input{}, and --input names {}; 'carina inspect' lists them", count,
                     count == 1 ? "" : "s", paths.size());
  }
  std::vector<std::vector<Bytes>> sets;
  size_t first = 0;  // Of the sets that the present group of files gives.
  for (size_t k = 0; k < paths.size(); ++k) {
    const MappedFile file(paths[k]);
    const DeclaredTensor& tensor = graph.tensors[graph.inputs[k % count]];
    std::vector<Bytes> read = InFile(paths[k], [&] {
      return verify::ReadFrames(file.bytes(), tensor, any_sign,
                                frames > 0 ? std::optional<int64_t>(frames) : std::nullopt);
    });
    if (k % count == 0) {
      first = sets.size();
      sets.resize(first + read.size());
    }
    if (first + read.size() != sets.size())
      throw InputError("{} holds {} frames, and {} holds {}", paths[k], read.size(), paths[k - 1], sets.size() - first);
    for (size_t frame = 0; frame < read.size(); ++frame) sets[first + frame].push_back(std::move(read[frame]));
  }
  return sets;
}

}  // namespace carina::client
