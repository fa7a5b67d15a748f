#include "client/display/verdicts.h"

#include <fmt/format.h>

#include "client/display/table.h"
#include "client/display/terminal.h"
#include "client/display/time.h"
#include "client/display/xml.h"
#include "core/config/quantity.h"
#include "proto/convert/status.h"

namespace carina::client {
namespace {

// Empty if it passed.
std::string ComplaintOf(const v1::Verdict& verdict) {
  return verdict.job().code() != 0 ? verdict.job().message() : fmt::to_string(fmt::join(verdict.misses(), "; "));
}

}  // namespace

std::string VerdictTable(const std::string& heading, const Verdicts& verdicts) {
  Table table({heading, "Memory mode", ">Clock", ">Latency", ">Cycles", ">SRAM", ">Flash", ">CPU ops", "Result"});
  std::string below;  // The complaints that are too long for a cell.
  for (const v1::Verdict& verdict : verdicts) {
    const v1::Job& job = verdict.job();
    const std::vector<std::string> complaint = LinesOf(ComplaintOf(verdict));
    if (complaint.size() > 1) below += fmt::format("\n{}: {}\n", Printable(verdict.name()), fmt::join(complaint, "\n"));
    const auto figure = [&](const std::string& text) { return job.code() == 0 ? text : "-"; };
    table.Add({verdict.name(), job.target().memory_mode(),
               figure(fmt::format("{:g} MHz", job.target().core_clock_hz() / 1e6)), figure(TotalTimeText(job.time())),
               figure(FormatCount(job.cycles())), figure(FormatBytes(job.total_sram_bytes())),
               figure(FormatBytes(job.artifact_bytes())), figure(std::to_string(job.cpu_operator_count())),
               verdict.passed() ? "ok" : complaint.front()});
  }
  return table.ToText() + below;
}

std::string VerdictCsv(const Verdicts& verdicts) {
  Table table({"name", "accelerator", "system_config", "memory_mode", "sram_budget_bytes", "latency_seconds", "cycles",
               "sram_bytes", "flash_bytes", "cpu_operators", "passed", "message", "total_sram_bytes", "artifact_bytes",
               "cpu_seconds", "total_seconds", "untimed_operators"});
  for (const v1::Verdict& verdict : verdicts) {
    const v1::Job& job = verdict.job();
    const v1::Target& target = job.target();
    const auto figure = [&](auto value) { return job.code() == 0 ? fmt::to_string(value) : ""; };
    table.Add({verdict.name(), target.accelerator(), target.system_config(), target.memory_mode(),
               target.has_sram_budget_bytes() ? std::to_string(target.sram_budget_bytes()) : "",
               figure(job.latency_seconds()), figure(job.cycles()), figure(job.sram_bytes()), figure(job.flash_bytes()),
               figure(job.cpu_operator_count()), fmt::to_string(verdict.passed()), ComplaintOf(verdict),
               figure(job.total_sram_bytes()), figure(job.artifact_bytes()), figure(job.time().cpu_seconds()),
               figure(job.time().total_seconds()), figure(job.time().untimed_operators())});
  }
  return table.ToCsv();
}

std::string JunitOf(const std::string& suite, const v1::Batch& batch) {
  std::string cases;
  int errors = 0;
  for (const v1::Verdict& verdict : batch.results()) {
    const auto code = static_cast<Code>(verdict.job().code());
    const bool is_error = code != Code::kOk && code != Code::kFailedPrecondition;
    errors += is_error ? 1 : 0;
    cases += fmt::format(R"(    <testcase classname="carina" name="{}" time="{:.3f}">)", XmlText(verdict.name()),
                         verdict.job().duration_seconds());
    if (!verdict.passed()) {
      std::vector<std::string> complaint = LinesOf(ComplaintOf(verdict));
      for (std::string& line : complaint) line = XmlText(line);
      cases += fmt::format(R"(<{0} message="{1}">{2}</{0}>)", is_error ? "error" : "failure", complaint.front(),
                           fmt::join(complaint, "\n"));
    }
    cases += "</testcase>\n";
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{}" tests="{}" failures="{}" errors="{}">
{}  </testsuite>
</testsuites>
)",
                     XmlText(suite), batch.results_size(), batch.failed() - errors, errors, cases);
}

}  // namespace carina::client
