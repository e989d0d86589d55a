#include "service/api/mcp_reader.hpp"

#include <utility>

#include "base/text.hpp"
#include "service/api/schema.hpp"

namespace kiln {
namespace {

constexpr size_t most_id_bytes = 1024;
constexpr size_t most_ids = 20'000;

}  // namespace

void McpReader::IdFinder::add(char c) {
  if (first_bracket == 0 && (c == '[' || c == '{')) first_bracket = c;
  const bool is_in_message = depth == (first_bracket == '[' ? 2 : 1);
  if (is_in_string) {
    is_in_string = is_escaped || c != '"';
    is_escaped = !is_escaped && c == '\\';
  } else {
    is_in_string = c == '"';
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    if (is_in_message && (c == ',' || c == '}' || c == ']')) return end_member();
  }
  if (is_in_message && member.size() < most_id_bytes) member += c;
}

void McpReader::IdFinder::end_member() {
  if (trim(member).starts_with("\"id\"") && ids.size() < most_ids) {
    const OrderedJson object = OrderedJson::parse("{" + member + "}", nullptr, false);
    if (object.contains("id") && is_request_id(object["id"])) ids.push_back(object["id"]);
  }
  member.clear();
}

void McpReader::add(std::string_view bytes) {
  for (const char c : bytes) {
    if (c == '\n') {
      end_line();
      continue;
    }
    finder_.add(c);
    if (text_.size() <= most_line_bytes_) text_ += c;
  }
}

void McpReader::end_line() {
  const std::string text = std::exchange(text_, {});
  finder_.end_member();
  McpLine line{.is_batch = finder_.first_bracket == '[', .ids = std::move(finder_.ids)};
  finder_ = {};
  if (text.size() > most_line_bytes_) {
    line.flaw = "a message may have at most " + format_bytes(static_cast<int64_t>(most_line_bytes_));
  } else if (trim(text).empty()) {
    return;
  } else if (const auto failure = attempt([&] { line.json = parse_json(text); })) {
    line.flaw = failure->what();
    line.has_bad_syntax = text.find('\0') != text.npos || !OrderedJson::accept(text);
  }
  take_(line);
}

}  // namespace kiln
