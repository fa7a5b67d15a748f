#include "proto/convert/text.h"

#include <google/protobuf/util/json_util.h>

#include <boost/locale/utf.hpp>

#include "core/base/error.h"

namespace carina {

std::string ValidUtf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  std::string valid;
  const char *copied = text.data(), *const end = copied + text.size();
  for (const char *at = copied, *next = at; at != end; at = next) {
    if (utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, end))) continue;
    // Only the first byte of a bad sequence is lost: the next may be a line's end or a quote.
    valid.append(copied, at).append(kReplacementCharacter);
    copied = next = at + 1;
  }
  valid.append(copied, end);
  return valid;
}

std::string Printable(std::string_view text) {
  namespace utf = boost::locale::utf;
  const std::string valid = ValidUtf8(text);
  std::string printable;
  for (auto at = valid.begin(), next = at; at != valid.end(); at = next) {
    const utf::code_point letter = utf::utf_traits<char>::decode_valid(next);
    const bool is_control = letter < ' ' || (letter >= 0x7F && letter <= 0x9F);
    const bool reorders = (letter >= 0x2028 && letter <= 0x202E) || (letter >= 0x2066 && letter <= 0x2069);
    if (is_control || reorders || letter == 0xFFFE || letter == 0xFFFF) {
      printable += '?';
    } else {
      printable.append(at, next);
    }
  }
  return printable;
}

std::string ToJson(const google::protobuf::Message& message, bool indented) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = indented;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(message, &json, options);
  CARINA_CHECK(status.ok(), "cannot print JSON: {}", status.ToString());
  return json;
}

void FromJson(std::string_view json, google::protobuf::Message& message, UnknownFields unknown) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = unknown == UnknownFields::kIgnore;
  const auto status = google::protobuf::util::JsonStringToMessage({json.data(), json.size()}, &message, options);
  if (!status.ok()) throw InputError("not the JSON of a {}: {}", message.GetTypeName(), status.message().ToString());
}

std::string_view Version() { return CARINA_VERSION; }

}  // namespace carina
