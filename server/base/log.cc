#include "server/base/log.h"

#include <fmt/core.h>
#include <google/protobuf/util/time_util.h>

#define BOOST_BIND_GLOBAL_PLACEHOLDERS  // Silences a notice from inside Boost 1.74.
#include <atomic>
#include <boost/property_tree/json_parser.hpp>
#include <cstdio>

#include "proto/convert/text.h"

namespace carina::server {
namespace {

std::atomic<Level> least_level = Level::kInfo;

}  // namespace

void SetLogLevel(Level level) { least_level = level; }

void Log(Level level, std::string_view event,
         std::initializer_list<std::pair<std::string_view, std::string_view>> fields) {
  if (level < least_level) return;
  using google::protobuf::util::TimeUtil;
  constexpr std::string_view kLevels[] = {"info", "warning", "error"};
  std::string line =
      fmt::format(R"({{"time":"{}","level":"{}","event":"{}")", TimeUtil::ToString(TimeUtil::GetCurrentTime()),
                  kLevels[static_cast<int>(level)], event);
  for (const auto& [key, value] : fields) {
    if (value.empty()) continue;
    line += fmt::format(R"(,"{}":"{}")", key, boost::property_tree::json_parser::create_escapes(Printable(value)));
  }
  line += "}\n";
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace carina::server
