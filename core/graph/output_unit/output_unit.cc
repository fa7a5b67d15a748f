#include "core/graph/output_unit/output_unit.h"

#include "core/graph/output_unit/rules.h"

namespace carina {

std::vector<Rule> OutputUnitRules() {
  using namespace output_unit;  // NOLINT(google-build-using-namespace)
  return {{"sloped-channels", On<Elementwise, RectifyByChannel>}, {"short-factors", On<Elementwise, UseShortFactors>},
          {"zero-point", On<Elementwise, AddAsZeroPoint>},        {"unit-product", On<Elementwise, DropUnitProduct>},
          {"resize-lines", On<Resize, ResizeLineByLine>},         {"arg-max-rounds", On<Reduce, ArgMaxInRounds>}};
}

}  // namespace carina
