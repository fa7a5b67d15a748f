#include "core/graph/output_unit/output_unit.h"

#include "core/graph/output_unit/rules.h"

namespace carina {

std::vector<Rule> OutputUnitRules(bool spares_sram) {
  using namespace output_unit;  // NOLINT(google-build-using-namespace)
  std::vector<Rule> rules = {{"sloped-channels", On<Elementwise, RectifyByChannel>},
                             {"unit-product", On<Elementwise, DropUnitProduct>},
                             {"one-line", RescaleInstead},
                             {"late-table", On<Pool, LookUpAfterPool>},
                             {"short-factors", On<Elementwise, UseShortFactors>},
                             {"zero-point", On<Elementwise, AddAsZeroPoint>},
                             {"resize-lines", On<Resize, ResizeLineByLine>},
                             {"arg-max-rounds", On<Reduce, ArgMaxInRounds>}};
  if (!spares_sram) rules.push_back({"two-lines", TableAsTwoLines});
  return rules;
}

}  // namespace carina
