#pragma once

#include <string>

#include "carina/v1/report.pb.h"

namespace carina::client {

// As in "5.13 ms", or "at least 5.13 ms" if some operators have no estimate.
std::string TotalTimeText(const v1::InferenceTime& time);

// The CPU's share and what it rests on, as in "1.20 ms on the cortex-m55 at 400 MHz: an estimate".
std::string CpuTimeText(const v1::InferenceTime& time, const v1::Target& target);

}  // namespace carina::client
