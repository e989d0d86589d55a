#pragma once

#include "device/host/ptx/syntax.hpp"

namespace kiln::ptx {

/// PTX's tokens and operands. A word keeps its dots, so `ld.shared::cta.f32` and `%tid.x` are one token each.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { take(); }

  /// Empty at the end.
  [[nodiscard]] std::string_view peek() const { return next_; }
  std::string_view take();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void skip_past(std::string_view token);
  /// From the `{` that comes next to its `}`.
  std::string_view take_braces();
  /// The words that come next and start with a dot, cut at their dots.
  std::vector<std::string_view> take_modifiers();

  uint64_t take_integer();
  /// Names are left as symbols.
  Operand take_operand();
  /// Operands up to `close`, which is taken too.
  std::vector<Operand> take_list(std::string_view close);

  /// Whether the next token is in an `asm` statement.
  [[nodiscard]] bool is_inline() const { return is_inline_; }
  [[noreturn]] void refuse() const;

 private:
  void skip_blanks();
  Operand take_expression(size_t level, int depth);
  Operand take_primary(int depth);
  std::vector<Operand> take_list(std::string_view close, int depth);

  std::string_view rest_;
  std::string_view next_;
  bool is_inline_ = false;
};

}  // namespace kiln::ptx
