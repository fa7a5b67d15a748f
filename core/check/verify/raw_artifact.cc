// The .npz file that ExecuTorch loads, as a model of one NPU operator.

#include <algorithm>

#include "core/base/math.h"
#include "core/check/sim/fault.h"
#include "core/check/verify/artifact.h"
#include "core/formats/npz/npy.h"
#include "core/formats/npz/npz.h"
#include "core/formats/tflite/file.h"

namespace carina::verify {
namespace {

class RawReader {
 public:
  explicit RawReader(ByteView file) : arrays_(std::make_shared<std::map<std::string, Bytes>>(ReadNpz(file))) {}

  Artifact Read() && {
    npu_ = {ParsePayload(Array("cmd_data").data), Array("weight_data").data};
    npu_.region_bytes = {std::ssize(npu_.constants), Scalar("scratch_shape"), Scalar("scratch_fast_shape")};
    graph_.inputs = AddTensors("input", npu_.inputs);
    graph_.outputs = AddTensors("output", npu_.outputs);
    for (const int variable : AddTensors("variable", npu_.inputs)) graph_.tensors[variable].is_variable = true;

    tflite::Operator& op = graph_.operators.emplace_back(tflite::Operator{.type = "CUSTOM", .outputs = graph_.outputs});
    op.custom_code = tflite::kNpuOperator;
    for (const PlacedTensor& input : npu_.inputs) op.inputs.push_back(input.tensor);

    Artifact artifact{.format = ArtifactFormat::kRaw,
                      .raw_arrays = arrays_,
                      .accelerator = npu_.payload.accelerator,
                      .arena_bytes = npu_.region_bytes[isa::kScratchRegion]};
    artifact.model.subgraphs.push_back(std::move(graph_));
    plan_.npu_operators[0] = std::move(npu_);
    artifact.subgraphs.push_back(std::move(plan_));
    return artifact;
  }

 private:
  NumpyArray Array(const std::string& key) const {
    const auto found = arrays_->find(key);
    if (found == arrays_->end()) throw InputError("the .npz file has no '{}', so it is no compiled model", key);
    return ReadNpy(found->second);
  }

  // Sizes and offsets, which the runtime holds as int32.
  std::vector<int64_t> Integers(const std::string& key) const {
    const NumpyArray array = Array(key);
    if (array.data.empty()) return {};
    if (array.dtype != "<i8") throw InputError("'{}' in the .npz file is not int64", key);
    std::vector<int64_t> values(array.data.size() / 8);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = Load<int64_t>(&array.data[8 * i]);
      if (values[i] < 0 || values[i] > INT32_MAX) throw InputError("'{}' in the .npz file holds {}", key, values[i]);
    }
    return values;
  }

  int64_t Scalar(const std::string& key) const {
    const std::vector<int64_t> values = Integers(key);
    if (values.size() != 1) throw InputError("'{}' in the .npz file is not one number", key);
    return values[0];
  }

  std::vector<int> AddTensors(const std::string& kind, std::vector<PlacedTensor>& placed) {
    constexpr size_t kRank = 6;
    const auto shapes = Integers(kind + "_shape"), sizes = Integers(kind + "_elem_size");
    const auto regions = Integers(kind + "_region"), offsets = Integers(kind + "_offset");
    if (shapes.size() != kRank * sizes.size() || regions.size() != sizes.size() || offsets.size() != sizes.size()) {
      throw InputError("the {} arrays of the .npz file differ in length", kind);
    }
    std::vector<int> added;
    for (size_t k = 0; k < sizes.size(); ++k) {
      using enum tflite::ElementType;
      constexpr tflite::ElementType kTypes[] = {kInt8, kInt16, kInt32, kInt64};
      const std::span shape(&shapes[kRank * k], kRank);
      int64_t size = sizes[k];
      for (const int64_t extent : shape) size = std::min(size, tflite::kMaxTensorBytes + 1) * extent;
      if (!IsPow2(sizes[k]) || sizes[k] > 8 || size == 0 || size > tflite::kMaxTensorBytes) {
        throw InputError("{} {} of the .npz file has an impossible shape or element size", kind, k);
      }
      added.push_back(static_cast<int>(graph_.tensors.size()));
      graph_.tensors.push_back(
          {fmt::format("{}{}", kind, k), kTypes[BitLength(sizes[k]) - 1], {shape.begin(), shape.end()}});
      placed.push_back({added.back(), Place(kind, static_cast<int>(regions[k]), {offsets[k], offsets[k] + size})});
    }
    return added;
  }

  sim::Extent Place(const std::string& kind, int region, Range bytes) {
    const bool is_apart = npu_.payload.separate_io_regions && kind != "variable";
    const int expected = is_apart ? (kind == "input" ? isa::kInputRegion : isa::kOutputRegion) : isa::kScratchRegion;
    sim::Require(region == expected, sim::Rule::kPlan, "an {} lies in region {}, not {}", kind, region, expected);
    if (is_apart) npu_.region_bytes[region] = std::max(npu_.region_bytes[region], RoundUp(bytes.end, 16));
    sim::Require(bytes.end <= npu_.region_bytes[region], sim::Rule::kPlan, "an {} lies outside the scratch", kind);
    plan_.arena_offsets.push_back(is_apart ? std::nullopt : std::optional(bytes.begin));
    return {region, bytes};
  }

  std::shared_ptr<const std::map<std::string, Bytes>> arrays_;
  tflite::Subgraph graph_;
  PlannedSubgraph plan_;
  NpuOperator npu_;
};

}  // namespace

Artifact LoadRawArtifact(ByteView file) { return RawReader(file).Read(); }

}  // namespace carina::verify
