#include "client/cli/data_set.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <sstream>

#include "client/cli/tensor_arguments.h"
#include "client/display/terminal.h"
#include "core/check/verify/runtime.h"
#include "core/check/verify/tensor_files.h"
#include "core/config/ini.h"
#include "core/config/quantity.h"
#include "core/config/spelling.h"
#include "core/formats/npz/npy.h"
#include "os/files.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

namespace fs = std::filesystem;
using Reals = std::vector<double>;

// The files of one name, by their role: "in0", "out0" or "labels".
using DataFiles = std::map<std::string, std::string>;

bool IsRoleOf(std::string_view role, std::string_view prefix, size_t count) {
  if (!role.starts_with(prefix)) return false;
  size_t index = count;
  std::from_chars(role.data() + prefix.size(), role.data() + role.size(), index);
  return index < count && role == fmt::format("{}{}", prefix, index);
}

std::map<std::string, DataFiles> ListDataSet(const fs::path& folder, const Interface& edges) {
  std::error_code error;
  std::map<std::string, DataFiles> groups;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string path = entry.path().string(), stem = entry.path().stem().string();
    const std::string extension = LowerCase(entry.path().extension().string());
    const size_t dot = stem.rfind('.');
    const std::string role = LowerCase(dot == std::string::npos ? stem : stem.substr(dot + 1));
    const bool is_data = extension == ".npy" || extension == ".bin" || (extension == ".txt" && role == "labels");
    if (!is_data || stem.starts_with('.')) continue;
    if (role != "labels" && !IsRoleOf(role, "in", edges.inputs.size()) &&
        !IsRoleOf(role, "out", edges.outputs.size())) {
      throw InputError(
          "{} is none of the model's {} inputs and {} outputs; name files as in a.in0.npy, a.out0.npy or a.labels.txt",
          path, edges.inputs.size(), edges.outputs.size());
    }
    const auto [other, is_new] = groups[dot == std::string::npos ? "" : stem.substr(0, dot)].emplace(role, path);
    if (!is_new) throw InputError("{} and {} stand for the same tensor", other->second, path);
  }
  if (error) throw InputError("cannot read the folder {}: {}", folder.string(), error.message());
  if (groups.empty()) throw InputError("{} has no samples; name their files as in a.in0.npy", folder.string());
  return groups;
}

Reals RealsOf(ByteView bytes, const DeclaredTensor& declared) {
  const Tensor tensor = Tensor::Borrow(GraphTypeOf(declared), bytes);
  Reals reals(declared.elements());
  for (int64_t i = 0; i < std::ssize(reals); ++i) {
    reals[i] = declared.type == ElementType::kFloat32 ? Load<float>(&bytes[4 * i]) : static_cast<double>(tensor[i]);
    if (declared.is_quantized()) reals[i] = (reals[i] - static_cast<double>(declared.zero_point())) * declared.scale();
  }
  return reals;
}

Bytes QuantisedBytes(const Reals& reals, const DeclaredTensor& declared) {
  const TensorType type = GraphTypeOf(declared);
  std::vector<int64_t> values;
  for (const double real : reals) {
    const double steps = std::isnan(real) ? 0 : std::clamp(std::nearbyint(real / declared.scale()), -1e9, 1e9);
    values.push_back(
        std::clamp(static_cast<int64_t>(steps) + declared.zero_point(), MinOf(type.element), MaxOf(type.element)));
  }
  const Tensor tensor = Tensor::FromValues(type, values);
  return {tensor.bytes().begin(), tensor.bytes().end()};
}

// A file's frames, and the form that they have: that of the tensor, or float32 for a quantised one.
std::pair<std::vector<Bytes>, DeclaredTensor> ReadSamples(const std::string& path, DeclaredTensor tensor) {
  const MappedFile file(path);
  return InFile(path, [&] {
    const bool holds_floats =
        IsNpy(file.bytes()) ? ReadNpy(file.bytes()).dtype == "<f4" : std::ssize(file.bytes()) == 4 * tensor.elements();
    if (holds_floats && tensor.is_quantized() && BitsOf(tensor.type) < 32) {
      tensor.type = ElementType::kFloat32;
      tensor.quantization = {};
    }
    return std::pair(verify::ReadFrames(file.bytes(), tensor), tensor);
  });
}

