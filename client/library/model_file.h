#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "os/files.h"

namespace carina::client {

// A model's file as the compiler takes it: whole. An ONNX model can keep its weights in other files of its folder, and
// those are put inside it here, so that neither the compiler nor a server ever opens a path that a model names.
class ModelFile {
 public:
  // Throws InputError if a file cannot be read, or lies outside the model's folder.
  explicit ModelFile(const std::filesystem::path& path);

  ByteView bytes() const { return whole_ ? ViewOf(*whole_) : file_.bytes(); }

 private:
  MappedFile file_;
  std::optional<std::string> whole_;
};

}  // namespace carina::client
