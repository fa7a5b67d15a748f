// Pins the cycles, SRAM and flash of generated networks, so that every change to them shows in review.
// `./dev pin` rewrites the table.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "core/compile.h"
#include "tests/schedule/networks/networks.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

struct Request {
  const char *accelerator, *memory_mode;
  Optimise optimise = Optimise::kPerformance;
  std::optional<int64_t> budget_bytes;
};

constexpr Request kRequests[] = {
    {"ethos-u55-32", "Sram_Only"},
    {"ethos-u55-128", "Shared_Sram"},
    {"ethos-u55-256", "Shared_Sram", Optimise::kSize},
    {"ethos-u65-256", "Dedicated_Sram_384KB"},
    {"ethos-u65-512", "Dedicated_Sram", Optimise::kPerformance, 32 * 1024},
    {"ethos-u85-256", "Dedicated_Sram_384KB"},
    {"ethos-u85-512", "Shared_Sram"},
};

std::string Row(const NamedNetwork& network, const Request& request) {
  CompileOptions options = DefaultOptions(request.accelerator, request.memory_mode);
  options.optimise = request.optimise;
  if (request.budget_bytes) options.sram_budget_bytes = request.budget_bytes;
  Executor executor;
  const CompileResult result = Compile(network.model, options, executor);
  const Report& report = result.report;
  const std::string figures = result.status == CompileStatus::kOk
                                  ? fmt::format("{}\t{}\t{}", report.cycles, report.sram_bytes, report.flash_bytes)
                                  : "refused\t-\t-";
  return fmt::format("{}\t{}\t{}\t{}\t{}\t{}\n", network.name, request.accelerator, request.memory_mode,
                     request.optimise == Optimise::kSize ? "Size" : "Performance",
                     options.sram_budget_bytes ? std::to_string(*options.sram_budget_bytes) : "-", figures);
}

TEST(Pinned, FiguresAreThoseOfTheTable) {
  std::string table = "network\taccelerator\tmemory_mode\toptimise\tbudget\tcycles\tsram_bytes\tflash_bytes\n";
  for (const NamedNetwork& network : AllNetworks()) {
    for (const Request& request : kRequests) table += Row(network, request);
  }
  if (const char* destination = std::getenv("CARINA_WRITE_FIGURES")) std::ofstream(destination) << table;
  const Bytes pinned = ReadBytes(SourceDir() / "tests/schedule/pinned/figures.tsv");
  EXPECT_EQ(table, std::string(pinned.begin(), pinned.end())) << "If the change is meant, run ./dev pin";
}

}  // namespace
}  // namespace carina::test
