#include "base/tokens.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln {
namespace {

size_t length_through(std::string_view text, std::string_view ending, size_t from) {
  const size_t at = text.find(ending, from);
  return at == std::string_view::npos ? text.size() : at + ending.size();
}

size_t comment_length(std::string_view text) {
  if (text[0] != '/') return 0;
  if (text.starts_with("/*")) return length_through(text, "*/", 2);
  if (!text.starts_with("//")) return 0;
  size_t end = text.find('\n');
  while (end != std::string_view::npos && text[end - 1] == '\\') end = text.find('\n', end + 1);
  return std::min(end, text.size());
}

size_t quoted_length(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
  return end < text.size() && text[end] == text[0] ? end + 1 : std::min(end, text.size());
}

size_t directive_length(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != '\n') {
    const std::string_view rest = text.substr(end);
    end += rest[0] == '"' ? quoted_length(rest) : rest[0] == '\\' ? 2 : std::max<size_t>(comment_length(rest), 1);
  }
  return std::min(end, text.size());
}

size_t token_length(std::string_view text) {
  if (text.starts_with("R\"")) {
    const size_t open = text.substr(0, 20).find('(');
    if (open != std::string_view::npos)
      return length_through(text, ")" + std::string(text.substr(2, open - 2)) + "\"", open);
  }
  if (text[0] == '"' || text[0] == '\'') return quoted_length(text);
  if (!is_word_character(text[0])) return text.starts_with("<<<") ? 3 : text.starts_with("::") ? 2 : 1;
  const bool is_number = text[0] >= '0' && text[0] <= '9';
  const auto continues = [&](char c) { return is_word_character(c) || (is_number && (c == '.' || c == '\'')); };
  return std::ranges::find_if_not(text, continues) - text.begin();
}

bool is_blank(char c) { return c == ' ' || c == '\\' || (c >= '\t' && c <= '\r'); }

int bracket_step(std::string_view token) {
  return int{token == "(" || token == "[" || token == "{"} - int{token == ")" || token == "]" || token == "}"};
}

/// A '<' opens a list only directly after a name, and if something closes it: `N < 4` and `N<<2` are operators.
bool opens_template(std::string_view text, size_t at) {
  const std::string_view rest = text.substr(at + 1);
  return at > 0 && is_word_character(text[at - 1]) && contains(rest, ">") && rest[0] != '<' && rest[0] != '=';
}

std::vector<std::string_view> scan(std::string_view text, bool whole_directives) {
  std::vector<std::string_view> tokens;
  for (bool starts_line = true; !text.empty();) {
    size_t length = comment_length(text);
    if (length == 0 && is_blank(text[0])) {
      starts_line = starts_line || text[0] == '\n';
      length = text.starts_with("\\\n") ? 2 : 1;
    } else if (length == 0) {
      length = whole_directives && starts_line && text[0] == '#' ? directive_length(text) : token_length(text);
      tokens.push_back(text.substr(0, length));
      starts_line = false;
    }
    text.remove_prefix(length);
  }
  return tokens;
}

}  // namespace

std::vector<std::string_view> tokenise(std::string_view text) { return scan(text, true); }

std::vector<std::string_view> tokenise_directive(std::string_view directive) {
  return scan(directive.substr(1), false);
}

std::vector<std::string_view> identifiers(std::string_view text) {
  std::vector<std::string_view> found;
  for (const std::string_view token : tokenise(text)) {
    if (is_identifier(token)) found.push_back(token);
    if (!token.starts_with('#')) continue;
    std::ranges::copy_if(tokenise_directive(token), std::back_inserter(found), is_identifier);
  }
  return found;
}

std::vector<std::string_view> split_arguments(std::string_view text) {
  std::vector<std::string_view> parts;
  if (trim(text).empty()) return parts;
  int brackets = 0;
  int angles = 0;
  size_t start = 0;
  for (const std::string_view token : scan(text, false)) {
    brackets += bracket_step(token);
    if (brackets != 0) continue;
    const size_t at = token.begin() - text.begin();
    if (token == "<" && opens_template(text, at)) ++angles;
    if (token == ">" && angles > 0) --angles;
    if (token == "," && angles == 0) {
      parts.push_back(trim(text.substr(start, at - start)));
      start = at + 1;
    }
  }
  parts.push_back(trim(text.substr(start)));
  return parts;
}

std::vector<std::string_view> template_arguments(std::string_view text) {
  const size_t open = text.find('<');
  if (open == std::string_view::npos || !text.ends_with('>')) return {};
  return split_arguments(text.substr(open + 1, text.size() - open - 2));
}

std::pair<std::string_view, std::string_view> split_overload(std::string_view text) {
  int depth = 0;
  for (size_t at = text.size(); text.ends_with(')') && at-- > 0;) {
    depth += bracket_step(text.substr(at, 1));
    if (depth == 0) return {text.substr(0, at), text.substr(at)};
  }
  return {text, {}};
}

size_t skip_brackets(Tokens tokens, size_t open) {
  const bool angled = tokens[open] == "<";
  int depth = 0;
  int angles = 0;
  for (size_t at = open; at < tokens.size(); ++at) {
    const std::string_view token = tokens[at];
    depth += bracket_step(token);
    if (angled && depth == 0) angles += int{token == "<"} - int{token == ">"};
    if (depth == 0 && angles == 0) return at + 1;
    if (depth < 0 || (depth == 0 && token == ";")) break;
  }
  return tokens.size() + 1;
}

int lines_before(std::string_view token, std::string_view text) {
  return static_cast<int>(std::count(text.begin(), token.begin(), '\n'));
}

bool has_token(Tokens tokens, std::string_view token) { return std::ranges::find(tokens, token) != tokens.end(); }

}  // namespace kiln
