#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

namespace carina::server {

enum class Level : uint8_t { kInfo, kWarning, kError };

// Lines below this level are dropped.
void SetLogLevel(Level level);

// Writes one line of JSON to standard error: the time, the level, the event and the fields. Thread-safe.
void Log(Level level, std::string_view event,
         std::initializer_list<std::pair<std::string_view, std::string_view>> fields = {});

}  // namespace carina::server
