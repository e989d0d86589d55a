// The code of a map as a tree. It covers the C++ that references are written in: numbers, local arrays, loops, branches
// and functions. Pointers, structs and macros are refused.
#pragma once

#include <deque>

#include "spec/spec.hpp"

namespace kiln {

struct CodeNode {
  enum class Kind : uint8_t {
    number,      ///< a literal, a dim or a scalar
    variable,    ///< in `slot`
    item,        ///< of the local array in `slot`: its index
    element,     ///< of the tensor whose index is `slot`: its indices
    operation,   ///< `apply` to one or two operands: an operator, a cast, brackets or a function of the library
    call,        ///< of the code's own `function`: its arguments
    both,        ///< &&
    either,      ///< ||
    choice,      ///< ?: or `if`: the condition and one or two branches
    assignment,  ///< the target and the value, combined by `apply` if that is set
    array,       ///< declares that in `slot`: its length and its first items
    block,
    loop,  ///< the start, the condition, the step and the body
    return_value,
    break_loop,
    continue_loop,
  };
  /// C++'s types, as far as they change a result.
  enum class Type : uint8_t { real, integer, boolean };

  Kind kind = Kind::block;
  Type type = Type::real;
  std::string_view text;
  std::string_view word;  ///< the operator, the name or the keyword
  std::vector<CodeNode> children;
  double number = 0;
  size_t slot = 0;
  double (*apply)(double, double) = nullptr;
  const CodeNode* function = nullptr;  ///< a block of its parameters and then its body
  bool is_postfix = false;
};

/// A map's code and its plan's prelude. The nodes point into those texts, and into each other.
class MapCode {
 public:
  /// The indices are the first variables. Fails on code that it does not cover, or that is nested over 200 deep.
  MapCode(std::string prelude_text, std::string code_text, std::vector<std::string> index_names, const Scope& scope);
  MapCode(const MapCode&) = delete;
  MapCode& operator=(const MapCode&) = delete;
  ~MapCode() = default;

  const std::string prelude;
  const std::string code;
  const std::vector<std::string> indices;
  std::deque<CodeNode> functions;  ///< those of the prelude, then the code's lambdas
  CodeNode body;
  std::vector<CodeNode> variables;  ///< by slot
};

}  // namespace kiln
