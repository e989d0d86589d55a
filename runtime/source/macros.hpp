// The preprocessor's macros, and their expansion.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace kiln {

/// As `tokenise` cuts them, so `+=` is two with no space between.
struct MacroToken {
  std::string_view text;
  bool follows_space = false;
  bool is_final = false;    ///< it was met within its own macro, and is never expanded
  bool ends_macro = false;  ///< no token, but the end of this macro's replacement
};

using MacroTokens = std::vector<MacroToken>;

/// The tokens after the '#' of a directive.
MacroTokens directive_tokens(std::string_view directive);

std::string spelling_of(std::span<const MacroToken> tokens);

/// The tokens that it gives are views into the texts that it was given, or into itself.
class Macros {
 public:
  /// Takes the next token of the file. With `only_bracket`, it takes nothing but a '('.
  using Source = std::function<std::optional<MacroToken>(bool only_bracket)>;

  /// Takes what follows `#define`.
  void define(std::span<const MacroToken> words);
  void undefine(std::string_view name) { macros_.erase(name); }
  [[nodiscard]] bool is_defined(std::string_view name) const { return macros_.contains(name); }

  /// A call that the tokens leave open goes on in `rest`. Fails if the expansion is too deep or too large.
  MacroTokens expand(MacroTokens tokens, const Source& rest = {}, int depth = 0);

  int line = 0;     ///< what __LINE__ gives
  int counter = 0;  ///< what __COUNTER__ gives next

 private:
  struct Macro {
    std::optional<std::vector<std::string_view>> parameters;
    bool is_variadic = false;
    MacroTokens body;
    bool is_expanding = false;
  };

  /// `stack` has the next token last.
  std::optional<MacroToken> take(MacroTokens& stack, const Source& rest, bool only_bracket = false);
  std::vector<MacroTokens> take_arguments(const Macro& macro, MacroTokens& stack, const Source& rest);
  MacroTokens substitute(const Macro& macro, const std::vector<MacroTokens>& arguments, int depth);
  void paste(MacroTokens& left, std::span<const MacroToken> right);
  MacroToken made(std::string text);

  std::unordered_map<std::string_view, std::shared_ptr<Macro>> macros_;
  std::deque<std::string> made_;
  size_t work_ = 0;
};

}  // namespace kiln
