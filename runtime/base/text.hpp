#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& items, std::string_view separator = ", ");
/// "a, b or c".
std::string join_choices(std::vector<std::string> items);
std::string replace_all(const std::string& text, std::string_view from, std::string_view to);
bool contains(std::string_view text, std::string_view part);

constexpr bool is_word_character(char c) {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
bool is_identifier(std::string_view text);

std::optional<int64_t> parse_integer(std::string_view text);

/// "512", "4K", "10GiB": bytes, with binary units.
std::optional<int64_t> parse_size(std::string_view text);

/// The end of a message about an unknown name: the nearest of `known`, or else all of them.
std::string suggestion(std::string_view name, const std::vector<std::string>& known);

/// "1 launch", "2 launches".
std::string count_of(int64_t count, std::string_view one, std::string_view many = {});

/// "512 B", "1.50 KiB".
std::string format_bytes(int64_t bytes);

/// UTF-8 with plain newlines, from a file that may have a byte order mark, CRLF or UTF-16.
std::string decode_text(std::string_view bytes);

/// The `name` of each item.
template <class Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.emplace_back(item.name);
  return names;
}

/// The item with this `name`, or null.
template <class Items>
auto* find_named(Items& items, std::string_view name) {
  decltype(&*items.begin()) found = nullptr;
  for (auto& item : items) {
    if (found == nullptr && item.name == name) found = &item;
  }
  return found;
}

/// Whether `word` is among words that are separated by spaces.
bool is_among(std::string_view word, std::string_view words);

}  // namespace kiln
