// What the source model computes.

#include <algorithm>
#include <random>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/check/verify/host_runner.h"
#include "core/check/verify/verifier.h"

namespace carina::verify {
namespace {

// The values that inputs are drawn from. An empty range stands for the whole type.
struct InputRanges {
  Range narrow, wide;  // For up to 16 bits, and for more.
};

constexpr InputRanges kInputRanges[] = {{{}, {-1000, 1001}}, {{}, {1, 8}},     {{}, {0, 2}},
                                        {{0, 8}, {0, 8}},    {{1, 2}, {1, 2}}, {{0, 1}, {0, 1}}};

// Plain noise drives many networks into one saturated answer, which hides a fault. So all but the first inference hold
// their values for a while, around a level and with a contrast of their own.
struct Texture {
  int64_t hold = 1, level = 0;
  int fade = 0;  // Bits by which the contrast is lowered.
};

Bytes DrawInput(const DeclaredTensor& declared, const InputRanges& ranges, bool is_plain, std::mt19937& random) {
  const TensorType type = GraphTypeOf(declared);
  const int64_t size = SizeOf(type.element);
  Range range = size > 2 ? ranges.wide : ranges.narrow;
  if (declared.type == ElementType::kBool) range = {0, 2};
  Texture texture;
  if (range.empty()) {
    range = {IsSigned(type.element) ? -Pow2(8 * size - 1) : 0};
    range.end = range.begin + Pow2(8 * size);
    if (!is_plain) texture = {Pow2(random() % 8), static_cast<int64_t>(random()), static_cast<int>(random() % 3)};
  }
  const int64_t spread = range.size() >> texture.fade,
                lowest = range.begin + texture.level % (range.size() - spread + 1);

  Bytes bytes(type.size_bytes());
  for (int64_t i = 0; i < type.elements(); ++i) {
    const int64_t value = lowest + static_cast<int64_t>(random()) % spread;
    if (i >= type.depth() && random() % texture.hold != 0) {
      std::memcpy(&bytes[i * size], &bytes[(i - type.depth()) * size], size);
    } else if (type.element == DataType::kFloat32) {
      Store(&bytes[i * size], static_cast<float>(value) / 256);
    } else {
      std::memcpy(&bytes[i * size], &value, size);
    }
  }
  return bytes;
}

std::vector<Inference> RunOnInputs(const Source& source, std::span<const std::vector<Bytes>> inputs,
                                   const InputRanges& ranges, std::mt19937& random) {
  const Module::Function& graph = source.module().entry();
  HostRunner runner(source);
  std::vector<Inference> inferences;
  runner.set_stand_in([&](int subgraph, int op, std::span<const Tensor> operands) {
    const Module::Function& function = source.function(subgraph);
    SkippedCall& call = inferences.back().skipped.emplace_back(SkippedCall{subgraph, op});
    for (size_t k = 0; k < operands.size(); ++k) {
      const int input = function.operators[op].inputs[k];
      const bool is_computed = input != tflite::kOmitted && !function.tensors[input].is_constant();
      const ByteView bytes = is_computed ? operands[k].bytes() : ByteView();
      call.operands.emplace_back(bytes.begin(), bytes.end());
    }
    for (const int output : function.operators[op].outputs) {
      const DeclaredTensor& result = function.tensors[output];
      call.results.emplace_back(GraphTypeOf(result), DrawInput(result, ranges, true, random));
    }
    return call.results;
  });
  for (const std::vector<Bytes>& set : inputs) {
    if (set.size() != graph.inputs.size())
      throw InputError("the model has {} inputs, but gets {}", graph.inputs.size(), set.size());
    std::vector<Tensor> tensors;
    for (size_t k = 0; k < set.size(); ++k) {
      const TensorType type = GraphTypeOf(graph.tensors[graph.inputs[k]]);
      if (std::ssize(set[k]) != type.size_bytes()) {
        throw InputError("input {} is {}, which takes {} bytes, but gets {}", k, ToString(type), type.size_bytes(),
                         set[k].size());
      }
      tensors.push_back(Tensor::Borrow(type, set[k]));
    }
    std::vector<Bytes>& outputs = inferences.emplace_back(Inference{set}).outputs;
    for (const Tensor& output : runner.Run(0, tensors))
      outputs.emplace_back(output.bytes().begin(), output.bytes().end());
  }
  return inferences;
}

// Where the model refuses drawn values, as it does an index out of range, they are drawn again from narrower ranges.
template <typename Run>
std::vector<Inference> WithWidestRanges(uint32_t seed, const Run& run) {
  std::optional<InputError> first_error;
  for (const InputRanges& ranges : kInputRanges) {
    std::mt19937 random(seed);
    try {
      return run(ranges, random);
    } catch (const InputError& error) {
      if (!first_error) first_error = error;
    }
  }
  throw InputError("{}", first_error->what());
}

}  // namespace

std::vector<Inference> RunSource(const Source& source, std::span<const std::vector<Bytes>> inputs) {
  return WithWidestRanges(
      1, [&](const InputRanges& ranges, std::mt19937& random) { return RunOnInputs(source, inputs, ranges, random); });
}

int UsualInferenceCount(const Source& source) {
  int64_t elements = 1;
  for (const DeclaredTensor& tensor : source.module().entry().tensors) elements += tensor.elements();
  return static_cast<int>(std::clamp<int64_t>(8'000'000 / elements, 2, 32));
}

std::vector<Inference> RunSourceOnSeededInputs(const Source& source, uint32_t seed, int count) {
  const Module::Function& graph = source.module().entry();
  return WithWidestRanges(seed, [&](const InputRanges& ranges, std::mt19937& random) {
    std::vector<std::vector<Bytes>> inputs(count);
    for (std::vector<Bytes>& set : inputs) {
      for (const int input : graph.inputs)
        set.push_back(DrawInput(graph.tensors[input], ranges, &set == inputs.data(), random));
    }
    return RunOnInputs(source, inputs, ranges, random);
  });
}

}  // namespace carina::verify
