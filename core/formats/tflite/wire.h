#pragma once

// The parts of the wire format that are handled through the schema's own description of itself.

#include <flatbuffers/flatbuffers.h>

#include <string>
#include <string_view>

#include "core/formats/tflite/model.h"

namespace carina::tflite {

// Between Operator::type and the builtin code.
std::string OperatorTypeOf(int32_t code);
int32_t OperatorCodeOf(std::string_view type);

// The fields that the schema has. A table whose tag it has must have been verified.
Options ReadOptions(OptionsTag tag, const void* table);

// How many fields the schema gives the table. Nothing if it lacks the tag.
std::optional<size_t> FieldCountOf(OptionsTag tag);

struct WrittenOptions {
  OptionsTag tag;
  flatbuffers::Offset<void> table;
};
WrittenOptions WriteOptions(flatbuffers::FlatBufferBuilder& out, const Options& options);

}  // namespace carina::tflite
