#include "source/macros.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/tokens.hpp"

namespace kiln {
namespace {

constexpr int deepest_macro_call = 200;
/// Tokens that macros give, and characters that they join, over a whole file.
constexpr size_t most_macro_work = 1 << 24;

std::string stringified(const MacroTokens& tokens) {
  return '"' + replace_all(replace_all(spelling_of(tokens), "\\", "\\\\"), "\"", "\\\"") + '"';
}

/// The body with each __VA_OPT__(x) replaced by x, or else by an empty token.
MacroTokens with_options_decided(const MacroTokens& body, bool has_more) {
  MacroTokens decided;
  for (size_t at = 0; at < body.size(); ++at) {
    if (body[at].text != "__VA_OPT__") {
      decided.push_back(body[at]);
      continue;
    }
    if (!has_more) decided.emplace_back();
    int depth = 0;
    for (at += 2; at < body.size() && (depth > 0 || body[at].text != ")"); ++at) {
      depth += int{body[at].text == "("} - int{body[at].text == ")"};
      if (has_more) decided.push_back(body[at]);
    }
  }
  return decided;
}

}  // namespace

MacroTokens directive_tokens(std::string_view directive) {
  MacroTokens tokens;
  for (const std::string_view text : tokenise_directive(directive)) {
    const bool touches = !tokens.empty() && tokens.back().text.end() == text.begin();
    if (touches && text == "#" && tokens.back().text == "#") {
      tokens.back().text = {text.data() - 1, 2};
    } else {
      tokens.push_back({text, !touches});
    }
  }
  return tokens;
}

std::string spelling_of(std::span<const MacroToken> tokens) {
  std::string text;
  for (const MacroToken& token : tokens)
    text.append(token.follows_space && !text.empty() ? " " : "").append(token.text);
  return text;
}

void Macros::define(std::span<const MacroToken> words) {
  if (words.empty()) return;
  Macro macro;
  size_t at = 1;
  if (words.size() > 1 && words[1].text == "(" && !words[1].follows_space) {
    auto& parameters = macro.parameters.emplace();
    for (at = 2; at < words.size() && words[at].text != ")"; ++at) {
      if (is_identifier(words[at].text)) parameters.push_back(words[at].text);
      if (words[at].text != "." || std::exchange(macro.is_variadic, true)) continue;
      if (!is_identifier(words[at - 1].text)) parameters.emplace_back("__VA_ARGS__");
    }
    at = std::min(at + 1, words.size());
  }
  macro.body.assign(words.begin() + static_cast<ptrdiff_t>(at), words.end());
  macros_[words[0].text] = std::make_shared<Macro>(std::move(macro));
}

MacroToken Macros::made(std::string text) {
  work_ += text.size();
  return {made_.emplace_back(std::move(text)), true};
}

std::optional<MacroToken> Macros::take(MacroTokens& stack, const Source& rest, bool only_bracket) {
  for (; !stack.empty() && stack.back().ends_macro; stack.pop_back()) {
    if (const auto ended = macros_.find(stack.back().text); ended != macros_.end()) ended->second->is_expanding = false;
  }
  if (stack.empty()) return rest ? rest(only_bracket) : std::nullopt;
  MacroToken token = stack.back();
  if (only_bracket && token.text != "(") return std::nullopt;
  stack.pop_back();
  const auto found = macros_.find(token.text);
  token.is_final |= found != macros_.end() && found->second->is_expanding;
  return token;
}

std::vector<MacroTokens> Macros::take_arguments(const Macro& macro, MacroTokens& stack, const Source& rest) {
  const size_t count = macro.parameters ? macro.parameters->size() : 0;
  std::vector<MacroTokens> arguments(1);
  for (int depth = 0;;) {
    const std::optional<MacroToken> token = take(stack, rest);
    if (!token) fail(Status::compile_error, {}, "a macro's arguments are never closed");
    depth += int{token->text == "("} - int{token->text == ")"};
    if (depth < 0) break;
    if (depth == 0 && token->text == "," && !(macro.is_variadic && arguments.size() == count)) {
      arguments.emplace_back();
    } else {
      arguments.back().push_back(*token);
    }
  }
  // A wrong number of them is the compiler's to report.
  arguments.resize(count);
  return arguments;
}

void Macros::paste(MacroTokens& left, std::span<const MacroToken> right) {
  if (right.empty()) return;
  const bool follows_space = left.back().follows_space;
  left.back() = made(std::string(left.back().text).append(right[0].text));
  left.back().follows_space = follows_space;
  left.insert(left.end(), right.begin() + 1, right.end());
}

MacroTokens Macros::substitute(const Macro& macro, const std::vector<MacroTokens>& arguments, int depth) {
  const MacroTokens body = macro.is_variadic ? with_options_decided(macro.body, !arguments.back().empty()) : macro.body;
  const auto argument_at = [&](size_t at) -> const MacroTokens* {
    if (at >= body.size() || !macro.parameters) return nullptr;
    const auto found = std::ranges::find(*macro.parameters, body[at].text);
    return found != macro.parameters->end() ? &arguments[found - macro.parameters->begin()] : nullptr;
  };
  const auto pastes = [&](size_t at) { return at < body.size() && body[at].text == "##"; };

  MacroTokens result;
  std::unordered_map<const MacroTokens*, MacroTokens> expanded;
  for (size_t at = 0; at < body.size() && work_ <= most_macro_work; ++at) {
    const bool is_pasted = pastes(at) && !result.empty() && at + 1 < body.size();
    if (is_pasted) ++at;
    const MacroTokens* argument = argument_at(at);
    MacroTokens part{body[at]};
    if (const MacroTokens* next = argument_at(at + 1); next != nullptr && body[at].text == "#") {
      part = {made(stringified(*next))};
      ++at;
    } else if (argument != nullptr && (is_pasted || pastes(at + 1))) {
      part = *argument;
    } else if (argument != nullptr) {
      if (!expanded.contains(argument)) expanded[argument] = expand(*argument, {}, depth + 1);
      part = expanded[argument];
    }
    work_ += part.size();
    // GCC's `, ## __VA_ARGS__` pastes nothing, and takes the comma away if there is nothing after it.
    const bool follows_comma = is_pasted && argument != nullptr && result.back().text == ",";
    if (follows_comma && part.empty()) result.pop_back();
    if (is_pasted && !follows_comma) {
      paste(result, part);
      continue;
    }
    if (part.empty()) part.emplace_back();
    // Spaces keep `-x` with -1 for x from being spelt as a decrement.
    part[0].follows_space |= argument != nullptr || (at > 0 && argument_at(at - 1) != nullptr);
    result.insert(result.end(), part.begin(), part.end());
  }
  std::erase_if(result, [](const MacroToken& token) { return token.text.empty(); });
  return result;
}

MacroTokens Macros::expand(MacroTokens tokens, const Source& rest, int depth) {
  MacroTokens& stack = tokens;
  std::ranges::reverse(stack);
  MacroTokens result;
  bool follows_macro = false;
  while (std::optional<MacroToken> token = take(stack, {})) {
    if (depth > deepest_macro_call || ++work_ > most_macro_work) {
      fail(Status::compile_error, {}, "macros are nested more than {} deep, or give more than {} tokens",
           deepest_macro_call, most_macro_work);
    }
    if (token->text == "__LINE__") token = made(std::to_string(line));
    if (token->text == "__COUNTER__") token = made(std::to_string(counter++));
    const auto found = token->is_final ? macros_.end() : macros_.find(token->text);
    // A directive among the arguments may undefine it.
    const std::shared_ptr<Macro> macro = found != macros_.end() ? found->second : nullptr;
    if (!macro || (macro->parameters && !take(stack, rest, true))) {
      token->follows_space |= follows_macro;
      follows_macro = !stack.empty() && stack.back().ends_macro;
      result.push_back(*token);
      continue;
    }
    const MacroTokens replacement =
        substitute(*macro, macro->parameters ? take_arguments(*macro, stack, rest) : std::vector<MacroTokens>{}, depth);
    macro->is_expanding = follows_macro = true;
    stack.push_back({.text = token->text, .ends_macro = true});
    stack.insert(stack.end(), replacement.rbegin(), replacement.rend());
  }
  return result;
}

}  // namespace kiln
