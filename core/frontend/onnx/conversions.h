#pragma once

#include "core/frontend/onnx/call.h"

namespace carina::onnx {

// The grid of a QuantizeLinear or DequantizeLinear whose integers are computed and have that type. Its first input is
// not read.
Encoding GridOfConversion(const Call& call, Type integers);

// The type that a QuantizeLinear gives.
Type QuantisedTypeOf(const Call& call);

Value CastTo(Builder& b, const Value& value, Type type);

}  // namespace carina::onnx
