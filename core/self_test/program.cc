// The text of the self-test: a fixed runner, and a table of the probes.

#include <fmt/format.h>

#include <algorithm>

#include "core/driver/standalone.h"
#include "core/self_test/self_test.h"

namespace carina {
namespace {

using fmt::arg;

constexpr std::string_view kSelfTestHeader =
    R"(/* Made by Carina. The firmware must be built for the same NPU and memory mode, and must have called ethosu_init().
 * With a data cache, it must define the driver's hooks ethosu_flush_dcache() and ethosu_invalidate_dcache(). */
#ifndef CARINA_SELF_TEST_H
#define CARINA_SELF_TEST_H
{target}
#define CARINA_SELF_TEST_PROBES {count}
#define CARINA_SELF_TEST_ARENA_BYTES {arena_bytes}

#ifdef __cplusplus
extern "C" {{
#endif

/* Runs each probe on the NPU, and prints a line for it. Returns how many failed. */
int carina_self_test(void);

#ifdef __cplusplus
}}
#endif

#endif
)";

constexpr std::string_view kSelfTestMain =
    R"(/* Made by Carina, for a board whose start-up code calls ethosu_init(). Otherwise call carina_self_test() after that. */
#include "carina_self_test.h"

int main(void) { return carina_self_test() == 0 ? 0 : 1; }
)";

constexpr std::string_view kSelfTestStart = R"(/* Made by Carina. */
#include "carina_self_test.h"

#include <stdint.h>
#include <string.h>

#include "ethosu_driver.h"
#include "pmu_ethosu.h"

/* Define these when you compile: to print with something else, and to place the arrays where the NPU can reach them,
 * as in __attribute__((section("nn_arena"))). The header names the memories. */
#ifndef CARINA_SELF_TEST_PRINTF
#include <stdio.h>
#define CARINA_SELF_TEST_PRINTF printf
#endif
#ifndef CARINA_SELF_TEST_MODEL_ATTRIBUTES
#define CARINA_SELF_TEST_MODEL_ATTRIBUTES
#endif
#ifndef CARINA_SELF_TEST_ARENA_ATTRIBUTES
#define CARINA_SELF_TEST_ARENA_ATTRIBUTES
#endif
)";

constexpr std::string_view kSelfTestTypes = R"(
/* An input, or the output to expect, with its place in the arena. */
struct probe_tensor {
  const uint8_t *bytes;
  size_t offset, size;
};

struct probe {
  const char *name, *avoidance;
  unsigned long modelled_cycles;
  const struct npu_job *job;
  struct probe_tensor output;
  const struct probe_tensor *inputs;
  size_t input_count;
};
)";

// Nothing here defines a hook of the driver's, since the firmware may have its own.
constexpr std::string_view kSelfTestRunner = R"(
static uint8_t arena[CARINA_SELF_TEST_ARENA_BYTES] __attribute__((aligned(32))) CARINA_SELF_TEST_ARENA_ATTRIBUTES;

/* While the PMU is enabled the driver does not reset the NPU, so the counter lasts through the run. */
static int run_counted(struct ethosu_driver *driver, const struct npu_job *job, unsigned long *cycles) {
  int status;
  ETHOSU_PMU_Enable(driver);
  ETHOSU_PMU_Set_EVTYPER(driver, 0, ETHOSU_PMU_NPU_ACTIVE);
  ETHOSU_PMU_EVCNTR_ALL_Reset(driver);
  ETHOSU_PMU_CNTR_Enable(driver, ETHOSU_PMU_CNT1_Msk);
  status = run_job(driver, job, arena, NULL);
  *cycles = ETHOSU_PMU_Get_EVCNTR(driver, 0);
  ETHOSU_PMU_CNTR_Disable(driver, ETHOSU_PMU_CNT1_Msk);
  ETHOSU_PMU_Disable(driver);
  return status;
}

static int passes(struct ethosu_driver *driver, const struct probe *probe) {
  const struct probe_tensor *const output = &probe->output;
  unsigned long cycles = 0, wrong = 0;
  size_t i;
  int status;

  /* No byte of the output is right until the NPU has written it. */
  memset(arena, 0xA5, sizeof arena);
  for (i = 0; i < output->size; ++i) arena[output->offset + i] = (uint8_t)~output->bytes[i];
  for (i = 0; i < probe->input_count; ++i) {
    memcpy(arena + probe->inputs[i].offset, probe->inputs[i].bytes, probe->inputs[i].size);
  }

  /* The name comes first, so that it shows if the NPU hangs. */
  CARINA_SELF_TEST_PRINTF("%-24s", probe->name);
  status = run_counted(driver, probe->job, &cycles);
  for (i = 0; i < output->size; ++i) wrong += arena[output->offset + i] != output->bytes[i];

  CARINA_SELF_TEST_PRINTF("%9lu %9lu  ", cycles, probe->modelled_cycles);
  if (status != 0) {
    CARINA_SELF_TEST_PRINTF("FAILED: the driver gave %d; avoid it with %s\n", status, probe->avoidance);
  } else if (wrong > 0) {
    CARINA_SELF_TEST_PRINTF("FAILED: %lu of %lu bytes are wrong; avoid it with %s\n", wrong,
                            (unsigned long)output->size, probe->avoidance);
  } else {
    CARINA_SELF_TEST_PRINTF("ok\n");
  }
  return status == 0 && wrong == 0;
}

