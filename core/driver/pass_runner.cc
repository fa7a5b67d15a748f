#include "core/driver/pass_runner.h"

#include <algorithm>
#include <chrono>

#include "core/base/error.h"

namespace carina {

bool PassRunner::IsEnabled(std::string_view pass) const {
  return std::ranges::count(options_.disabled_passes, pass) == 0;
}

void PassRunner::Run(std::string_view pass, const std::function<std::string()>& work,
                     const std::function<std::string()>& print) {
  if (stop_.stop_requested()) throw Cancelled();
  if (!IsEnabled(pass)) return;
  current_pass_ = pass;
  const auto start = std::chrono::steady_clock::now();
  std::string changes = work();
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  report_.passes.push_back({current_pass_, elapsed.count(), std::move(changes)});
  if (events_.on_pass) events_.on_pass(report_.passes.back());
  if (events_.on_dump && print) events_.on_dump(pass, print());
}

void PassRunner::Diagnose(Severity severity, std::string message) {
  report_.diagnostics.push_back({severity, current_pass_, std::move(message)});
  if (events_.on_diagnostic) events_.on_diagnostic(report_.diagnostics.back());
}

}  // namespace carina
