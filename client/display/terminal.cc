#include "client/display/terminal.h"

#include <fmt/format.h>

#include <cstdlib>

#include "core/base/error.h"
#include "os/system.h"

namespace carina::client {
namespace {

void PrintLabelled(Tint tint, std::string_view label, std::string_view message) {
  fmt::print(stderr, "{} {}\n", Tinted(stderr, tint, label), fmt::join(LinesOf(message), "\n"));
}

}  // namespace

std::string Tinted(std::FILE* stream, Tint tint, std::string_view text) {
  if (!os::IsTerminal(stream) || std::getenv("NO_COLOR") != nullptr) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(tint), text);
}

std::vector<std::string> LinesOf(std::string_view message) {
  std::vector<std::string> lines;
  for (size_t end = 0; (end = message.find("\n    ")) != std::string_view::npos; message.remove_prefix(end + 1))
    lines.push_back(Printable(message.substr(0, end)));
  lines.push_back(Printable(message));
  return lines;
}

void PrintError(std::string_view message) { PrintLabelled(Tint::kRed, "error:", message); }
void PrintWarning(std::string_view message) { PrintLabelled(Tint::kYellow, "warning:", message); }
void PrintNote(std::string_view message) { PrintLabelled(Tint::kFaint, "note:", message); }

void FinishStandardOutput() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw InputError("cannot write to standard output");
}

void PrintProgressBar(int done, int total) {
  if (!os::IsTerminal(stderr)) return;
  constexpr int kWidth = 40;
  fmt::print(stderr, "\r\x1b[K");
  if (done < total)
    fmt::print(stderr, "[{:<{}}] {} of {}", std::string(kWidth * done / total, '='), kWidth, done, total);
}

}  // namespace carina::client
