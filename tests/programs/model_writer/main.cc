// carina-heavy-model npu|cpu OPERATORS FILE

#include <string>

#include "os/files.h"
#include "tests/programs/heavy_models.h"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const auto make = std::string(argv[1]) == "npu" ? carina::test::ResidualModel : carina::test::LongModel;
  carina::WriteFile(argv[3], make(std::stoi(argv[2])));
}
