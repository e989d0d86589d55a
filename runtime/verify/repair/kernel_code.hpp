// The expressions in a kernel's source, and the variables that each can see. Types come from declarations alone, and
// what cannot be read is passed over.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace kiln {

/// Of a pointer or an array, it is that of the elements.
enum class ValueType : uint8_t { unknown, integer, real };

struct KernelVariable {
  std::string_view name;
  ValueType type = ValueType::unknown;
  int axes = 0;  ///< the subscripts that lead to a number
  bool is_constant = false;
  ValueType component_type = ValueType::unknown;  ///< of a vector such as float4, whose own type is unknown
  std::string_view components;                    ///< "xyzw"
};

struct KernelExpression {
  enum class Kind : uint8_t {
    literal,
    name,
    unary,
    binary,
    assignment,
    choice,
    cast,
    call,
    subscript,
    brackets,
    other
  };

  Kind kind = Kind::other;
  ValueType type = ValueType::unknown;
  std::string_view word;  ///< the operator or the name
  std::vector<KernelExpression> operands;
  int axes = 0;
  std::string_view text;

  [[nodiscard]] ValueType number() const { return axes == 0 ? type : ValueType::unknown; }
};

struct KernelCode {
  /// An expression that is part of no other.
  struct Clause {
    KernelExpression expression;
    ValueType wanted;        ///< what it is converted to
    std::string_view quote;  ///< with the name that it initialises
    std::vector<KernelVariable> visible;
    size_t statement;
    size_t function;
  };
  /// One that stands in a block, perhaps under an `if`, with the variables from outside that it assigns to.
  struct Loop {
    std::string_view text;
    std::vector<KernelVariable> results;
  };
  struct Function {
    std::string_view name;
    ValueType type;
    std::vector<KernelVariable> parameters;
    bool takes_references = false;
    std::string_view device_mark;  ///< its `__device__`; empty for a kernel
  };

  std::vector<Clause> clauses;
  std::vector<Loop> loops;
  std::vector<std::string_view> loop_conditions;
  std::vector<Function> functions;
  /// For each local variable of a type that holds less than an int or a float: the type's words, and the name.
  std::vector<std::pair<std::string_view, KernelVariable>> narrow_variables;
};

/// Reads the device functions, and the kernels whose names occur in `kernels`. The result points into `source`.
KernelCode read_kernel_code(std::string_view source, std::string_view kernels);

}  // namespace kiln
