#pragma once

// The groups of options that the compiling verbs share.

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "carina/v1/verdicts.pb.h"
#include "client/library/compiler.h"
#include "os/flags.h"

namespace carina::client {

// What to compile for.
class TargetFlags {
 public:
  void DeclareBoard(Flags& flags);
  // --board, --accelerator-config, --arena-cache-size and --sram-size.
  void DeclareChip(Flags& flags);
  // --input-type, --output-type, --outputs and the two layouts.
  void DeclareEdges(Flags& flags);
  // --config, --system-config and --memory-mode.
  void DeclareSystem(Flags& flags);
  // All but those of the chip.
  void DeclareRest(Flags& flags);
  void Declare(Flags& flags) {
    DeclareChip(flags);
    DeclareRest(flags);
  }

  // Configuration files named from now on are found from `folder`.
  void set_folder(std::filesystem::path folder) { folder_ = std::move(folder); }

  // A preset's name, a path, or nothing.
  const std::string& board() const { return board_; }

  // With the board's file, if it is one.
  std::vector<std::string> config_paths() const;

  // Reads the configuration files. An `output` that ends in .npz asks for the raw format, and one that ends in .c for
  // the standalone one.
  v1::CompileOptions Options(const std::string& output = "") const;

 private:
  v1::CompileOptions options_;
  std::filesystem::path folder_;
  std::string board_;
  std::vector<std::string> config_paths_;
};

// Where to compile.
class ServerFlags {
 public:
  void Declare(Flags& flags);

  bool is_remote() const { return !server_.empty(); }
  std::unique_ptr<Compiler> Connect() const;
  Request RequestFor(ByteView model, const std::string& path) const;

 private:
  std::string server_;
  bool allow_plaintext_tokens_ = false;
  int threads_ = 0;
  std::map<std::string, std::string> labels_;
};

int ExitStatusOf(Code code);

// Of verdicts of which some have not passed. A fault of our own comes first, then the server's, then a bad model, then
// a missed gate.
int WorstStatus(const google::protobuf::RepeatedPtrField<v1::Verdict>& verdicts);

// Throws UsageError if an output would replace an input or another output. Empty paths are skipped.
void CheckDistinct(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs);

// Where a verb prints its text: standard output, or standard error if one of its `outputs` goes there. Throws
// UsageError if the text is JSON, which could not be told from that output.
std::FILE* StreamForText(const std::vector<std::string>& outputs, bool is_json);

}  // namespace carina::client