std::vector<int64_t> ReadLabels(const std::string& path) {
  const MappedFile file(path);
  return InFile(path, [&] {
    if (IsNpy(file.bytes())) return verify::ReadIntegers(file.bytes());
    std::vector<int64_t> labels;
    std::istringstream words(WithoutInvisibles(std::string(TextOf(file.bytes()))));
    for (std::string word; words >> word;) labels.push_back(ParseCount(word));
    return labels;
  });
}

int64_t IndexOfLargest(const Reals& reals) { return std::ranges::max_element(reals) - reals.begin(); }

// The scale of an output, or of the integers from which it is converted.
double StepOf(const Module::Function& function, int output) {
  for (const Module::Operator& op : function.operators) {
    if (op.type == "DEQUANTIZE" && op.outputs == std::vector{output} && !op.inputs.empty() && op.inputs[0] >= 0)
      return function.tensors[op.inputs[0]].scale();
  }
  const DeclaredTensor& tensor = function.tensors[output];
  return tensor.is_quantized() || tensor.type == ElementType::kFloat32 ? tensor.scale() : 1;
}

class DataSetScorer {
 public:
  DataSetScorer(const Source& source, const verify::Artifact& artifact, verify::EdgeLayouts layouts)
      : function_(source.module().entry()),
        artifact_(verify::WithInitialState(source, artifact)),
        match_(source, artifact, layouts),
        runtime_(artifact_),
        outputs_(function_.outputs.size()) {}

  // The frames of one name follow each other, from fresh state.
  void Add(const std::string& name, const DataFiles& files) {
    const std::vector<std::vector<Bytes>> results = Simulate(files);
    score_.set_samples(score_.samples() + static_cast<int>(results.size()));
    for (size_t k = 0; k < outputs_.size(); ++k) {
      const auto file = files.find(fmt::format("out{}", k));
      if (file == files.end()) continue;
      const auto [expected, form] = ReadSamples(file->second, Output(k));
      RequireCount(file->second, expected.size(), results.size());
      for (size_t frame = 0; frame < results.size(); ++frame) {
        Compare(outputs_[k], RealsOf(expected[frame], form), RealsOf(results[frame][k], Output(k)),
                results.size() > 1 ? fmt::format("{}[{}]", name, frame) : name);
      }
    }
    if (files.contains("labels")) AddLabels(files.at("labels"), results);
  }

  v1::DataSetScore Finish() && {
    for (size_t k = 0; k < outputs_.size(); ++k) {
      v1::OutputScore& output = outputs_[k];
      if (output.samples() == 0) continue;
      output.set_name(ValidUtf8(Output(k).name));
      output.set_step(StepOf(function_, function_.outputs[k]));
      output.set_mean_difference(output.mean_difference() / output.samples());
      *score_.add_outputs() = output;
    }
    return std::move(score_);
  }

 private:
  const DeclaredTensor& Output(size_t k) const { return function_.tensors[function_.outputs[k]]; }

  static void RequireCount(const std::string& path, size_t count, size_t wanted) {
    if (count != wanted) throw InputError("{} holds {} samples, and its first input {}", path, count, wanted);
  }

  std::vector<std::vector<Bytes>> Simulate(const DataFiles& files) {
    std::vector<std::vector<Bytes>> frames(1);
    for (size_t k = 0; k < function_.inputs.size(); ++k) {
      const auto file = files.find(fmt::format("in{}", k));
      if (file == files.end())
        throw InputError("{} has no file for the input in{} beside it", files.begin()->second, k);
      const DeclaredTensor& input = function_.tensors[function_.inputs[k]];
      auto [samples, form] = ReadSamples(file->second, input);
      if (k == 0) frames.resize(samples.size());
      RequireCount(file->second, samples.size(), frames.size());
      for (size_t frame = 0; frame < samples.size(); ++frame) {
        frames[frame].push_back(form.type == input.type ? std::move(samples[frame])
                                                        : QuantisedBytes(RealsOf(samples[frame], form), input));
      }
    }
    runtime_.Reset();
    for (std::vector<Bytes>& frame : frames)
      frame = match_.SourceOutputs(runtime_.Invoke(match_.CompiledInputs(frame)));
    return frames;
  }

