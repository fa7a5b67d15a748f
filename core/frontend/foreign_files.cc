#include "core/frontend/foreign_files.h"

#include <algorithm>
#include <cctype>
#include <string_view>

namespace carina {

std::string ExplainForeignFile(ByteView file) {
  if (file.empty()) return "the file is empty (0 bytes)";
  std::string head(file.begin(), file.begin() + std::min<ptrdiff_t>(std::ssize(file), 2048));
  const auto has = [&head](std::string_view part) { return head.find(part) != std::string::npos; };

  if (head.starts_with("\x1f\x8b")) return "the file is compressed with gzip; unpack it first";
  if (head.starts_with("PK\x03\x04")) {
    if (has("cmd_data.npy")) return "the file is an .npz that is already compiled; compile the model that it came from";
    return "the file is a zip archive, such as a Keras or PyTorch model; unpack it, or export it to ONNX or TFLite";
  }
  if (head.starts_with("\x89HDF"))
    return "the file is HDF5, such as a Keras model; convert it to a quantised TFLite file";
  if (head.size() >= 8 && head.substr(4, 2) == "ET") {
    return "the file is an ExecuTorch program; compile the TOSA file that its Arm backend writes";
  }
  if (head.starts_with("\x08\x01\x12") && has("saved_model")) {
    return "the file is a TensorFlow SavedModel; convert it to a quantised TFLite file";
  }
  if (std::ranges::all_of(head, [](unsigned char c) { return c >= ' ' || std::isspace(c) != 0; })) {
    std::ranges::transform(head, head.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    if (head.starts_with("version ") && has("git-lfs")) {
      return "the file is a Git LFS pointer, not the model; run `git lfs pull`";
    }
    if (has("<html") || has("<!doctype html")) return "the file is a web page (HTML); download the raw model instead";
    if (has("0x") && has("{")) return "the file is C source text that holds an array; compile the binary model instead";
    return "the file is text, not a TFLite, TOSA or ONNX model";
  }
  if (has("TFL3") || has("TOSA")) return "the file is damaged: it has extra bytes before the model's identifier";
  return "the file is not a TFLite, TOSA or ONNX model, or it is damaged: it lacks their identifiers";
}

}  // namespace carina
