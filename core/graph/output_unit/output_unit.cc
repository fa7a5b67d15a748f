#include "core/graph/output_unit/output_unit.h"

#include "core/graph/output_unit/rules.h"

namespace carina {

std::vector<Rule> ActivationRules() {
  return {{"sloped-channels", On<Elementwise, output_unit::RectifyByChannel>},
          {"late-table", On<Pool, output_unit::LookUpAfterPool>}};
}

std::vector<Rule> OutputUnitRules(bool spares_sram) {
  using namespace output_unit;  // NOLINT(google-build-using-namespace)
  std::vector<Rule> rules = {
      {"unit-product", On<Elementwise, DropUnitProduct>},  {"one-line", RescaleInstead},
      {"short-factors", On<Elementwise, UseShortFactors>}, {"zero-point", On<Elementwise, AddAsZeroPoint>},
      {"resize-lines", On<Resize, ResizeLineByLine>},      {"arg-max-rounds", On<Reduce, ArgMaxInRounds>}};
  rules.insert(rules.begin(), {"channel-constants", On<Elementwise, ConstantsAsWeights>});
  if (!spares_sram) rules.insert(rules.begin(), {"two-lines", TableAsTwoLines});
  return rules;
}

}  // namespace carina
