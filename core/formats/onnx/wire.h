#pragma once

#include "carina_onnx.pb.h"
#include "core/base/bytes.h"

namespace carina::onnx {

// Throws InputError if the file is too large or damaged.
wire::ModelProto Parse(ByteView file);

}  // namespace carina::onnx
