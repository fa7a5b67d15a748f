// A table begins with the distance to its vtable, which lists where its fields lie. A vector or a string is a field
// that holds the distance to a later place in the file. Nothing tells such a field from a number, so the copy reaches
// as far as any field could point, and on to the next part of the model. All distances then stay as they are.

#include "core/formats/tflite/newer_tables.h"

#include <schema_generated.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/formats/tflite/wire.h"

namespace carina::tflite {
namespace {

constexpr size_t kWordBytes = 4;  // Of a distance, of a vector's length, and of a vtable's header.
constexpr size_t kLargestAlignment = 8;

std::vector<size_t> StartsOfKnownParts(ByteView file) {
  std::vector<size_t> starts = {file.size()};
  const auto add = [&](const void* part) {
    if (part != nullptr) starts.push_back(static_cast<const uint8_t*>(part) - file.data());
  };
  const auto for_each = [](const auto* tables, const auto& visit) {
    if (tables != nullptr) std::for_each(tables->begin(), tables->end(), visit);
  };
  const wire::Model& model = *wire::GetModel(file.data());
  for_each(model.operator_codes(), add);
  for_each(model.buffers(), add);
  for_each(model.buffers(), [&](const wire::Buffer* buffer) { add(buffer->data()); });
  for_each(model.subgraphs(), [&](const wire::SubGraph* subgraph) {
    add(subgraph);
    for_each(subgraph->tensors(), add);
    for_each(subgraph->operators(), add);
  });
  std::ranges::sort(starts);
  return starts;
}

}  // namespace

size_t NewerTableReader::NextKnownPart(size_t position) {
  if (known_parts_.empty()) known_parts_ = StartsOfKnownParts(file_);
  return *std::ranges::upper_bound(known_parts_, position);
}

std::optional<NewerTable> NewerTableReader::Read(OptionsTag tag, const void* table) {
  if (tag.value == 0 || table == nullptr) return std::nullopt;
  const auto* start = static_cast<const uint8_t*>(table);
  const uint8_t* listed = nullptr;
  if (flatbuffers::Verifier(file_.data(), file_.size()).VerifyTableStart(start))
    listed = static_cast<const flatbuffers::Table*>(table)->GetVTable();
  if (listed == nullptr || Load<uint16_t>(listed) < kWordBytes)
    throw InputError("the TFLite file is damaged: an operator's options are no table");
  const ByteView vtable(listed, Load<uint16_t>(listed));

  std::vector<size_t> places;  // Of the fields in the table, or 0 for one that is absent.
  for (size_t at = kWordBytes; at < vtable.size(); at += sizeof(uint16_t))
    places.push_back(Load<uint16_t>(&vtable[at]));
  while (!places.empty() && places.back() == 0) places.pop_back();
  if (const std::optional<size_t> known = FieldCountOf(tag); known && places.size() <= *known) return std::nullopt;

  const size_t begin = start - file_.data();
  size_t farthest = begin;
  for (const size_t place : places) {
    const size_t field = begin + place;
    if (field >= file_.size()) throw InputError("the TFLite file is damaged: an operator's options lie outside it");
    farthest = std::max(farthest, field);
    if (place == 0 || field % kWordBytes != 0 || field + kWordBytes > file_.size()) continue;
    const size_t target = field + Load<uint32_t>(&file_[field]);
    const bool may_be_vector = target % kWordBytes == 0 && target + kWordBytes <= file_.size() &&
                               target + Load<uint32_t>(&file_[target]) < NextKnownPart(target);
    if (may_be_vector) farthest = std::max(farthest, target);
  }
  const size_t first_field = begin + kWordBytes;
  const ByteView fields = file_.subspan(first_field, std::max(NextKnownPart(farthest), first_field) - first_field);
  return NewerTable{
      tag, {vtable.begin(), vtable.end()}, {fields.begin(), fields.end()}, first_field % kLargestAlignment};
}

// A file is written from its end, so the vtable, which comes last, lies just before the table.
flatbuffers::Offset<void> WriteNewerTable(flatbuffers::FlatBufferBuilder& out, const NewerTable& table) {
  out.TrackMinAlign(kLargestAlignment);
  out.Pad(flatbuffers::PaddingBytes(out.GetSize() + table.fields.size() + table.misalignment, kLargestAlignment));
  out.PushBytes(table.fields.data(), table.fields.size());
  const flatbuffers::uoffset_t start = out.PushElement(static_cast<flatbuffers::soffset_t>(table.vtable.size()));
  out.PushBytes(table.vtable.data(), table.vtable.size());
  return start;
}

}  // namespace carina::tflite
