#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <numeric>

#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/endian/conversion.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <ranges>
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

std::string from_utf16(std::string_view bytes, boost::endian::order order) {
  std::vector<uint16_t> units(bytes.size() / 2);
  bytes.copy(reinterpret_cast<char*>(units.data()), 2 * units.size());
  for (uint16_t& unit : units) unit = boost::endian::conditional_reverse(unit, order, boost::endian::order::native);
  return boost::locale::conv::utf_to_utf<char>(units.data(), units.data() + units.size());
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  if (parts.empty()) parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return boost::algorithm::join(items, separator);
}

std::string join_choices(std::vector<std::string> items) {
  if (items.size() < 2) return join(items);
  const std::string last = std::move(items.back());
  items.pop_back();
  return join(items) + " or " + last;
}

std::string replace_all(const std::string& text, std::string_view from, std::string_view to) {
  return boost::algorithm::replace_all_copy(text, from, to);
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_word_character);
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
  for (const std::string prefix : {"", "K", "M", "G", "T", "P", "E"}) {
    const bool matches =
        unit == prefix || unit == prefix + "B" || (shift > 0 && (unit == prefix + "I" || unit == prefix + "IB"));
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
  constexpr size_t most_listed = 40;
  if (known.size() <= most_listed) return kiln::format("; choose from {}", join(known));
  return kiln::format("; choose from {} and {} more", join(std::vector(known.begin(), known.begin() + most_listed)),
                      known.size() - most_listed);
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
  using boost::endian::order;
  std::string text;
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    text = from_utf16(bytes.substr(2), bytes[0] == '\xfe' ? order::big : order::little);
  } else if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
    text = from_utf16(bytes, bytes[0] == 0 ? order::big : order::little);
  } else {
    text = bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0);
  }
  if (!contains(text, "\r")) return text;
  return replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
}

bool is_among(std::string_view word, std::string_view words) {
  for (size_t at = words.find(word); at != std::string_view::npos && !word.empty(); at = words.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

}  // namespace kiln
