// What C++'s operators and maths functions compute, with every value held in a double.
#pragma once

#include <optional>
#include <string_view>

#include "verify/diagnosis/map_code.hpp"

namespace kiln {

struct CodeOperation {
  enum class Gives : uint8_t { real, integer, boolean, like_operands };

  std::string_view word;
  size_t operands;
  Gives gives;
  double (*apply)(double, double);
  int precedence = 0;  ///< of a binary operator; the higher binds tighter
};

/// Tokens with each operator and each number whole, and without namespaces and pragmas.
std::vector<std::string_view> code_tokens(std::string_view text);

/// With single spaces, and with each name and number as `_` if it is `blank`.
std::string one_line(std::string_view code, bool blank = false);

/// Null if there is none. A function may have the names of its float and intrinsic forms too, such as `__expf`.
const CodeOperation* find_operation(std::string_view word, size_t operands);

/// A literal, or a name such as `INFINITY`.
std::optional<CodeNode> read_number(std::string_view token);

/// What a conversion to the type makes of a value.
double convert_to(CodeNode::Type type, double value);

}  // namespace kiln
