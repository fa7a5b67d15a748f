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

// An operator has two unions of options, since the first has run out of tags.
struct OptionsTag {
  bool second_union = false;
  uint8_t value = 0;  // 0 for no options.
};

// `table` has been verified. Throws InputError for a tag that the schema lacks.
Options ReadOptions(OptionsTag tag, const void* table);

struct WrittenOptions {
  OptionsTag tag;
  flatbuffers::Offset<void> table;
};
WrittenOptions WriteOptions(flatbuffers::FlatBufferBuilder& out, const Options& options);

}  // namespace carina::tflite
