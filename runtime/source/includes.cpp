#include "source/includes.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/tokens.hpp"

namespace kiln {
namespace {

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

void scan_directive(std::string_view directive, std::vector<Include>& found) {
  const std::vector<std::string_view> tokens = tokenise_directive(directive);
  if (tokens.size() < 2) return;
  const std::string_view name = tokens[0];
  const std::string_view line(tokens[1].begin(), directive.end());
  const bool includes = name == "include" || name == "include_next";
  if (includes && (line.starts_with('"') || line.starts_with('<'))) {
    const bool quoted = line[0] == '"';
    const size_t end = line.find(quoted ? '"' : '>', 1);
    if (end == std::string_view::npos) return;
    found.push_back({quoted ? Include::Kind::quoted : Include::Kind::angled, line.substr(1, end - 1)});
  } else if (includes || name == "define" || (name.ends_with("if") && has_token(tokens, "__has_include"))) {
    find_header_names(line, found);
  }
}

}  // namespace

std::vector<Include> find_includes(std::string_view text) {
  std::vector<Include> found;
  for (const std::string_view token : tokenise(text)) {
    if (token.starts_with('#')) scan_directive(token, found);
  }
  return found;
}

}  // namespace kiln
