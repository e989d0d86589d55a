// The outline of a C++ file, found from its brackets with no preprocessor and no types.
#pragma once

#include <optional>
#include <string>

#include "base/tokens.hpp"

namespace kiln {

struct Declaration {
  enum class Kind { function, type, other };

  Kind kind = Kind::other;
  Tokens tokens;
  std::vector<std::string_view> names;  ///< that it declares, as far as can be told
  std::string space;                    ///< "a::b::" inside those namespaces
  Tokens template_parameters;           ///< each of these three is without its brackets
  Tokens parameters;
  std::optional<Tokens> body;
};

/// The declarations in a file, through its namespaces, or in the body of a class. Directives between them are left out.
/// Nothing if the brackets do not match, as when the branches of an #if each open one.
std::optional<std::vector<Declaration>> find_declarations(Tokens tokens);

/// The items of a list of parameters.
std::vector<Tokens> split_at_commas(Tokens tokens);

}  // namespace kiln
