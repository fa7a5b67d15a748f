#pragma once

// Does a compiled file compute what its source model does?

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/check/verify/edge_match.h"
#include "core/check/verify/skipping.h"

namespace carina::verify {

// The dense tensors of one inference, in the source model's order and layout.
struct Inference {
  std::vector<Bytes> inputs, outputs;
  std::vector<SkippedCall> skipped;
};

// Runs the source on the graph interpreter, with variables that carry over from one set of inputs to the next. An
// operator that has no kernel here is skipped. Throws InputError if the inputs do not suit the model.
std::vector<Inference> RunSource(const Source& source, std::span<const std::vector<Bytes>> inputs);

// The same on inputs drawn from a seed, alike on every platform. Where the model refuses them, as it does an index out
// of range, they are drawn again from narrower ranges.
std::vector<Inference> RunSourceOnSeededInputs(const Source& source, uint32_t seed, int count);

// From 2 for a large model to 32 for a small one.
int UsualInferenceCount(const Source& source);

// Simulates the inferences in turn. Says which output differs first and, if it can tell, at which of the source's
// operators the trouble starts; or which filter is damaged. Nothing if all agree. Throws as Runtime::Invoke does, and
// InputError if the two files' inputs or outputs do not correspond.
std::optional<std::string> FindMismatch(const Source& source, const Artifact& artifact,
                                        std::span<const Inference> inferences, EdgeLayouts layouts = {});

}  // namespace carina::verify
