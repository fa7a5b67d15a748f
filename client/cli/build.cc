#include "client/cli/build.h"

#include "client/cli/tensor_arguments.h"
#include "client/library/model_file.h"
#include "core/check/verify/runtime.h"
#include "core/config/spelling.h"
#include "core/driver/standalone.h"
#include "os/files.h"
#include "proto/convert/report.h"
#include "proto/convert/text.h"

namespace carina::client {

void Build::DeclareFiles(Flags& flags) {
  flags.Text("MODEL", "FILE", model_path_, "A .tflite, .tosa or .onnx file");
  flags.Text("-o,--output", "FILE", artifact_path_,
             "The compiled model: .tflite; .npz for the raw format; .c for C that needs no interpreter, with a .h; - "
             "for standard output");
  flags.Text("--report", "FILE", report_path_, "Write the report as JSON");
  flags.Text("--header", "FILE", header_path_, "Write a C header for firmware; its name starts every identifier");
  flags.List("--test-input", "FILE", test_input_paths_,
             "Raw or .npy, one for each input: put it into the header, with the outputs to expect");
}

void Build::DeclareSettings(Flags& flags) {
  target_.Declare(flags);
  gates_.Declare(flags);
}

void Build::MoveInto(const std::filesystem::path& folder) {
  for (std::string* path : {&model_path_, &artifact_path_, &report_path_, &header_path_}) {
    if (!path->empty() && *path != kStandardOutput) *path = (folder / *path).string();
  }
  for (std::string& path : test_input_paths_) path = (folder / path).string();
}

std::vector<std::string> Build::input_paths() const {
  std::vector<std::string> paths = target_.config_paths();
  paths.push_back(model_path_);
  paths.insert(paths.end(), test_input_paths_.begin(), test_input_paths_.end());
  return paths;
}

bool Build::writes_c() const { return SameName(std::filesystem::path(artifact_path_).extension().string(), ".c"); }

std::string Build::header_path() const {
  if (!header_path_.empty() || !writes_c()) return header_path_;
  return std::filesystem::path(artifact_path_).replace_extension(".h").string();
}

bool Build::has_purpose() const {
  return !artifact_path_.empty() || !report_path_.empty() || !header_path_.empty() || gates_.any();
}

Build::Outcome Build::Run(Compiler& compiler, const ServerFlags& server, v1::Priority priority,
                          const Observer& observer) const {
  CheckDistinct(input_paths(), output_paths());
  if (!test_input_paths_.empty() && header_path().empty())
    throw UsageError("--test-input needs --header, or -o FILE.c");
  const v1::CompileOptions options = target_.Options(artifact_path_);
  const ModelFile model(model_path_);
  Request request = server.RequestFor(model.bytes(), model_path_);
  request.priority = priority;
  Compilation compilation = compiler.Compile(request, options, observer);

  if (options.has_arena_cache_size() && !options.budget_is_advisory()) RequireFigures(compilation.report, "a budget");
  std::vector<std::string> misses = gates_.Misses(compilation.report);
  const std::string json = report_path_.empty() ? "" : ToJson(compilation.report, true);
  std::vector<OutputFile> files;
  if (!json.empty()) files.push_back({report_path_, json});
  std::string header;
  if (misses.empty() && writes_c()) {
    StandaloneFiles text = CFilesOf(compilation, options);
    header = std::move(text.header);
    compilation.artifact = std::move(text.source);
  } else if (misses.empty() && !header_path_.empty()) {
    header = FirmwareHeader(ViewOf(compilation.artifact), FactsOf(compilation));
  }
  if (!header.empty()) files.push_back({header_path(), header});
  if (!artifact_path_.empty() && misses.empty()) files.push_back({artifact_path_, compilation.artifact});
  WriteFiles(files);
  return {std::move(compilation.report), std::move(misses)};
}

StandaloneFiles Build::CFilesOf(const Compilation& compilation, const v1::CompileOptions& options) const {
  return StandaloneC(StandaloneOf(verify::LoadArtifact(ViewOf(compilation.artifact))), FactsOf(compilation),
                     std::filesystem::path(header_path()).filename().string(), options.tensor_alignment());
}

HeaderFacts Build::FactsOf(const Compilation& compilation) const {
  const ByteView artifact = ViewOf(compilation.artifact);
  HeaderFacts facts = HeaderFactsOf(std::filesystem::path(header_path()).stem().string(), compilation.report);
  if (!test_input_paths_.empty()) {
    const verify::Artifact loaded = verify::LoadArtifact(artifact);
    const tflite::Subgraph& graph = loaded.model.subgraphs[0];
    if (test_input_paths_.size() != graph.inputs.size()) {
      throw UsageError("--test-input needs one file for each of the model's {} inputs", graph.inputs.size());
    }
    facts.test_inputs = ReadInputSets(test_input_paths_, graph)[0];
    facts.test_outputs = verify::Runtime(loaded).Invoke(facts.test_inputs);
  }
  return facts;
}

}  // namespace carina::client
