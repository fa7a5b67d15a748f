#include <algorithm>
#include <climits>

#include "carina/v1/inspection.pb.h"
#include "client/cli/tensor_arguments.h"
#include "client/cli/verb.h"
#include "client/display/terminal.h"
#include "core/check/sim/fault.h"
#include "core/check/verify/verifier.h"
#include "os/files.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

class VerifyVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Text("MODEL", "FILE", model_path_, "The source: a .tflite or .tosa file");
    flags.Text("ARTIFACT", "FILE", artifact_path_, "The compiled .tflite or .npz file, Carina's or Vela's");
    flags.List("-i,--input", "FILE", input_paths_,
               "Raw bytes or .npy for each input; further sets are further inferences");
    flags.Count("--inferences", inferences_, 1, 100'000,
                "Without --input: how many sets of random inputs (default: 2 to 32, by the model's size)");
    flags.Count("--seed", seed_, 0, INT_MAX, "Of the random inputs (default: 1)");
    const auto declare_layout = [&](const std::string& name, EdgeLayout& layout) {
      flags.Choice(
          name, {"nhwc", "nchw"}, [&layout](int index) { layout = static_cast<EdgeLayout>(index); },
          "As given to 'carina compile'; needed only where the shapes do not show it");
    };
    declare_layout("--input-layout", layouts_.input);
    declare_layout("--output-layout", layouts_.output);
    flags.Switch("--json", json_, "Print the verdict as JSON");
  }

  int Run() override {
    const MappedFile model(model_path_), file(artifact_path_);
    const Source source = InFile(model_path_, [&] { return Source(model.bytes()); });
    if (std::ranges::any_of(source.module().entry().operators, &Module::Operator::is_compiled)) {
      throw InputError("{} is already compiled; name the source model first, then the compiled file", model_path_);
    }
    v1::Verification verdict;
    try {
      Judge(source, file.bytes(), verdict);
    } catch (const sim::Fault& fault) {
      verdict.set_rule(std::string(NameOf(fault.rule())));
      verdict.set_message(ValidUtf8(fault.what()));
    }
    verdict.set_passed(verdict.message().empty());
    Print(verdict);
    return verdict.passed() ? 0 : kInputStatus;
  }

 private:
  void Judge(const Source& source, ByteView file, v1::Verification& verdict) const {
    std::optional<verify::Artifact> artifact;
    try {
      artifact = verify::LoadArtifact(file);
    } catch (const sim::Fault&) {
      throw;
    } catch (const InputError& error) {
      throw InputError("{}: {}", artifact_path_, error.what());
    }
    if (artifact->accelerator != nullptr) verdict.set_accelerator(std::string(artifact->accelerator->name));
    verify::CheckArtifact(*artifact);
    const std::vector<verify::Inference> inferences =
        input_paths_.empty() ? verify::RunSourceOnSeededInputs(
                                   source, seed_, inferences_ > 0 ? inferences_ : verify::UsualInferenceCount(source))
                             : verify::RunSource(source, ReadInputSets(input_paths_, source.module().entry()));
    verdict.set_inferences(static_cast<int>(inferences.size()));
    verdict.set_message(ValidUtf8(verify::FindMismatch(source, *artifact, inferences, layouts_).value_or("")));
  }

  void Print(const v1::Verification& verdict) const {
    if (json_) fmt::print("{}", ToJson(verdict, true));
    if (!verdict.rule().empty()) {
      PrintError(fmt::format("{} breaks the rule '{}': {}", artifact_path_, verdict.rule(), verdict.message()));
    } else if (!verdict.passed()) {
      PrintError(fmt::format("{} does not compute what {} does: {}", artifact_path_, model_path_, verdict.message()));
    } else if (!json_) {
      if (verdict.accelerator().empty()) PrintWarning("nothing in this file runs on an NPU");
      fmt::print("{}: it keeps the rules{}, and its outputs equal the model's in {} inference{}\n",
                 Tinted(stdout, Tint::kGreen, "Verified"),
                 verdict.accelerator().empty() ? "" : " of an " + verdict.accelerator(), verdict.inferences(),
                 verdict.inferences() == 1 ? "" : "s");
    }
  }

  std::string model_path_, artifact_path_;
  std::vector<std::string> input_paths_;
  int inferences_ = 0, seed_ = 1;
  verify::EdgeLayouts layouts_;
  bool json_ = false;
};

const VerbEntry& kVerifyVerb =
    RegisterVerb<VerifyVerb>("verify", "Check a compiled model against the hardware's rules and its source",
                             "  carina verify model.tflite model_npu.tflite\n"
                             "  carina verify model.tosa model.npz --input image.npy\n");

}  // namespace
}  // namespace carina::client
