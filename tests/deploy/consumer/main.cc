// Succeeds if the library gives the bytes that carina_add_model() put into the header.

#include <algorithm>
#include <fstream>

#include "client/library/compiler.h"
#include "core/compile.h"
#include "core/config/config.h"
#include "network.h"

int main(int /*argc*/, char** argv) {
  std::ifstream file(argv[1], std::ios::binary);
  const carina::Bytes model(std::istreambuf_iterator<char>(file), {});
  carina::v1::CompileOptions options;
  options.set_board("openmv-hp");
  const std::string by_client = carina::client::MakeLocalCompiler()->Compile({model}, options).artifact;
  carina::Executor executor;
  const carina::Bytes by_core =
      carina::Compile(model, {.target = carina::ResolveTarget({.board = "openmv-hp"}).target}, executor).artifact;
  return by_core == carina::Bytes(by_client.begin(), by_client.end()) && std::ranges::equal(by_core, network_model) ? 0
                                                                                                                    : 1;
}
