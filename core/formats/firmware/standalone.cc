#include "core/formats/firmware/standalone.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/math.h"

namespace carina {
namespace {

using fmt::arg;

constexpr std::string_view kStandaloneHeader =
    R"(/* Made by Carina. The firmware must be built for the same NPU and memory mode, and must have called ethosu_init().
 *
 *   static uint8_t arena[{macro}_ARENA_BYTES] __attribute__((aligned({macro}_ARENA_ALIGNMENT)));
 *   struct {name}_instance instance;
 *   {name}_setup(&instance, arena, sizeof arena);
 *   for each inference: fill the instance's inputs, call {name}_run(&instance), and read its outputs. */
#ifndef {macro}_CARINA_H
#define {macro}_CARINA_H

#include <stddef.h>
#include <stdint.h>
{target}
/* All the memory that the model writes, but for the fast scratch. It is whole cache lines. */
#define {macro}_ARENA_BYTES {arena_bytes}
#define {macro}_ARENA_ALIGNMENT {alignment}

/* The commands and the constants. */
#define {macro}_MODEL_BYTES {model_bytes}

/* What the model keeps in the arena from one run to the next. If this is 0, models can take turns in one arena. */
#define {macro}_STATE_BYTES {state_bytes}
{edges}
#ifdef __cplusplus
extern "C" {{
#endif

struct ethosu_driver;

/* Inputs and outputs lie in the arena, and may share bytes. So a run spoils the inputs, and the next inputs spoil the
 * outputs. */
struct {name}_instance {{
  uint8_t *arena;
{members}}};

/* Each of these returns 0 for success. */

/* Fills in the instance, and gives the state its first values; call it again to start afresh. It fails if the arena is
 * too small or not aligned, and then every run fails too. */
int {name}_setup(struct {name}_instance *instance, void *arena, size_t arena_bytes);

/* Waits for a free NPU, and runs one inference. With a data cache, the firmware must define the driver's hooks
 * ethosu_flush_dcache() and ethosu_invalidate_dcache(). */
int {name}_run(const struct {name}_instance *instance);

/* The same on an NPU that the caller has reserved. The driver passes `user_arg` to its hooks. */
int {name}_run_on(const struct {name}_instance *instance, struct ethosu_driver *driver, void *user_arg);

#ifdef __cplusplus
}}
#endif
{tests}
#endif
)";

constexpr std::string_view kStandaloneSource = R"(/* Made by Carina. The header says how to use it. */
#include "{header}"

#include <string.h>

#include "ethosu_driver.h"

/* Define this when you compile, to place the model, as in __attribute__((section("nn_model"))). */
#ifndef {macro}_MODEL_ATTRIBUTES
#define {macro}_MODEL_ATTRIBUTES
#endif
{call}
{job}
int {name}_setup(struct {name}_instance *instance, void *arena, size_t arena_bytes) {{
  uint8_t *const bytes = (uint8_t *)arena;
  memset(instance, 0, sizeof *instance);
  if (bytes == NULL || (uintptr_t)bytes % {macro}_ARENA_ALIGNMENT != 0 || arena_bytes < {macro}_ARENA_BYTES) return -1;
  instance->arena = bytes;
{setup}  return 0;
}}

int {name}_run_on(const struct {name}_instance *instance, struct ethosu_driver *driver, void *user_arg) {{
  if (instance->arena == NULL || driver == NULL) return -1;
  return run_job(driver, &{name}_program, instance->arena, user_arg);
}}

int {name}_run(const struct {name}_instance *instance) {{
  struct ethosu_driver *const driver = ethosu_reserve_driver();
  const int status = {name}_run_on(instance, driver, NULL);
  if (driver != NULL) ethosu_release_driver(driver);
  return status;
}}
)";

// A driver that has fast memory claims any third region, so there is none unless the model needs it.
constexpr std::string_view kDriverCall = R"(
struct npu_job {{
  const uint8_t *commands, *constants;
  size_t command_bytes, constant_bytes, arena_bytes, fast_scratch_bytes;
}};

