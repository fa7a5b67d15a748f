#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/executor.h"
#include "core/options.h"
#include "core/report.h"

namespace carina {

// Progress, delivered on the thread that called Compile(). Any member may be empty.
struct CompileEvents {
  std::function<void(const PassReport&)> on_pass;
  std::function<void(const Diagnostic&)> on_diagnostic;
  // The program as text after each pass. Printing costs time, so set this only when it is wanted.
  std::function<void(std::string_view pass, std::string_view text)> on_dump;
};

enum class CompileStatus : uint8_t {
  kOk,
  kBadInput,    // The model or the options are at fault.
  kOverBudget,  // No schedule fits the SRAM budget, or the device's memories.
  kCancelled,
  kInternalError,  // The message names the pass.
};

struct CompileResult {
  CompileStatus status = CompileStatus::kOk;
  std::string message;  // For the user, unless the status is kOk.
  Bytes artifact;       // Empty unless the status is kOk.
  Report report;
};

// Compiles a TFLite or TOSA file. Thread-safe, and throws only std::bad_alloc. The artifact depends on `model` and
// `options` alone, never on the executor's size. `model` must be aligned to 8 bytes.
CompileResult Compile(ByteView model, const CompileOptions& options, Executor& executor, std::stop_token stop = {},
                      const CompileEvents& events = {});

// The names that CompileOptions::disabled_passes accepts.
std::vector<std::string_view> OptionalPasses();

}  // namespace carina
