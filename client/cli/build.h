#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/cli/gates.h"
#include "client/cli/options.h"
#include "core/formats/firmware/standalone.h"

namespace carina::client {

// One model, its target and gates, and the files to make of it: what `compile` does once and `batch` many times.
class Build {
 public:
  // The model and the outputs.
  void DeclareFiles(Flags& flags);
  // The target and the gates.
  void DeclareSettings(Flags& flags);

  // Makes the paths of DeclareFiles() start from `folder`.
  void MoveInto(const std::filesystem::path& folder);

  const std::string& model_path() const { return model_path_; }
  std::vector<std::string> input_paths() const;
  // Those not asked for are empty.
  std::vector<std::string> output_paths() const { return {artifact_path_, report_path_, header_path()}; }
  bool has_purpose() const;
  TargetFlags& target() { return target_; }

  struct Outcome {
    v1::Report report;
    std::vector<std::string> misses;
  };

  // Compiles, and writes the files. If a gate is missed, the report is the only one.
  Outcome Run(Compiler& compiler, const ServerFlags& server, v1::Priority priority, const Observer& observer) const;

 private:
  bool writes_c() const;
  // C always has a header, which lies beside it unless --header says where.
  std::string header_path() const;
  HeaderFacts FactsOf(const Compilation& compilation) const;
  StandaloneFiles CFilesOf(const Compilation& compilation, const v1::CompileOptions& options) const;

  std::string model_path_, artifact_path_, report_path_, header_path_;
  std::vector<std::string> test_input_paths_;
  TargetFlags target_;
  Gates gates_;
};

}  // namespace carina::client
