#include "client/cli/options.h"
#include "client/cli/tensor_arguments.h"
#include "client/cli/verb.h"
#include "client/display/terminal.h"
#include "core/check/sim/fault.h"
#include "core/check/verify/runtime.h"
#include "core/check/verify/tensor_files.h"
#include "os/files.h"

namespace carina::client {
namespace {

std::string PreviewOf(ByteView bytes, const tflite::Tensor& declared) {
  constexpr int64_t kShown = 16;
  const TensorType type = GraphTypeOf(declared);
  const Tensor tensor = Tensor::Borrow(type, bytes);
  std::string text =
      fmt::format("{} {}{}:", Printable(declared.name), NameOf(declared.type), ShapeText(declared.shape));
  for (int64_t i = 0; i < std::min(kShown, type.elements()); ++i) {
    if (type.element == DataType::kFloat32) {
      text += fmt::format(" {}", Load<float>(&bytes[4 * i]));
    } else {
      text += fmt::format(" {}", IsInteger(type.element) ? tensor[i] : bytes[i]);
    }
  }
  return text + (type.elements() > kShown ? " ..." : "");
}

class SimulateVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Text("ARTIFACT", "FILE", artifact_path_, "A compiled .tflite or .npz file, Carina's or Vela's");
    inputs_.Declare(flags);
    flags.List("-o,--output", "FILE", output_paths_,
               "Where each output goes, as raw bytes or .npy; else they are printed");
  }

  int Run() override {
    std::vector<std::string> sources = inputs_.paths;
    sources.push_back(artifact_path_);
    CheckDistinct(sources, output_paths_);
    const MappedFile file(artifact_path_);
    const verify::Artifact artifact = InFile(artifact_path_, [&] { return verify::LoadArtifact(file.bytes()); });
    const tflite::Subgraph& graph = artifact.model.subgraphs[0];
    const auto sets = ReadInputSets(inputs_.paths, graph, artifact.format == ArtifactFormat::kRaw, inputs_.frames);
    const size_t named = output_paths_.size(), each = graph.outputs.size();
    if (named > 0 && named != each && named != sets.size() * each) {
      throw UsageError("there will be {} outputs, and --output names {}{}", sets.size() * each, named,
                       sets.size() > 1 ? fmt::format("; {} would each take all the frames", each) : "");
    }
    try {
      verify::CheckArtifact(artifact);
    } catch (const sim::Fault& fault) {
      PrintWarning(fmt::format("a board may give other results, as the file breaks the rule '{}': {}",
                               NameOf(fault.rule()), fault.what()));
    }

    verify::Runtime runtime(artifact);
    std::vector<Bytes> outputs;
    for (const std::vector<Bytes>& inputs : sets) {
      for (Bytes& output : runtime.Invoke(inputs)) outputs.push_back(std::move(output));
    }
    Deliver(graph, std::move(outputs));
    return 0;
  }

 private:
  void Deliver(const tflite::Subgraph& graph, std::vector<Bytes> outputs) const {
    std::vector<OutputFile> files;
    // With fewer files than outputs, each file takes all the frames of one output.
    const size_t count = output_paths_.empty() ? outputs.size() : output_paths_.size();
    for (size_t k = count; k < outputs.size(); ++k) Append(outputs[k % count], outputs[k]);
    for (size_t k = 0; k < count; ++k) {
      tflite::Tensor tensor = graph.tensors[graph.outputs[k % graph.outputs.size()]];
      if (count < outputs.size())
        tensor.shape.insert(tensor.shape.begin(), static_cast<int64_t>(outputs.size() / count));
      if (output_paths_.empty()) {
        fmt::print("{}\n", PreviewOf(outputs[k], tensor));
        continue;
      }
      if (output_paths_[k].ends_with(".npy")) outputs[k] = verify::ToNpy(outputs[k], tensor);
      files.push_back({output_paths_[k], TextOf(outputs[k])});
    }
    WriteFiles(files);
  }

  std::string artifact_path_;
  InputFlags inputs_;
  std::vector<std::string> output_paths_;
};

const VerbEntry& kSimulateVerb =
    RegisterVerb<SimulateVerb>("run", "Simulate a compiled model",
                               "  carina run model_npu.tflite --input image.npy\n"
                               "  carina run model.npz --input a.bin b.bin --output sum.npy\n"
                               "  carina run stream_npu.tflite --input audio.bin --frames 50 --output scores.npy\n");

}  // namespace
}  // namespace carina::client
