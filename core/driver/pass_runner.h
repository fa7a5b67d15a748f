#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "core/compile.h"

namespace carina {

// Does what every pass needs done: cancellation, timing, reporting, dumps, and naming the pass in a fault.
class PassRunner {
 public:
  PassRunner(const CompileOptions& options, std::stop_token stop, const CompileEvents& events, Report& report)
      : options_(options), stop_(std::move(stop)), events_(events), report_(report) {}

  const std::stop_token& stop() const { return stop_; }
  bool IsEnabled(std::string_view pass) const;

  // Unless the pass is disabled. `work` returns what it changed, and `print` the program afterwards.
  void Run(std::string_view pass, const std::function<std::string()>& work,
           const std::function<std::string()>& print = {});

  // Under the pass that ran last.
  void Diagnose(Severity severity, std::string message);

  const std::string& current_pass() const { return current_pass_; }

 private:
  const CompileOptions& options_;
  std::stop_token stop_;
  const CompileEvents& events_;
  Report& report_;
  std::string current_pass_ = "start";
};

}  // namespace carina
