#pragma once

// The finished file on its device: what it takes there, and whether that fits.

#include <functional>

#include "core/compile.h"
#include "core/driver/pass_runner.h"

namespace carina {

// Fills in the report's totals and the CPU's time from the artifact's bytes, and warns of each kernel that TFLite Micro
// lacks for it. Throws InputError if the standalone format cannot hold it.
void AddDeviceNeeds(ByteView artifact, const CompileOptions& options, PassRunner& runner, Report& report);

// A compilation that heeds the SRAM budget, but not the sizes of the device's memories.
using CompileAttempt = std::function<CompileResult(const CompileOptions&, const CompileEvents&)>;

// Also keeps within those sizes. What the runtime adds is known only once the file is written, so this tries again
// with a smaller budget while the total is too large. The events show the passes of every try, and the diagnostics of
// the last.
CompileResult FitToDevice(const CompileOptions& options, const CompileEvents& events, const CompileAttempt& attempt);

}  // namespace carina
