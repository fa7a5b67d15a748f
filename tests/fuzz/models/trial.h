#pragma once

// Compiles a random model for a random target, checks the artifact's rules, simulates it and compares it with the
// interpreter.

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/check/verify/verifier.h"
#include "tests/fuzz/models/recipe.h"

namespace carina::fuzz {

struct Trial {
  enum class Verdict : uint8_t {
    kExact,
    kUnjudged,  // The interpreter cannot run the model.
    kFailed,
  };
  Verdict verdict = Verdict::kExact;
  std::string kind;             // Of a failure: a rule's name, "differs", "compile" or "report".
  std::string message;          // Why it is not exact.
  std::string options;          // As `carina compile` takes them.
  bool has_model_edges = true;  // The options leave its inputs and outputs as they are.
  Bytes model, artifact;
  std::vector<verify::Inference> inferences;
  std::set<std::string> remarks;  // What the schedule uses, and why operators stayed on the CPU unasked.
};

// The target and the options follow from the recipe's seed.
Trial RunTrial(const Recipe& recipe);

// With the default options, but for operators that stay on the CPU.
Trial RunPlainTrial(Bytes model, const Accelerator& accelerator, const std::vector<std::string>& cpu_operator_types);

// The smallest recipe that it finds which fails in the same way.
Recipe Reduce(Recipe recipe, const std::string& kind);

// The seed, the failure, and the reduced model with its options.
std::string ReportFailure(const Recipe& reduced, const Trial& trial);

}  // namespace carina::fuzz
