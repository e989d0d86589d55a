#include "source/python_tokens.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln {
namespace {

int python_depth_step(const PythonToken& token) {
  if (token.kind != PythonToken::Kind::symbol) return 0;
  return int{contains("([{", token.text)} - int{contains(")]}", token.text)};
}

/// Reads a string from its first quote, and leaves `text` after it. A backslash at a line's end stays, since C++ joins
/// such lines as Python does, and the lines then keep their numbers.
std::string take_python_string(std::string_view& text, bool is_raw) {
  const std::string triple(3, text[0]);
  const std::string quote = text.starts_with(triple) ? triple : triple.substr(2);
  constexpr std::string_view escaped = "\\'\"nt";
  constexpr std::string_view meant = "\\'\"\n\t";
  std::string value;
  text.remove_prefix(quote.size());
  while (!text.empty() && !text.starts_with(quote) && (text[0] != '\n' || quote.size() == 3)) {
    const size_t length = text[0] == '\\' && text.size() > 1 ? 2 : 1;
    const size_t escape = length == 2 && !is_raw ? escaped.find(text[1]) : std::string_view::npos;
    value += escape != std::string_view::npos ? meant.substr(escape, 1) : text.substr(0, length);
    text.remove_prefix(length);
  }
  if (text.starts_with(quote)) text.remove_prefix(quote.size());
  return value;
}

PythonToken take_python_token(std::string_view& text, int line) {
  using enum PythonToken::Kind;
  const bool is_number = text[0] >= '0' && text[0] <= '9';
  size_t length = 0;
  while (length < text.size() &&
         (is_word_character(text[length]) ||
          (is_number && (text[length] == '.' ||
                         (contains("+-", text.substr(length, 1)) && contains("eE", text.substr(length - 1, 1))))))) {
    ++length;
  }
  const std::string_view word = text.substr(0, length);
  const bool is_prefix = length <= 2 && word.find_first_not_of("rRfFbBuU") == std::string_view::npos;
  if (is_prefix && length < text.size() && contains("'\"", text.substr(length, 1))) {
    text.remove_prefix(length);
    const auto has = [&](const char* letters) { return word.find_first_of(letters) != std::string_view::npos; };
    return {string, take_python_string(text, has("rR")), line, has("fF")};
  }
  if (length == 0) length = text.size() > 1 && text[1] == '=' && contains("+-*/=!<>", text.substr(0, 1)) ? 2 : 1;
  PythonToken token{word.empty() ? symbol : is_number ? number : name, std::string(text.substr(0, length)), line};
  text.remove_prefix(length);
  return token;
}

}  // namespace

std::vector<PythonStatement> tokenise_python(std::string_view text) {
  std::vector<PythonStatement> statements(1);
  int depth = 0;
  for (int line = 1; !text.empty();) {
    const std::string_view before = text;
    PythonStatement& statement = statements.back();
    if (text[0] == '#') {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
    } else if (contains(" \t\r\f\n\\", text.substr(0, 1))) {
      if (statement.tokens.empty()) statement.indent = text[0] == '\n' ? 0 : statement.indent + 1;
      if (text[0] == '\n' && depth <= 0 && !statement.tokens.empty()) statements.emplace_back();
      text.remove_prefix(text.starts_with("\\\n") ? 2 : 1);
    } else {
      depth += python_depth_step(statement.tokens.emplace_back(take_python_token(text, line)));
    }
    line += static_cast<int>(std::count(before.begin(), text.begin(), '\n'));
  }
  if (statements.back().tokens.empty()) statements.pop_back();
  return statements;
}

bool is_python_word(PythonTokens tokens, size_t at, std::string_view word) {
  return at < tokens.size() && tokens[at].kind != PythonToken::Kind::string && tokens[at].text == word;
}

PythonTokens inside_python_brackets(PythonTokens tokens, size_t open) {
  size_t end = open + 1;
  for (int depth = 1; end < tokens.size() && (depth += python_depth_step(tokens[end])) > 0;) ++end;
  return tokens.subspan(open + 1, end - open - 1);
}

std::vector<PythonTokens> split_python(PythonTokens tokens, std::string_view separator) {
  std::vector<PythonTokens> parts;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at <= tokens.size(); ++at) {
    if (at < tokens.size() && (depth != 0 || !is_python_word(tokens, at, separator))) {
      depth += python_depth_step(tokens[at]);
      continue;
    }
    if (at > start) parts.push_back(tokens.subspan(start, at - start));
    start = at + 1;
  }
  return parts;
}

}  // namespace kiln
