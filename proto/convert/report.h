#pragma once

#include <vector>

#include "carina/v1/compiler.pb.h"
#include "core/formats/firmware/header.h"
#include "core/report.h"

namespace carina {

v1::Pass ToProto(const PassReport& pass);
v1::Diagnostic ToProto(const Diagnostic& diagnostic);
// Without the target, which depends on the request and not on the result alone.
v1::Report ToProto(const Report& report, double core_clock_hz);

// Copies the headline figures.
void Summarise(const v1::Report& report, v1::Job& job);

// Throws InputError if the model passed through. `user` needs the figures, as in "a gate".
void RequireFigures(const v1::Report& report, std::string_view user);

HeaderFacts HeaderFactsOf(const std::string& name, const v1::Report& report);

}  // namespace carina
