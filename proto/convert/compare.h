#pragma once

#include <optional>

#include "carina/v1/verdicts.pb.h"

namespace carina {

// Matches layers by name and structure, what is left by structure alone, and the rest by name. A figure has regressed
// if it grew by more than the share `threshold`; the count of CPU operators, if it grew at all. Without a threshold,
// none has. Throws InputError if a report has no figures.
v1::Comparison Compare(const v1::Report& before, const v1::Report& after, std::optional<double> threshold);

}  // namespace carina
