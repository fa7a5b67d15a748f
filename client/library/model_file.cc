#include "client/library/model_file.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/formats/onnx/file.h"

namespace carina::client {
namespace {

namespace fs = std::filesystem;

// Symbolic links are followed, so one cannot lead out of the folder either.
fs::path DataFileIn(const fs::path& folder, const std::string& name) {
  const fs::path relative = name;
  const auto refuse = [&] { return InputError("its data is in '{}', which is outside the model's folder", name); };
  if (relative.has_root_path() || name.find('\0') != std::string::npos ||
      std::ranges::count(relative, fs::path("..")) > 0)
    throw refuse();
  std::error_code error;
  fs::path file = fs::canonical(folder / relative, error);
  if (error) throw InputError("its data is in '{}', which must be beside the model: {}", name, error.message());
  const fs::path root = fs::canonical(folder, error);
  if (error || std::ranges::mismatch(root, file).in1 != root.end()) throw refuse();
  if (!fs::is_regular_file(file, error)) throw InputError("its data is in '{}', which is not a file", name);
  return file;
}

}  // namespace

ModelFile::ModelFile(const fs::path& path) : file_(path) {
  if (!onnx::IsOnnx(file_.bytes())) return;
  const fs::path folder = path.has_parent_path() ? path.parent_path() : fs::path(".");
  std::optional<MappedFile> data;
  std::string data_name;
  try {
    whole_ = onnx::WithExternalDataInside(file_.bytes(), [&](const std::string& name) {
      if (!data || name != data_name) data.emplace(DataFileIn(folder, name));
      data_name = name;
      return data->bytes();
    });
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

}  // namespace carina::client
