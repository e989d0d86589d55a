#include "report/layout.hpp"

#include <algorithm>
#include <boost/locale/utf.hpp>

#include "base/text.hpp"
#include "select/tuning.hpp"

namespace kiln {

/// More of one kind of row would not fit a screen.
constexpr size_t most_rows = 8;

std::string printable(std::string text) {
  for (auto at = text.begin(); at != text.end();) {
    auto next = at;
    const char32_t code = boost::locale::utf::utf_traits<char>::decode(next, text.end());
    // U+0080 to U+009F hold a second way to start an escape sequence.
    const bool is_control = (code < ' ' && code != '\n' && code != '\t') || (code >= 0x7f && code <= 0x9f);
    if (is_control || !boost::locale::utf::is_valid_codepoint(code)) {
      *at++ = '?';
    } else {
      at = next;
    }
  }
  return text;
}

void add_rows(std::string& text, std::string_view label, const std::vector<std::string>& rows) {
  for (size_t i = 0; i < std::min(rows.size(), most_rows); ++i) {
    text += kiln::format("  {:<9} {}\n", i == 0 ? label : "", rows[i]);
  }
  if (rows.size() > most_rows)
    text += kiln::format("  {:<9} and {} more (--json lists all)\n", "", rows.size() - most_rows);
}

std::string format_time(double microseconds) {
  if (microseconds < 1e4) return kiln::format("{:.1f} us", microseconds);
  return microseconds < 1e7 ? kiln::format("{:.2f} ms", microseconds / 1e3)
                            : kiln::format("{:.2f} s", microseconds / 1e6);
}

std::string error_line(const Error& error) {
  const std::string place = error.where.file.empty() ? "" : to_string(error.where) + ": ";
  return kiln::format("{}: {}{}", name_of(error.status), place, error.what());
}

std::string params_text(const RunResult& result) {
  std::vector<std::string> params;
  for (const auto& [name, value] : result.params) params.push_back(kiln::format("{}={}", name, to_setting(value)));
  return join(params, " ");
}

std::string format_table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += "  " + (alignment[i] == '>' ? padding + row[i] : row[i] + padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace kiln