  // Until Finish(), the mean difference is the sum of each sample's.
  static void Compare(v1::OutputScore& score, const Reals& expected, const Reals& actual, const std::string& sample) {
    double largest = 0, sum = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
      // Both may have been rounded to float32.
      const bool is_equal = static_cast<float>(expected[i]) == static_cast<float>(actual[i]);
      const double distance = is_equal ? 0 : std::abs(expected[i] - actual[i]);
      largest = std::isnan(distance) ? INFINITY : std::max(largest, distance);
      sum += distance;
    }
    score.set_samples(score.samples() + 1);
    score.set_equal_samples(score.equal_samples() + (largest == 0 ? 1 : 0));
    score.set_same_largest_samples(score.same_largest_samples() +
                                   (IndexOfLargest(expected) == IndexOfLargest(actual) ? 1 : 0));
    score.set_mean_difference(score.mean_difference() +
                              sum / std::max<double>(1, static_cast<double>(expected.size())));
    if (largest <= score.largest_difference()) return;
    score.set_largest_difference(largest);
    score.set_worst_sample(ValidUtf8(sample));
  }

  // One integer is the class itself, as after an ARG_MAX, and one real number is the likelihood of class 1.
  int64_t ClassOf(const Bytes& output) const {
    const Reals scores = RealsOf(output, Output(0));
    if (scores.size() != 1) return IndexOfLargest(scores);
    if (Output(0).is_quantized() || Output(0).type == ElementType::kFloat32) return scores[0] >= 0.5 ? 1 : 0;
    return static_cast<int64_t>(scores[0]);
  }

  void AddLabels(const std::string& path, const std::vector<std::vector<Bytes>>& results) {
    if (outputs_.empty()) throw InputError("{}: the model has no output to compare labels with", path);
    const std::vector<int64_t> labels = ReadLabels(path);
    RequireCount(path, labels.size(), results.size());
    const int64_t classes = Output(0).elements();
    for (size_t frame = 0; frame < results.size(); ++frame) {
      if (labels[frame] < 0 || (classes > 1 && labels[frame] >= classes))
        throw InputError("{}: the label {} is not one of the model's classes, 0 to {}", path, labels[frame],
                         classes - 1);
      score_.set_labelled_samples(score_.labelled_samples() + 1);
      score_.set_correct_samples(score_.correct_samples() + (ClassOf(results[frame][0]) == labels[frame] ? 1 : 0));
    }
  }

  const Module::Function& function_;
  verify::Artifact artifact_;
  verify::EdgeMatch match_;
  verify::Runtime runtime_;
  std::vector<v1::OutputScore> outputs_;
  v1::DataSetScore score_;
};

}  // namespace

v1::DataSetScore ScoreDataSet(const fs::path& folder, const Source& source, const verify::Artifact& artifact,
                              verify::EdgeLayouts layouts) {
  DataSetScorer scorer(source, artifact, layouts);
  for (const auto& [name, files] : ListDataSet(folder, source.module().entry())) scorer.Add(name, files);
  v1::DataSetScore score = std::move(scorer).Finish();
  if (score.outputs().empty() && score.labelled_samples() == 0)
    throw InputError("{} has inputs alone; add outputs or labels, as in a.out0.npy or a.labels.txt", folder.string());
  return score;
}

std::string DataSetText(const v1::DataSetScore& score) {
  std::string text = fmt::format("Data set: {} sample{}\n", score.samples(), score.samples() == 1 ? "" : "s");
  for (const v1::OutputScore& output : score.outputs()) {
    const auto amount = [&](double real) {
      return output.step() > 0 ? fmt::format("{:.3g} ({:.3g} steps)", real, real / output.step())
                               : fmt::format("{:.3g}", real);
    };
    text += fmt::format("  '{}': {} of {} equal", Printable(output.name()), output.equal_samples(), output.samples());
    if (output.equal_samples() < output.samples()) {
      text += fmt::format(", {} with the same largest element; differs by {} on average, and by up to {} in '{}'",
                          output.same_largest_samples(), amount(output.mean_difference()),
                          amount(output.largest_difference()), Printable(output.worst_sample()));
    }
    text += '\n';
  }
  if (score.labelled_samples() > 0) {
    text += fmt::format("  Accuracy: {:.2f}% ({} of {})\n", 100.0 * score.correct_samples() / score.labelled_samples(),
                        score.correct_samples(), score.labelled_samples());
  }
  return text;
}

}  // namespace carina::client
