#pragma once

#include <boost/property_tree/detail/xml_parser_utils.hpp>
#include <string>
#include <string_view>

#include "proto/convert/text.h"

namespace carina::client {

// Any text as the content of an XML element or attribute. XML cannot hold control characters, so each becomes '?'.
inline std::string XmlText(std::string_view text) {
  return boost::property_tree::xml_parser::encode_char_entities(Printable(text));
}

}  // namespace carina::client
