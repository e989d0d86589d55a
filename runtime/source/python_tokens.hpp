#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

struct PythonToken {
  enum class Kind { name, number, string, symbol };

  Kind kind;
  std::string text;  ///< of a string, its value; an f-string keeps its braces
  int line;
  bool is_formatted = false;
};

using PythonTokens = std::span<const PythonToken>;

/// A logical line, which brackets and backslashes may spread over several.
struct PythonStatement {
  size_t indent = 0;
  std::vector<PythonToken> tokens;
};

std::vector<PythonStatement> tokenise_python(std::string_view text);

/// Whether there is a token at this place, and it is this name or symbol.
bool is_python_word(PythonTokens tokens, size_t at, std::string_view word);

/// What is between the bracket at `open` and the one that closes it.
PythonTokens inside_python_brackets(PythonTokens tokens, size_t open);

/// Splits at each such symbol that is outside all brackets. Empty parts are left out.
std::vector<PythonTokens> split_python(PythonTokens tokens, std::string_view separator);

}  // namespace kiln
