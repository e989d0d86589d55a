#include "source/includes.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln {
namespace {

/// Skips blanks, comments and line continuations.
std::string_view skip_space(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\f\v"), text.size()));
    if (text.starts_with("\\\n")) {
      text.remove_prefix(2);
    } else if (text.starts_with("/*")) {
      text.remove_prefix(std::min(text.find("*/", 2), text.size() - 2) + 2);
    } else {
      return text;
    }
  }
}

/// Up to the first newline that is not continued.
std::string_view logical_line(std::string_view text) {
  size_t end = text.find('\n');
  while (end != std::string_view::npos && end > 0 && text[end - 1] == '\\') end = text.find('\n', end + 1);
  return text.substr(0, end);
}

void find_header_names(std::string_view line, std::vector<Include>& found) {
  const auto in_path = [](char c) { return is_word_character(c) || c == '.' || c == '/' || c == '-'; };
  line = line.substr(0, line.find("//"));
  while (!line.empty()) {
    const std::string_view word(line.begin(), std::ranges::find_if_not(line, in_path));
    for (const std::string_view ending : {".h", ".cuh", ".hpp", ".hh", ".hxx", ".inc", ".inl", ".def", ".cu"}) {
      if (word.ends_with(ending)) found.push_back({Include::Kind::indirect, word});
    }
    line.remove_prefix(std::max<size_t>(word.size(), 1));
  }
}

/// `rest` is what follows the '#'.
void scan_directive(std::string_view rest, std::vector<Include>& found) {
  rest = skip_space(rest);
  const std::string_view directive(rest.begin(), std::ranges::find_if_not(rest, is_word_character));
  const std::string_view line = logical_line(skip_space(rest.substr(directive.size())));
  const bool includes = directive == "include" || directive == "include_next";
  if (includes && (line.starts_with('"') || line.starts_with('<'))) {
    const bool quoted = line[0] == '"';
    const size_t end = line.find(quoted ? '"' : '>', 1);
    if (end == std::string_view::npos) return;
    found.push_back({quoted ? Include::Kind::quoted : Include::Kind::angled, line.substr(1, end - 1)});
  } else if (includes || directive == "define" || (directive.ends_with("if") && contains(line, "__has_include"))) {
    find_header_names(line, found);
  }
}

}  // namespace

std::vector<Include> find_includes(std::string_view text) {
  std::vector<Include> found;
  while (!text.empty()) {
    const size_t line_length = logical_line(text).size();
    const std::string_view start = skip_space(text);
    if (start.starts_with('#')) scan_directive(start.substr(1), found);
    text.remove_prefix(std::min(std::max(line_length, text.size() - start.size()) + 1, text.size()));
  }
  return found;
}

}  // namespace kiln
