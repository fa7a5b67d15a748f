#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace google::protobuf {
class Message;
}

namespace carina {

inline constexpr std::string_view kReplacementCharacter = "\uFFFD";

// Replaces each byte that is not UTF-8. Names in models can hold any bytes, and protobuf's strings cannot.
std::string ValidUtf8(std::string_view text);

// Valid UTF-8 with '?' for each character that a terminal would act on, that reorders its neighbours, or that XML
// forbids. Names come from files that anyone may have written.
std::string Printable(std::string_view text);

// Protobuf's JSON, with the proto field names and with default values. 64-bit integers are strings in it.
std::string ToJson(const google::protobuf::Message& message, bool indented = false);

// In a request an unknown field is a slip; in a file it may come from a later version.
enum class UnknownFields : uint8_t { kRefuse, kIgnore };

// Throws InputError.
void FromJson(std::string_view json, google::protobuf::Message& message,
              UnknownFields unknown = UnknownFields::kRefuse);

// As in "0.1.0".
std::string_view Version();

}  // namespace carina
