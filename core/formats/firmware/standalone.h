#pragma once

// C that runs a model on the NPU through Arm's driver, with no interpreter.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/firmware/c_text.h"
#include "core/formats/tflite/model.h"

namespace carina {

// The CPU cleans and invalidates the arena in whole cache lines, so it shares no line with other data.
inline constexpr int64_t kCacheLineBytes = 32;

// A model that is one NPU run. It borrows from the compiled file.
struct StandaloneModel {
  tflite::Subgraph graph;
  std::vector<int64_t> offsets;  // In the arena, by tensor. They hold for the inputs, outputs and variables.
  std::vector<int> variables;
  ByteView payload, constants;
  int64_t arena_bytes = 0;  // Whole cache lines.
  int64_t fast_scratch_bytes = 0;
};

struct StandaloneFiles {
  std::string header, source;
};

// C99. The source includes the header as `header_name`, and wants an arena that is aligned to `alignment` bytes, or to
// a cache line if that is more. Throws InputError if an #include cannot spell the name.
StandaloneFiles StandaloneC(const StandaloneModel& model, const HeaderFacts& facts, std::string_view header_name,
                            int64_t alignment);

// The C of `struct npu_job`, and of `run_job(driver, job, arena, user_arg)`, which gives it to the driver and returns
// 0 for success. With `has_fast_scratch` it fails where the driver has too little fast memory.
std::string DriverCallText(bool has_fast_scratch);

// The C that defines the model's arrays, and an `npu_job` called `name`.
std::string JobText(const StandaloneModel& model, const std::string& name, std::string_view attributes);

}  // namespace carina
