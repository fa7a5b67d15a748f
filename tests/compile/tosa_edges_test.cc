#include <gmock/gmock.h>

#include "tests/compile/compiling.h"
#include "tests/frontend/tosa_writer.h"

namespace carina {
namespace {

TEST(TosaEdges, AnInputMayBeAnOutput) {
  for (const bool also_computes : {false, true}) {
    test::TosaWriter w;
    const std::string x = w.Tensor(test::DType::INT32, {4});
    w.EndBlock("main", {x}, also_computes ? test::Names{x, w.Apply(test::wire::Op::CLZ, {x}), x} : test::Names{x});
    const Bytes model = w.Finish();
    for (const bool separate_regions : {false, true}) {
      CompileOptions options = OptionsFor("ethos-u55-128");
      options.format = ArtifactFormat::kRaw;
      options.payload_format = PayloadFormat::kCop2;
      options.separate_io_regions = separate_regions;
      Sound(model, options);
    }
  }
}

}  // namespace
}  // namespace carina
