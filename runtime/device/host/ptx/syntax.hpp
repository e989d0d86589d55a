// PTX as text. All names are views into that text, which must outlive them.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace kiln::ptx {

struct Operand {
  enum class Kind {
    number,
    reg,        ///< `index` is among the function's registers
    label,      ///< `index` is among its labels
    frame,      ///< a local variable, or a call's parameter: `value` is its offset, and `bytes` its size
    parameter,  ///< of the kernel, likewise
    symbol,     ///< a variable of the module, a function, or a special register
    sink,       ///< `_`
    list,       ///< `{a, b}`, `(a, b)` or `a|b`
    slot,       ///< made by the decoder: `index` is in the register file
  };

  Kind kind = Kind::number;
  std::string_view name;
  uint32_t index = 0;
  uint64_t value = 0;  ///< a number's bits, or what is added to an address
  uint32_t bytes = 0;  ///< of a register or a floating-point number
  bool is_negated = false;
  bool is_address = false;     ///< in brackets
  std::vector<Operand> items;  ///< of a list, or the coordinates in `[map, {x, y}]`
};

inline Operand number(uint64_t value) { return {.value = value}; }

/// A line of source, and the one that it was inlined at.
struct Site {
  uint64_t file = 0;
  int line = 0;
  uint32_t caller = 0;  ///< site 0 stands for none
};

/// An instruction or, with no opcode, the place of the label that is its operand.
struct Statement {
  /// What a load or a store is for, as the race detector takes it.
  enum class Purpose {
    data,
    flag,        ///< it is for signalling between threads, though it is not written as an atomic
    maybe_used,  ///< a load that counts only at the statements made from it, which are...
    use,         ///< ...where its value is used. They load nothing.
  };

  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  uint32_t site = 0;
  bool is_inline = false;  ///< written by hand, in `asm`
  Purpose purpose = Purpose::data;

  [[nodiscard]] bool has(std::string_view modifier) const { return std::ranges::count(modifiers, modifier) > 0; }
};

struct Variable {
  std::string_view name;
  std::string_view space;
  uint64_t element_bytes = 1;
  uint64_t bytes = 0;
  uint64_t alignment = 1;
  uint64_t offset = 0;  ///< of a parameter
  bool is_extern = false;
  std::vector<Operand> initial;
};

struct Function {
  std::string_view name;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  uint64_t parameter_bytes = 0;  ///< with the results, which come first
  std::string_view body;         ///< empty if it is only declared
};

struct Body {
  std::vector<Statement> statements;
  uint32_t registers = 0;
  uint32_t labels = 0;
  uint64_t frame_bytes = 0;
};

struct Module {
  std::map<std::string_view, Variable> variables;
  std::map<std::string_view, Function> functions;
  std::map<uint64_t, std::string_view> files;
  std::vector<Site> sites{1};
};

constexpr uint64_t align_up(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

/// Bodies are left as text, so that a function which is never reached costs nothing and cannot fail.
Module parse_module(std::string_view text);

/// Adds the function's sites and its shared variables to the module.
Body parse_body(const Function& function, Module& module);

/// Puts each basic block after those that lead to it, and each loop's exits after its body. Lanes that have diverged
/// then meet again if the earliest always goes first.
void order_blocks(Body& body);

/// Sets the purposes of loads and stores, from the statements around them. The blocks must be in order.
void find_purposes(Body& body);

/// Calls `visit` with the index of the operand, and of each of its items, that is of this kind.
template <class Visit>
void for_operands(const Operand& operand, Operand::Kind kind, const Visit& visit) {
  if (operand.kind == kind) visit(operand.index);
  for (const Operand& item : operand.items) for_operands(item, kind, visit);
}

template <class Visit>
void for_registers(const Operand& operand, const Visit& visit) {
  for_operands(operand, Operand::Kind::reg, visit);
}

}  // namespace kiln::ptx
