#pragma once

// Vela's reports. Scripts read them, so labels, columns and units are Vela's.

#include <string>

#include "client/vela/arguments.h"
#include "client/vela/figures.h"

namespace carina::vela {

std::string SummaryCsv(const Figures& figures);
std::string PerLayerCsv(const Figures& figures);

// XML tables that lead from a command's offset back to the model's operator. `source` names the files' common start.
std::string DebugDatabase(const Figures& figures, std::string_view source);

// The warnings and the summary.
std::string ConsoleText(const Figures& figures, const Arguments& arguments);

}  // namespace carina::vela
