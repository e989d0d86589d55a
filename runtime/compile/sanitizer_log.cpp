#include "compile/sanitizer_log.hpp"

#include "base/text.hpp"

namespace kiln {
namespace {

constexpr size_t most_detail_lines = 24;

/// Rewrites the "in k1.code:12" in a line, and gives that place.
std::optional<Location> translate_line(std::string& line, const Locator& locate) {
  const size_t in = line.rfind(" in ");
  const size_t colon = line.rfind(':');
  if (in == std::string::npos || colon == std::string::npos || colon < in + 4) return std::nullopt;
  const size_t end = std::min(line.find(' ', colon), line.size());
  const int64_t number = parse_integer(std::string_view(line).substr(colon + 1, end - colon - 1)).value_or(0);
  if (number < 1 || number > INT32_MAX) return std::nullopt;
  auto place = locate(line, {line.substr(in + 4, colon - in - 4), static_cast<int>(number)});
  if (place) line.replace(in + 4, end - in - 4, to_string(*place));
  return place;
}

}  // namespace

std::optional<Error> read_sanitizer_log(std::string_view log, const Locator& locate) {
  std::vector<std::string> lines;
  Location where;
  for (std::string_view text : split(log, '\n')) {
    if (!text.starts_with("=========")) continue;
    text = trim(text.substr(9));
    const bool is_noise = text.empty() || text == "COMPUTE-SANITIZER" || contains(text, "SUMMARY:") ||
                          text.starts_with("Host Frame") || text.starts_with("Saved host backtrace");
    if (is_noise || lines.size() == most_detail_lines) continue;
    const auto place = translate_line(lines.emplace_back(text), locate);
    if (where.file.empty()) where = place.value_or(Location{});
  }
  if (lines.empty()) return std::nullopt;
  return Error(Status::runtime_error, lines[0], where, join(lines, "\n") + "\n");
}

}  // namespace kiln
