// One command stream, its constants and the places of its tensors, as NumPy arrays.

#include <algorithm>

#include "core/base/error.h"
#include "core/base/tensor.h"
#include "core/emit/artifact/artifacts.h"
#include "core/emit/artifact/payload.h"
#include "core/formats/npz/npy.h"
#include "core/formats/npz/npz.h"

namespace carina {
namespace {

enum Region : uint8_t { kConstants, kScratch, kFastScratch, kInputs, kOutputs };

constexpr size_t kRawRank = 6;

const NpuRun& OnlyRun(const Module& source, const CompiledModel& model) {
  const auto& steps = model.subgraphs[0].steps;
  for (const auto& step : steps) {
    if (const auto* kept = std::get_if<KeptOperator>(&step)) {
      throw InputError("the raw format cannot hold CPU operators, and operator {} {} is one; write a .tflite instead",
                       kept->index, source.functions[0].operators[kept->index].type);
    }
  }
  if (model.subgraphs.size() != 1 || steps.size() != 1) {
    throw InputError(
        "the raw format holds one subgraph with one NPU run, but the model has {} and {}; write a .tflite instead",
        model.subgraphs.size(), steps.size());
  }
  return std::get<NpuRun>(steps[0]);
}

// Pickles a one-dimensional array as an empty ndarray and its state, which calls nothing that a careful reader forbids.
std::string PickledArray(size_t count, std::string_view dtype, std::string_view pickled_data) {
  return fmt::format("cnumpy\nndarray\n((I0\nttR(I1\n(I{}\ntcnumpy\ndtype\n(V{}\ntRI00\n{}tb", count, dtype,
                     pickled_data);
}

template <typename Number>
std::string PickledNumbers(const std::vector<Number>& numbers, std::string_view dtype) {
  const ByteView bytes = AsBytes(numbers);
  std::string data = "B";  // Bytes, after their count.
  for (int shift = 0; shift < 32; shift += 8) data += static_cast<char>(bytes.size() >> shift);
  return PickledArray(numbers.size(), dtype, data.append(bytes.begin(), bytes.end()));
}

std::string PickledQuantization(const Quantization& quantization) {
  const std::vector<float> scales(quantization.scales.begin(), quantization.scales.end());
  const std::vector<int32_t> zero_points(quantization.zero_points.begin(), quantization.zero_points.end());
  constexpr std::string_view kKinds[] = {"none", "per_tensor", "per_channel"};
  return fmt::format("(Vquant_type\nV{}\nVscale\n{}Vzero_point\n{}d", kKinds[std::min<size_t>(scales.size(), 2)],
                     PickledNumbers(scales, "<f4"), PickledNumbers(zero_points, "<i4"));
}

class RawWriter {
 public:
  RawWriter(const Module& source, const CompiledModel& model)
      : source_(source.functions[0]), model_(model), compiled_(model.subgraphs[0]), run_(OnlyRun(source, model)) {}

  Bytes Write() && {
    AddString("cmd_data", WritePayload(model_, compiled_, run_.words));
    // NumPy has no string of length 0.
    AddString("weight_data", model_.constants.empty() ? Bytes(1) : model_.constants);
    AddInts("weight_region", {}, {kConstants});
    AddMemory("scratch", compiled_.scratch_bytes, kScratch);
    AddMemory("scratch_fast", compiled_.fast_scratch_bytes, model_.dedicated_sram ? kFastScratch : 0);
    AddTensors("input", source_.inputs, model_.separate_io_regions ? kInputs : kScratch);
    AddTensors("output", source_.outputs, model_.separate_io_regions ? kOutputs : kScratch);
    std::vector<int> variables = run_.inputs;
    std::erase_if(variables, [&](int tensor) { return !source_.tensors[tensor].is_variable; });
    AddTensors("variable", variables, kScratch);
    return WriteNpz(entries_);
  }

 private:
  void Add(std::string_view key, const NumpyArray& array) { entries_.push_back({std::string(key), WriteNpy(array)}); }

  void AddString(std::string_view key, ByteView data) { Add(key, {fmt::format("|S{}", data.size()), {}, data}); }

  void AddInts(std::string_view key, const Shape& shape, const std::vector<int64_t>& values) {
    Add(key, {"<i8", shape, AsBytes(values)});
  }

  void AddMemory(const std::string& name, int64_t bytes, int64_t region) {
    AddInts(name + "_shape", {1}, {bytes});
    AddInts(name + "_size", {}, {bytes});
    AddInts(name + "_region", {}, {region});
  }

  void AddTensors(const std::string& kind, const std::vector<int>& tensors, Region region) {
    std::vector<int64_t> shapes, sizes, offsets;
    std::string quantizations;
    for (const int index : tensors) {
      const DeclaredTensor tensor = CompiledTensor(source_, compiled_, index);
      const auto offset = compiled_.arena_offsets.find(index);
      if (offset == compiled_.arena_offsets.end() || tensor.is_constant() || tensor.shape.size() > kRawRank) {
        throw InputError(
            "the raw format cannot hold the {} '{}', which is constant or above rank 6; write a .tflite instead", kind,
            tensor.name);
      }
      for (const int64_t size : WithRank(tensor.shape, kRawRank)) shapes.push_back(size);
      sizes.push_back(BitsOf(tensor.type) / 8);
      const bool is_returned = region == kOutputs && compiled_.returned_input_offsets.contains(index);
      offsets.push_back(is_returned ? compiled_.returned_input_offsets.at(index)
                                    : offset->second - (region == kScratch ? compiled_.scratch_offset : 0));
      quantizations += PickledQuantization(tensor.quantization);
    }
    const int64_t count = std::ssize(tensors);
    AddInts(kind + "_shape", {count, kRawRank}, shapes);
    AddInts(kind + "_elem_size", {count}, sizes);
    AddInts(kind + "_region", {count}, std::vector<int64_t>(count, region));
    AddInts(kind + "_offset", {count}, offsets);
    const std::string pickle = PickledArray(tensors.size(), "O", "(" + quantizations + "l") + ".";
    Add(kind + "_quantization", {"|O", {count}, Bytes(pickle.begin(), pickle.end())});
  }

  const Module::Function& source_;
  const CompiledModel& model_;
  const CompiledSubgraph& compiled_;
  const NpuRun& run_;
  std::vector<NpzEntry> entries_;
};

}  // namespace

Bytes WriteRawArtifact(const Module& source, const CompiledModel& model) { return RawWriter(source, model).Write(); }

}  // namespace carina
