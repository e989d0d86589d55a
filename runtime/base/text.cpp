#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <numeric>

#include "base/format.hpp"

namespace kiln {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Edit distance, ignoring case.
size_t distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char from : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool same = std::tolower(static_cast<uint8_t>(from)) == std::tolower(static_cast<uint8_t>(b[j - 1]));
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row.back();
}

/// The length of the comment or literal that `code` starts with, or 0.
size_t opaque_length(std::string_view code) {
  if (code.starts_with("//")) return std::min(code.find('\n'), code.size());
  if (code.starts_with("/*")) return std::min(code.find("*/", 2), code.size() - 2) + 2;
  size_t end = 1;
  if (code[0] == '"' || code[0] == '\'') {
    while (end < code.size() && code[end] != code[0] && code[end] != '\n') end += code[end] == '\\' ? 2 : 1;
    return std::min(end + 1, code.size());
  }
  if (!is_digit(code[0])) return 0;
  while (end < code.size() && (is_word_character(code[end]) || code[end] == '.' || code[end] == '\'')) ++end;
  return end;
}

void append_utf8(std::string& text, uint32_t point) {
  constexpr std::array<uint32_t, 4> leads{0, 0xc0, 0xe0, 0xf0};
  const int extra = int{point >= 0x80} + int{point >= 0x800} + int{point >= 0x10000};
  text += static_cast<char>(leads.at(extra) | point >> (6 * extra));
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | (point >> (6 * i) & 0x3f));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) {
    const uint32_t first = static_cast<uint8_t>(bytes[at]);
    const uint32_t second = static_cast<uint8_t>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t point = unit(at);
    if (point >> 10 == 0x36 && at + 3 < bytes.size()) {
      at += 2;
      point = 0x10000 + ((point & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    append_utf8(text, point);
  }
  return text;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) {
    if (&item != items.data()) text += separator;
    text += item;
  }
  return text;
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  if (!contains(text, from)) return text;
  std::string result;
  size_t done = 0;
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
    result.append(text, done, at - done).append(to);
    done = at + from.size();
  }
  return result.append(text, done);
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::vector<std::string_view> split_arguments(std::string_view text) {
  std::vector<std::string_view> parts;
  if (trim(text).empty()) return parts;
  int brackets = 0;
  int angles = 0;
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    brackets += int{c == '(' || c == '[' || c == '{'} - int{c == ')' || c == ']' || c == '}'};
    if (brackets != 0) continue;
    // A '<' opens a list only directly after a name and if something closes it: `N < 4` and `N<<2` are operators.
    const bool opens = c == '<' && i > 0 && is_word_character(text[i - 1]) && contains(text.substr(i), ">") &&
                       text[i + 1] != '<' && text[i + 1] != '=';
    angles += int{opens} - int{c == '>' && angles > 0};
    if (c == ',' && angles == 0) {
      parts.push_back(trim(text.substr(start, i - start)));
      start = i + 1;
    }
  }
  parts.push_back(trim(text.substr(start)));
  return parts;
}

bool is_word_character(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_word_character);
}

std::vector<std::string_view> identifiers(std::string_view code) {
  std::vector<std::string_view> found;
  while (!code.empty()) {
    size_t length = opaque_length(code);
    if (length == 0) {
      while (length < code.size() && is_word_character(code[length])) ++length;
      if (length > 0) found.push_back(code.substr(0, length));
    }
    code.remove_prefix(std::max<size_t>(length, 1));
  }
  return found;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

std::optional<int64_t> parse_size(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<int64_t> count = parse_integer(text.substr(0, digits));
  std::string unit(trim(text.substr(digits)));
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::toupper(c); });
  int shift = 0;
  for (const std::string prefix : {"", "K", "M", "G", "T"}) {
    const bool matches = unit == prefix || unit == prefix + "B" || (shift > 0 && unit == prefix + "IB");
    if (matches && count && *count <= INT64_MAX >> shift) return *count << shift;
    shift += 10;
  }
  return std::nullopt;
}

std::string suggestion(std::string_view name, const std::vector<std::string>& known) {
  if (known.empty()) return "; there are none";
  const auto gap = [&](const std::string& other) { return distance(name.substr(0, 64), other.substr(0, 64)); };
  const std::string& nearest = *std::ranges::min_element(known, {}, gap);
  if (gap(nearest) <= (name.size() + 1) / 2 && gap(nearest) < name.size()) {
    return kiln::format("; did you mean '{}'?", nearest);
  }
  return kiln::format("; choose from {}", join(known));
}

std::string count_of(int64_t count, std::string_view one, std::string_view many) {
  if (count == 1) return kiln::format("1 {}", one);
  return many.empty() ? kiln::format("{} {}s", count, one) : kiln::format("{} {}", count, many);
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1024) return kiln::format("{} B", bytes);
  constexpr std::string_view prefixes = "KMGTPE";
  double value = static_cast<double>(bytes) / 1024;
  size_t prefix = 0;
  for (; value >= 999.5; value /= 1024) ++prefix;
  return kiln::format("{:.3g} {}iB", value, prefixes[prefix]);
}

std::string decode_text(std::string_view bytes) {
  std::string text;
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    text = from_utf16(bytes.substr(2), bytes[0] == '\xfe');
  } else if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
    text = from_utf16(bytes, bytes[0] == 0);
  } else {
    text = bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0);
  }
  return replace_all(replace_all(std::move(text), "\r\n", "\n"), "\r", "\n");
}

}  // namespace kiln
