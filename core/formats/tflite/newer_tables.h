#pragma once

// Carries a table of options from one file to another without knowing its fields.

#include <flatbuffers/flatbuffers.h>

#include <optional>
#include <vector>

#include "core/formats/tflite/model.h"

namespace carina::tflite {

class NewerTableReader {
 public:
  // The file has been verified, but for the tables that the schema lacks.
  explicit NewerTableReader(ByteView file) : file_(file) {}

  // Nothing if the schema describes all that the table holds. Throws InputError if it is damaged.
  std::optional<NewerTable> Read(OptionsTag tag, const void* table);

 private:
  // Where the first part of the model after `position` begins, or the file ends.
  size_t NextKnownPart(size_t position);

  ByteView file_;
  std::vector<size_t> known_parts_;  // Sorted; filled when first needed.
};

flatbuffers::Offset<void> WriteNewerTable(flatbuffers::FlatBufferBuilder& out, const NewerTable& table);

}  // namespace carina::tflite
