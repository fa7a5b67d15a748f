#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "core/base/bytes.h"
#include "core/formats/onnx/model.h"

namespace carina::onnx {

// ONNX has no identifier. This is whether the file starts as a model does: with its version, and then another field.
bool IsOnnx(ByteView file);

// Throws an InputError that names the fault, unless every constant is whole and within the file, and every tensor is
// written once before it is read. Whether operands suit their operator is the translation's business.
Model Read(ByteView file, int64_t max_nodes = INT32_MAX);

// Gives the contents of a file of external data, which need only last until the next call. The name is untrusted.
using DataFileReader = std::function<ByteView(const std::string& name)>;

// The same model with its external data inside it, or nothing if it has none. Throws InputError.
std::optional<std::string> WithExternalDataInside(ByteView file, const DataFileReader& read);

}  // namespace carina::onnx
