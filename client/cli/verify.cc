#include <algorithm>
#include <climits>
#include <set>

#include "carina/v1/inspection.pb.h"
#include "client/cli/compiled_file.h"
#include "client/cli/data_set.h"
#include "client/cli/options.h"
#include "client/cli/tensor_arguments.h"
#include "client/cli/verb.h"
#include "client/display/terminal.h"
#include "client/library/model_file.h"
#include "core/check/sim/fault.h"
#include "core/check/verify/verifier.h"
#include "os/files.h"
#include "proto/convert/targets.h"
#include "proto/convert/task.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

class VerifyVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Text("MODEL", "FILE", model_path_, "The source: a .tflite, .tosa or .onnx file");
    flags.Text("ARTIFACT", "FILE", artifact_path_, "The compiled .tflite or .npz file, Carina's or Vela's");
    inputs_.Declare(flags);
    flags.Count("--inferences", inferences_, 1, 100'000,
                "Without --input: how many sets of random inputs (default: 2 to 32, by the model's size)");
    flags.Count("--seed", seed_, 0, INT_MAX, "Of the random inputs (default: 1)");
    flags.Text("--data-set", "FOLDER", data_set_, "Also compare with the outputs or labels of the samples there");
    target_.DeclareBoard(flags);
    target_.DeclareEdges(flags);
    flags.Switch("--json", json_, "Print the verdict as JSON");
  }

  int Run() override {
    const ModelFile model(model_path_);
    const MappedFile file(artifact_path_);
    v1::Verification verdict;
    try {
      Judge(model.bytes(), file.bytes(), verdict);
    } catch (const sim::Fault& fault) {
      verdict.set_rule(std::string(NameOf(fault.rule())));
      verdict.set_message(ValidUtf8(fault.what()));
    }
    verdict.set_passed(verdict.message().empty() && verdict.obstacles().empty());
    Print(verdict);
    return verdict.passed() ? 0 : kInputStatus;
  }

 private:
  void Judge(ByteView model, ByteView file, v1::Verification& verdict) const {
    std::optional<verify::Artifact> artifact;
    try {
      artifact = verify::LoadArtifact(file);
    } catch (const sim::Fault&) {
      throw;
    } catch (const InputError& error) {
      throw InputError("{}: {}", artifact_path_, error.what());
    }
    const v1::CompileOptions options = target_.Options();
    const Source source =
        InFile(model_path_, [&] { return verify::OpenAsCompiled(model, *artifact, EdgesOf(options)); });
    const verify::EdgeLayouts layouts{LayoutOf(options.input_layout()), LayoutOf(options.output_layout())};
    if (artifact->accelerator != nullptr) verdict.set_accelerator(std::string(artifact->accelerator->name));
    verify::CheckArtifact(*artifact);
    if (!options.board().empty()) {
      for (const std::string& obstacle : ObstaclesOfFile(*artifact, std::ssize(file), TargetOf(options)))
        verdict.add_obstacles(obstacle);
    }
    const std::vector<verify::Inference> inferences =
        inputs_.paths.empty()
            ? verify::RunSourceOnSeededInputs(source, seed_,
                                              inferences_ > 0 ? inferences_ : verify::UsualInferenceCount(source))
            : verify::RunSource(source, ReadInputSets(inputs_.paths, source.module().entry(), false, inputs_.frames));
    verdict.set_inferences(static_cast<int>(inferences.size()));
    verdict.set_message(ValidUtf8(verify::FindMismatch(source, *artifact, inferences, layouts).value_or("")));
    std::set<std::pair<int, int>> skipped;
    for (const verify::Inference& inference : inferences) {
      for (const verify::SkippedCall& call : inference.skipped) skipped.emplace(call.subgraph, call.op);
    }
    for (const auto& [subgraph, op] : skipped)
      verdict.add_skipped_operators(ValidUtf8(verify::OperatorText(source, subgraph, op)));
    if (!data_set_.empty()) *verdict.mutable_data_set() = ScoreDataSet(data_set_, source, *artifact, layouts);
  }

  void Print(const v1::Verification& verdict) const {
    if (json_) fmt::print("{}", ToJson(verdict, true));
    if (!verdict.rule().empty()) {
      PrintError(fmt::format("{} breaks the rule '{}': {}", artifact_path_, verdict.rule(), verdict.message()));
    } else if (!verdict.message().empty()) {
      PrintError(fmt::format("{} does not compute what {} does: {}", artifact_path_, model_path_, verdict.message()));
    } else if (verdict.passed() && !json_) {
      if (verdict.accelerator().empty()) PrintWarning("nothing in this file runs on an NPU");
      fmt::print("{}: it keeps the rules{}, and its outputs equal the model's in {} inference{}\n",
                 Tinted(stdout, Tint::kGreen, "Verified"),
                 verdict.accelerator().empty() ? "" : " of an " + verdict.accelerator(), verdict.inferences(),
                 verdict.inferences() == 1 ? "" : "s");
      if (!target_.board().empty()) fmt::print("It will run on {}.\n", Printable(target_.board()));
    }
    for (const std::string& obstacle : verdict.obstacles())
      PrintError(fmt::format("it will not run on {}: {}", target_.board(), obstacle));
    if (json_) return;
    if (const int count = verdict.skipped_operators_size(); count > 0) {
      PrintNote(
          fmt::format("there is no kernel here for {}{}, so its inputs were compared, and made-up results took the "
                      "place of its own",
                      verdict.skipped_operators(0), count > 1 ? fmt::format(" or for {} more", count - 1) : ""));
    }
    if (verdict.has_data_set()) fmt::print("{}", DataSetText(verdict.data_set()));
  }

  std::string model_path_, artifact_path_, data_set_;
  InputFlags inputs_;
  TargetFlags target_;
  int inferences_ = 0, seed_ = 1;
  bool json_ = false;
};

const VerbEntry& kVerifyVerb =
    RegisterVerb<VerifyVerb>("verify", "Check a compiled model against the hardware's rules and its source",
                             "  carina verify model.tflite model_npu.tflite\n"
                             "  carina verify model.tosa model.npz --input image.npy\n"
                             "  carina verify model.onnx model_npu.tflite --data-set samples\n");

}  // namespace
}  // namespace carina::client
