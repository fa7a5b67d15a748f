#pragma once

#include <string>

#include "core/compile.h"

namespace carina {

CompileOptions OptionsFor(const std::string& accelerator, const std::string& memory_mode = "Shared_Sram");

CompileResult Try(const Bytes& model, const CompileOptions& options, int threads = 1);

// The same, but it must succeed, and the artifact is rule-checked and simulated against its source.
CompileResult Sound(const Bytes& model, const CompileOptions& options);

}  // namespace carina