static int run_job(struct ethosu_driver *driver, const struct npu_job *job, uint8_t *arena, void *user_arg) {{
  /* The driver puts its own fast memory in the third place. */
  uint64_t bases[3] = {{(uintptr_t)job->constants, (uintptr_t)arena, 0}};
  const size_t sizes[3] = {{job->constant_bytes, job->arena_bytes, job->fast_scratch_bytes}};
  const int regions = job->fast_scratch_bytes > 0 ? 3 : 2;
{}  return ethosu_invoke_v3(driver, job->commands, (int)job->command_bytes, bases, sizes, regions, user_arg);
}}
)";

constexpr std::string_view kFastMemoryCheck =
    R"(  /* A driver with no fast memory at all would let the NPU write to address 0. */
  if (driver->fast_memory_size < job->fast_scratch_bytes) return -1;
)";

// Other types are bytes.
std::string CTypeOf(ElementType type) {
  if (type == ElementType::kFloat32) return "float";
  const std::string name(NameOf(type));
  return BitsOf(type) >= 8 && (name.starts_with("int") || name.starts_with("uint")) ? name + "_t" : "uint8_t";
}

}  // namespace

StandaloneFiles StandaloneC(const StandaloneModel& model, const HeaderFacts& facts, std::string_view header_name,
                            int64_t alignment) {
  const auto is_control = [](unsigned char letter) { return letter < ' '; };
  if (header_name.find_first_of("\"\\?") != std::string_view::npos || std::ranges::any_of(header_name, is_control))
    throw InputError("C cannot #include a file whose name has a quote, a backslash, a '?' or a control character");

  std::string members, setup;
  const auto add_edges = [&](std::string_view kind, std::string_view qualifier, const std::vector<int>& tensors) {
    for (size_t k = 0; k < tensors.size(); ++k) {
      const std::string type = CTypeOf(model.graph.tensors[tensors[k]].type);
      members += fmt::format("  {}{} *{}{};\n", qualifier, type, kind, k);
      setup +=
          fmt::format("  instance->{}{} = ({} *)(void *)(bytes + {});\n", kind, k, type, model.offsets[tensors[k]]);
    }
  };
  add_edges("input", "", model.graph.inputs);
  add_edges("output", "const ", model.graph.outputs);
  int64_t state_bytes = 0;
  for (const int index : model.variables) {
    // As TFLite Micro starts a variable, which is what the command stream expects.
    const DeclaredTensor& variable = model.graph.tensors[index];
    setup += fmt::format("  memset(bytes + {}, {}, {});\n", model.offsets[index],
                         variable.type == ElementType::kInt8 ? variable.zero_point() : 0, variable.size_bytes());
    state_bytes += variable.size_bytes();
  }

  const std::string name = IdentifierFrom(facts.name), macro = MacroFrom(facts.name);
  return {fmt::format(kStandaloneHeader, arg("name", name), arg("macro", macro), arg("target", TargetMacros(facts)),
                      arg("arena_bytes", model.arena_bytes), arg("alignment", std::max(alignment, kCacheLineBytes)),
                      arg("model_bytes", model.payload.size() + model.constants.size()),
                      arg("state_bytes", state_bytes), arg("edges", EdgeMacros(facts, model.graph)),
                      arg("members", members), arg("tests", TestArrays(facts))),
          fmt::format(kStandaloneSource, arg("name", name), arg("macro", macro), arg("header", header_name),
                      arg("call", DriverCallText(model.fast_scratch_bytes > 0)),
                      arg("job", JobText(model, name + "_program", " " + macro + "_MODEL_ATTRIBUTES")),
                      arg("setup", setup))};
}

std::string DriverCallText(bool has_fast_scratch) {
  return fmt::format(kDriverCall, has_fast_scratch ? kFastMemoryCheck : "");
}

std::string JobText(const StandaloneModel& model, const std::string& name, std::string_view attributes) {
  // The driver's cache hooks get the constants too, which may lie in RAM. Besides, C has no empty array.
  Bytes constants(model.constants.begin(), model.constants.end());
  constants.resize(RoundUp(std::max<int64_t>(std::ssize(constants), 1), kCacheLineBytes));
  return ArrayText(name + "_commands", model.payload, attributes) +
         ArrayText(name + "_constants", constants, attributes) +
         fmt::format("static const struct npu_job {0} = {{\n  {0}_commands, {0}_constants, {1}, {2}, {3}, {4}}};\n",
                     name, model.payload.size(), constants.size(), model.arena_bytes, model.fast_scratch_bytes);
}

}  // namespace carina
