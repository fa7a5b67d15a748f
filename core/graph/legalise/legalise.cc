#include "core/graph/legalise/legalise.h"

#include "core/graph/legalise/rules.h"
#include "core/graph/passes/passes.h"

namespace carina {

std::vector<Rule> LegaliseRules() {
  using namespace legalise;  // NOLINT(google-build-using-namespace)
  std::vector<Rule> rules = SimplifyRules();
  rules.insert(rules.end(), {{"operands", RefuseWideOperands},
                             {"crop-window", On<Conv, CropConvWindow>},
                             {"crop-window", On<Pool, CropPoolWindow>},
                             {"output-stage", SplitOutputStage},
                             {"rescale", On<Rescale, LegaliseRescale>},
                             {"convolution", On<Conv, LegaliseConv>},
                             {"pool", On<Pool, LegalisePool>},
                             {"window", On<Conv, LegaliseConvWindow>},
                             {"window", On<Pool, LegalisePoolWindow>},
                             {"matmul", On<MatMul, LegaliseMatMul>},
                             {"reduction", On<Reduce, LegaliseReduce>},
                             {"logic", On<Elementwise, LegaliseLogic>},
                             {"arithmetic", On<Elementwise, LegaliseElementwise>},
                             {"resize", On<Resize, LegaliseResize>},
                             {"gather", On<Gather, LegaliseGather>},
                             {"scatter", On<Scatter, LegaliseScatter>}});
  return rules;
}

}  // namespace carina
