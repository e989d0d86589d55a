// The outline of C++ source, found from its brackets and keywords with no types. It is reliable only once macros are
// expanded.
#pragma once

#include <optional>
#include <string>

#include "base/tokens.hpp"

namespace kiln {

struct Declaration {
  enum class Kind {
    function,
    type,
    variable,
    alias,          ///< a typedef, a using-declaration, a concept, or a namespace's other name
    instantiation,  ///< an explicit one
    guide,          ///< for deducing a class's template arguments
    other,          ///< a static_assert, a using-directive, a friend class, or a macro that was not expanded
  };

  Kind kind = Kind::other;
  Tokens tokens;
  std::vector<std::string_view> names;  ///< that it declares, a plain enum's values too. Every operator is "operator".
  std::string space;                    ///< "a::b::" inside those namespaces
  Tokens template_parameters;           ///< each of these three is without its brackets
  Tokens parameters;
  std::optional<Tokens> body;
  std::vector<std::string_view> qualifiers;  ///< of its name: A and B in `void A<T>::B::f()`
  std::vector<std::string_view> specifiers;  ///< its keywords that are outside all brackets, and before any '='
  Tokens definition;                         ///< of a function: its body, with any initialisers before that
  bool is_specialisation = false;

  [[nodiscard]] bool has(std::string_view specifier) const { return has_token(specifiers, specifier); }
  [[nodiscard]] std::string_view name() const { return names.empty() ? "" : names[0]; }
};

/// The declarations in a file, through its namespaces, or in the body of a class. Directives between them are left out.
/// Nothing if the brackets do not match.
std::optional<std::vector<Declaration>> find_declarations(Tokens tokens);

/// The items of a list of parameters.
std::vector<Tokens> split_at_commas(Tokens tokens);

/// The position of the first bracket that has no partner.
std::optional<size_t> find_unmatched_bracket(Tokens tokens);

}  // namespace kiln
