// Succeeds if the library gives the bytes that carina_add_model() put into the header.

#include <algorithm>

#include "client/library/compiler.h"
#include "core/os/files.h"
#include "network.h"

int main(int /*argc*/, char** argv) {
  const carina::MappedFile model(argv[1]);
  carina::v1::CompileOptions options;
  options.set_board("openmv-hp");
  const std::string artifact = carina::client::MakeLocalCompiler()->Compile({model.bytes()}, options).artifact;
  return std::ranges::equal(carina::ViewOf(artifact), network_model) ? 0 : 1;
}
