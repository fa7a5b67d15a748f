#include "core/formats/tflite/wire.h"

#include <flatbuffers/reflection.h>
#include <schema_bfbs_generated.h>

#include "core/base/error.h"
#include "core/formats/tflite/newer_tables.h"

namespace carina::tflite {
namespace {

const reflection::Schema& Schema() { return *reflection::GetSchema(wire::ModelBinarySchema::data()); }

const reflection::Enum& EnumNamed(const std::string& name) {
  return *Schema().enums()->LookupByKey(("carina.tflite.wire." + name).c_str());
}

const reflection::Enum& OptionsUnion(bool second) { return EnumNamed(second ? "BuiltinOptions2" : "BuiltinOptions"); }

const reflection::Object& TableOf(const reflection::EnumVal& member) {
  return *Schema().objects()->Get(member.union_type()->index());
}

const reflection::EnumVal* MemberNamed(const reflection::Enum& choices, std::string_view name) {
  for (const reflection::EnumVal* member : *choices.values()) {
    if (member->name()->string_view() == name) return member;
  }
  return nullptr;
}

// Options hold nothing but scalars, strings and vectors of integers.
Options::Field ReadField(const flatbuffers::Table& table, const reflection::Field& field) {
  const reflection::BaseType type = field.type()->base_type();
  if (type == reflection::String) return flatbuffers::GetFieldS(table, field)->str();
  if (flatbuffers::IsFloat(type)) return flatbuffers::GetAnyFieldF(table, field);
  if (type != reflection::Vector) return flatbuffers::GetAnyFieldI(table, field);
  const flatbuffers::VectorOfAny* vector = flatbuffers::GetFieldAnyV(table, field);
  std::vector<int64_t> values(vector->size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = flatbuffers::GetAnyVectorElemI(vector, field.type()->element(), i);
  }
  return values;
}

// Calls `use` with a value of an integer type of that size.
template <typename Use>
auto WithIntegerOfSize(reflection::BaseType type, Use use) {
  switch (flatbuffers::GetTypeSize(type)) {
    case 1:
      return use(int8_t{});
    case 4:
      return use(int32_t{});
    default:
      return use(int64_t{});
  }
}

flatbuffers::Offset<void> WriteOutOfLine(flatbuffers::FlatBufferBuilder& out, const reflection::Field& field,
                                         const Options::Field& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return out.CreateString(*text).Union();
  const auto* values = std::get_if<std::vector<int64_t>>(&value);
  if (values == nullptr) return 0;
  return WithIntegerOfSize(field.type()->element(), [&]<typename T>(T) {
    return out.CreateVector(std::vector<T>(values->begin(), values->end())).Union();
  });
}

flatbuffers::Offset<void> WriteTable(flatbuffers::FlatBufferBuilder& out, const reflection::Object& table,
                                     const Options& options) {
  std::vector<std::pair<const reflection::Field*, flatbuffers::Offset<void>>> fields;
  for (const auto& [name, value] : options.fields) {
    const reflection::Field* field = table.fields()->LookupByKey(name.c_str());
    CARINA_CHECK(field != nullptr, "{} has no field {}", options.table, name);
    fields.emplace_back(field, WriteOutOfLine(out, *field, value));
  }
  const flatbuffers::uoffset_t start = out.StartTable();
  for (const auto& [field, offset] : fields) {
    const reflection::BaseType type = field->type()->base_type();
    const std::string_view name = field->name()->string_view();
    if (!offset.IsNull()) {
      out.AddOffset(field->offset(), offset);
    } else if (flatbuffers::IsFloat(type)) {
      out.AddElement(field->offset(), options.Float(name), static_cast<float>(field->default_real()));
    } else {
      WithIntegerOfSize(type, [&, at = field]<typename T>(T) {
        out.AddElement(at->offset(), static_cast<T>(options.Int(name)), static_cast<T>(at->default_integer()));
      });
    }
  }
  return out.EndTable(start);
}

}  // namespace

std::vector<std::string> OperatorTypes() {
  std::vector<std::string> types;
  for (const reflection::EnumVal* member : *EnumNamed("BuiltinOperator").values())
    types.push_back(member->name()->str());
  return types;
}

std::string OperatorTypeOf(int32_t code) {
  const reflection::EnumVal* known = EnumNamed("BuiltinOperator").values()->LookupByKey(int64_t{code});
  return known != nullptr ? known->name()->str() : fmt::format("{}{}", kNewerOperator, code);
}

int32_t OperatorCodeOf(std::string_view type) {
  if (type.starts_with(kNewerOperator)) return std::stoi(std::string(type.substr(kNewerOperator.size())));
  const reflection::EnumVal* known = MemberNamed(EnumNamed("BuiltinOperator"), type);
  CARINA_CHECK(known != nullptr, "TFLite has no operator {}", type);
  return static_cast<int32_t>(known->value());
}

Options ReadOptions(OptionsTag tag, const void* table) {
  if (tag.value == 0 || table == nullptr) return {};
  const reflection::EnumVal* member = OptionsUnion(tag.second_union).values()->LookupByKey(int64_t{tag.value});
  if (member == nullptr) return {};
  const auto& data = *static_cast<const flatbuffers::Table*>(table);
  Options options{member->name()->str(), {}};
  for (const reflection::Field* field : *TableOf(*member).fields()) {
    const bool has_value = flatbuffers::IsScalar(field->type()->base_type()) || data.CheckField(field->offset());
    if (has_value && !field->deprecated()) options.fields.emplace(field->name()->str(), ReadField(data, *field));
  }
  return options;
}

std::optional<size_t> FieldCountOf(OptionsTag tag) {
  const reflection::EnumVal* member = OptionsUnion(tag.second_union).values()->LookupByKey(int64_t{tag.value});
  return member == nullptr ? std::nullopt : std::optional<size_t>(TableOf(*member).fields()->size());
}

WrittenOptions WriteOptions(flatbuffers::FlatBufferBuilder& out, const Options& options) {
  if (options.newer) return {options.newer->tag, WriteNewerTable(out, *options.newer)};
  if (options.table.empty()) return {};
  for (const bool second : {false, true}) {
    if (const reflection::EnumVal* member = MemberNamed(OptionsUnion(second), options.table)) {
      return {{second, static_cast<uint8_t>(member->value())}, WriteTable(out, TableOf(*member), options)};
    }
  }
  throw InternalError("TFLite has no {}", options.table);
}

}  // namespace carina::tflite
