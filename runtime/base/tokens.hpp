#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln {

using Tokens = std::span<const std::string_view>;

/// C++ source as views into it, without its comments. A literal is one token, and so is a whole preprocessor directive.
/// Of the operators, only `::` and `<<<` are longer than a character.
std::vector<std::string_view> tokenise(std::string_view text);

/// The tokens after the '#' of a directive.
std::vector<std::string_view> tokenise_directive(std::string_view directive);
/// The identifiers in C++ source, those in its directives included.
std::vector<std::string_view> identifiers(std::string_view text);
/// Splits at the commas that are outside all of (), [], {} and <>, and trims the parts.
std::vector<std::string_view> split_arguments(std::string_view text);
/// The A and B of "name<A, B>", as a demangler spells it; none if the text has no such list.
std::vector<std::string_view> template_arguments(std::string_view text);

/// "name<A>(int, float*)" as the name and its parameter list. The second is empty if the text has none.
std::pair<std::string_view, std::string_view> split_overload(std::string_view text);

/// The position after the bracket that closes the one at `open`, which may be '<'; beyond the end if none does.
size_t skip_brackets(Tokens tokens, size_t open);

/// The newlines in `text` before one of its tokens.
int lines_before(std::string_view token, std::string_view text);

bool has_token(Tokens tokens, std::string_view token);

}  // namespace kiln