int carina_self_test(void) {
  struct ethosu_driver *const driver = ethosu_reserve_driver();
  int i, failed = 0;
  CARINA_SELF_TEST_PRINTF("Carina's self-test for an %s, %s\n", CARINA_SELF_TEST_ACCELERATOR,
                          CARINA_SELF_TEST_MEMORY_MODE);
  if (driver == NULL) {
    CARINA_SELF_TEST_PRINTF("There is no NPU: call ethosu_init() first.\n");
    return CARINA_SELF_TEST_PROBES;
  }
  CARINA_SELF_TEST_PRINTF("%-24s%9s %9s  %s\n", "Probe", "Measured", "Modelled", "Result");
  for (i = 0; i < CARINA_SELF_TEST_PROBES; ++i) failed += !passes(driver, &probes[i]);
  ethosu_release_driver(driver);
  CARINA_SELF_TEST_PRINTF("%d of %d probes failed.\n", failed, CARINA_SELF_TEST_PROBES);
  if (failed == CARINA_SELF_TEST_PROBES) {
    CARINA_SELF_TEST_PRINTF("That points to the set-up: the NPU's type, its memories or the cache hooks.\n");
  }
  return failed;
}
)";

// Adds the probe's arrays to `definitions`, and returns its row of the table.
std::string RowOfProbe(const CompiledProbe& probe, const StandaloneModel& model, std::string& definitions) {
  const std::string name = "probe_" + IdentifierFrom(probe.probe.name);
  const auto tensor = [&](const std::string& array, const Bytes& bytes, int index) {
    definitions += ArrayText(array, bytes);
    return fmt::format("{{{}, {}, {}}}", array, model.offsets[index], bytes.size());
  };
  definitions += "\n" + JobText(model, name, " CARINA_SELF_TEST_MODEL_ATTRIBUTES");
  std::vector<std::string> inputs;
  inputs.reserve(model.graph.inputs.size());
  for (size_t k = 0; k < model.graph.inputs.size(); ++k)
    inputs.push_back(tensor(fmt::format("{}_input{}", name, k), probe.inference.inputs[k], model.graph.inputs[k]));
  const std::string output = tensor(name + "_output", probe.inference.outputs[0], model.graph.outputs[0]);
  definitions += fmt::format("static const struct probe_tensor {}_inputs[] = {{{}}};\n", name, fmt::join(inputs, ", "));
  return fmt::format("  {{\"{0}\", \"{1}\", {2}, &{3},\n   {4}, {3}_inputs, {5}}},\n", probe.probe.name,
                     AvoidanceOf(probe.probe), probe.cycles, name, output, inputs.size());
}

}  // namespace

std::vector<SourceFile> SelfTestFiles(const std::vector<CompiledProbe>& probes, const std::string& system_config,
                                      const std::string& memory_mode) {
  HeaderFacts facts{"carina_self_test", probes.at(0).options.target, system_config, memory_mode};
  int64_t arena_bytes = 0;
  std::string definitions, rows;
  for (const CompiledProbe& probe : probes) {
    const StandaloneModel model = StandaloneOf(verify::LoadArtifact(probe.artifact));
    rows += RowOfProbe(probe, model, definitions);
    arena_bytes = std::max(arena_bytes, model.arena_bytes);
    facts.fast_scratch_bytes = std::max(facts.fast_scratch_bytes, model.fast_scratch_bytes);
    facts.cycles += probe.cycles;
  }
  return {{"carina_self_test.h", fmt::format(kSelfTestHeader, arg("target", TargetMacros(facts)),
                                             arg("count", probes.size()), arg("arena_bytes", arena_bytes))},
          {"carina_self_test.c", fmt::format("{}{}{}{}\nstatic const struct probe probes[] = {{\n{}}};\n{}",
                                             kSelfTestStart, DriverCallText(facts.fast_scratch_bytes > 0),
                                             kSelfTestTypes, definitions, rows, kSelfTestRunner)},
          {"carina_self_test_main.c", std::string(kSelfTestMain)}};
}

}  // namespace carina
