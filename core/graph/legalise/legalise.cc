#include "core/graph/legalise/legalise.h"

#include "core/graph/legalise/rules.h"
#include "core/graph/passes/passes.h"

namespace carina {

std::vector<Rule> LegaliseRules(bool simplifies, bool writes_weights) {
  using namespace legalise;  // NOLINT(google-build-using-namespace)
  // Some rules need constants where the ones before them leave slices of constants.
  std::vector<Rule> rules = simplifies ? SimplifyRules() : std::vector<Rule>{{"fold-constants", FoldConstants}};
  rules.insert(rules.end(), {{"operands", RefuseWideOperands},
                             {"crop-window", On<Conv, CropConvWindow>},
                             {"crop-window", On<Pool, CropPoolWindow>},
                             {"saturation", KeepScaledValuesInRange},
                             {"output-stage", SplitOutputStage},
                             {"rescale", On<Rescale, LegaliseRescale>},
                             {"convolution", On<Conv, LegaliseConv>},
                             {"pool", On<Pool, LegalisePool>},
                             {"window", On<Conv, LegaliseConvWindow>},
                             {"window", On<Pool, LegalisePoolWindow>},
                             {"weight-streams", On<MatMul, WriteWeightsIfItPays>},
                             {"matmul", On<MatMul, LegaliseMatMul>},
                             {"reduction", On<Reduce, LegaliseReduce>},
                             {"logic", On<Elementwise, LegaliseLogic>},
                             {"arithmetic", On<Elementwise, LegaliseElementwise>},
                             {"resize", On<Resize, LegaliseResize>},
                             {"gather", On<Gather, LegaliseGather>},
                             {"scatter", On<Scatter, LegaliseScatter>}});
  if (!writes_weights) std::erase_if(rules, [](const Rule& rule) { return rule.name == "weight-streams"; });
  return rules;
}

std::vector<Rule> SplitWindowRules() {
  using namespace legalise;  // NOLINT(google-build-using-namespace)
  // The range of a sum is known only while it is one operation.
  return {{"saturation", KeepScaledValuesInRange},
          {"separate-pool", On<Pool, SeparatePool>},
          {"stride-by-rows", On<Conv, StrideByRows>},
          {"reduce-in-stages", On<Reduce, ReduceInStages>}};
}

}  // namespace carina
