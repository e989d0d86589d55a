#include "source/declarations.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"

namespace kiln {
namespace {

using DeclarationKind = Declaration::Kind;

constexpr std::array<std::string_view, 4> class_keys{"struct", "class", "union", "enum"};
constexpr std::array<std::string_view, 3> access_labels{"public", "protected", "private"};
constexpr auto specifier_words = std::to_array<std::string_view>(
    {"__device__", "__global__", "__host__", "__constant__", "__shared__", "__managed__", "constexpr",
     "consteval",  "const",      "static",   "extern",       "inline",     "virtual",     "override",
     "final",      "friend",     "typedef",  "auto",         "volatile",   "typename"});
constexpr auto type_words = std::to_array<std::string_view>(
    {"void", "bool", "char", "short", "int", "long", "float", "double", "signed", "unsigned"});
constexpr auto bracketed_words = std::to_array<std::string_view>(
    {"alignas", "decltype", "noexcept", "throw", "explicit", "__declspec", "asm", "typeof"});

/// Whether brackets after this word are its own, as with `__launch_bounds__(128)`, and not a function's.
bool takes_brackets(std::string_view word) {
  return has_token(bracketed_words, word) || (word.starts_with("__") && word.ends_with("__"));
}

bool touch(std::string_view left, std::string_view right) { return left.data() + left.size() == right.data(); }

/// The position after the '>' that closes the template's list at `open`. Without types, `a < b` in that list looks like
/// the start of another. The list then never closes, and its end is where it came closest.
size_t skip_angles(Tokens tokens, size_t open) {
  const auto at_or_none = [&](size_t at) { return at < tokens.size() ? tokens[at] : ""; };
  size_t closest = open + 1;
  int least_depth = INT32_MAX;
  int depth = 1;
  for (size_t at = open + 1; at < tokens.size() && !contains(";)]}", tokens[at]);) {
    const std::string_view token = tokens[at];
    if (token == "(" || token == "[" || token == "{") {
      at = skip_brackets(tokens, at);
      if (token == "{" && is_identifier(at_or_none(at))) break;
      continue;
    }
    const std::string_view before = tokens[at - 1];
    const std::string_view after = at_or_none(++at);
    const bool is_joined = (after == "=" || (after == "<" && token == "<")) && touch(token, after);
    if (token == "<" && !is_joined && is_identifier(before)) ++depth;
    if (token != ">" || (before == "-" && touch(before, token)) || (is_joined && before != ">")) continue;
    if (--depth == 0) return at;
    if (depth < least_depth) closest = at;
    least_depth = std::min(least_depth, depth);
  }
  return closest;
}

/// Reads one declaration from the front of the tokens.
class DeclarationReader {
 public:
  explicit DeclarationReader(Tokens tokens) : tokens_(tokens) {}

  std::optional<Declaration> read() {
    if (!read_bare_macro()) {
      while (at_ < tokens_.size() && peek() != ";" && peek() != "}" && !has_ended_) step();
      if (at_ > tokens_.size()) return std::nullopt;
      if (peek() == ";" && !has_ended_) ++at_;
    }
    found_.tokens = tokens_.first(at_);
    found_.kind = kind();
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::string_view peek(size_t ahead = 0) const {
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : "";
  }

  Tokens take_brackets() {
    const size_t open = std::exchange(at_, peek() == "<" ? skip_angles(tokens_, at_) : skip_brackets(tokens_, at_));
    return at_ <= tokens_.size() && at_ > open + 1 ? tokens_.subspan(open + 1, at_ - open - 2) : Tokens{};
  }

  /// `_Pragma("...")`, or `MACRO(x)` from a header that was not read, with no semicolon before the next declaration.
  bool read_bare_macro() {
    const std::string_view word = peek();
    const bool is_capitals = word.size() > 3 && std::ranges::none_of(word, [](char c) { return c >= 'a' && c <= 'z'; });
    if (peek(1) != "(" || !is_identifier(word) || (!is_capitals && word != "_Pragma")) return false;
    const size_t end = skip_brackets(tokens_, 1);
    if (end > tokens_.size()) return false;
    const std::string_view next = end < tokens_.size() ? tokens_[end] : "}";
    if (word != "_Pragma" && next != "}" && (!is_identifier(next) || next == "noexcept")) return false;
    at_ = end;
    forced_ = DeclarationKind::other;
    return true;
  }

  [[nodiscard]] DeclarationKind kind() const {
    if (forced_) return *forced_;
    if (is_function_ && !found_.has("typedef"))
      return has_arrow_ && !has_type_ ? DeclarationKind::guide : DeclarationKind::function;
    if (found_.has("friend") || (found_.names.empty() && !found_.body)) return DeclarationKind::other;
    if (found_.body || (is_class_ && found_.names.size() == 1)) return DeclarationKind::type;
    return found_.has("typedef") ? DeclarationKind::alias : DeclarationKind::variable;
  }

  void step() {
    const std::string_view token = peek();
    if (token == "{") return read_braces();
    if (token == "(" && !past_head_ && !is_function_) return read_bracketed_name();
    if (token == "(" || token == "[" ||
        (token == "<" && is_identifier(previous()) && (!is_initialising_ || names_template()))) {
      take_brackets();
    } else if (token == "requires") {
      read_requires();
    } else if (is_identifier(token) && !past_head_) {
      read_word();
    } else {
      ++at_;
      read_punctuation(token);
    }
  }

  [[nodiscard]] std::string_view previous() const { return at_ > 0 ? tokens_[at_ - 1] : ""; }

  /// In an initialiser, whose commas are otherwise taken to start another declarator.
  [[nodiscard]] bool names_template() const { return skip_angles(tokens_, at_) > at_ + 1; }

  void read_punctuation(std::string_view token) {
    if (token == ":" && !is_initialising_ && is_function_) definition_start_ = at_ - 1;
    if (token == "-" && peek() == ">" && is_function_ && !past_head_) has_arrow_ = true;
    if (token == "=") is_initialising_ = true;
    if (token == "=" || token == ":") past_head_ = true;
    if (token == "," && is_initialising_) is_initialising_ = past_head_ = false;
  }

  void read_requires() {
    ++at_;
    // The braces of a requires-expression are no body.
    const size_t after = peek() == "(" ? skip_brackets(tokens_, at_) : at_;
    const std::string_view before = at_ > 1 ? tokens_[at_ - 2] : "";
    const bool is_expression = before == "requires" || before == "&" || before == "|" || before == "=";
    at_ = is_expression && after < tokens_.size() && tokens_[after] == "{" ? skip_brackets(tokens_, after) : after;
    while (!is_function_ && !past_head_ && (peek() == "&" || peek() == "|"))
      at_ = peek(1) == "(" ? skip_brackets(tokens_, at_ + 1) : at_ + 1;
  }

  void read_braces() {
    const size_t open = at_;
    const bool initialises_member = definition_start_ && (is_identifier(previous()) || previous() == ">");
    const Tokens inside = take_brackets();
    if (is_initialising_ || initialises_member || at_ > tokens_.size()) return;
    if (is_function_) {
      while (peek() == "catch" && peek(1) == "(") {
        ++at_;
        take_brackets();
        if (peek() == "{") take_brackets();
      }
      const size_t start = definition_start_.value_or(open);
      found_.definition = tokens_.first(std::min(at_, tokens_.size())).subspan(start);
      found_.body = inside;
      has_ended_ = true;
    } else if (is_class_ && !found_.body && found_.names.size() <= 1) {
      found_.body = inside;
      past_head_ = wants_class_name_ = false;
      if (found_.has("enum") && !found_.has("class") && !found_.has("struct")) read_enumerators(inside);
    }
  }

  void read_enumerators(Tokens inside) {
    for (size_t at = 0; at < inside.size(); ++at) {
      if (is_identifier(inside[at]) && (at == 0 || inside[at - 1] == ",")) found_.names.push_back(inside[at]);
    }
  }

  /// `(*name)`, as in a pointer to a function, or `(name)(...)`, which keeps a macro away from a function.
  void read_bracketed_name() {
    const Tokens inside = take_brackets();
    if ((peek() != "(" && peek() != "[") || inside.empty() || !is_identifier(inside.back())) return;
    found_.names.push_back(inside.back());
    if (inside.size() == 1 && peek() == "(") read_parameters(inside.back());
  }

  /// Gives whether the word was a keyword, or an attribute.
  bool read_keyword(std::string_view word) {
    if (word == "template" && peek() == "<") {
      found_.template_parameters = take_brackets();
      found_.is_specialisation = found_.template_parameters.empty();
    } else if (word == "template") {
      if (at_ == 1 || (at_ == 2 && found_.has("extern"))) forced_ = DeclarationKind::instantiation;
    } else if (word == "static_assert" || (word == "using" && (peek() == "namespace" || peek() == "enum"))) {
      forced_ = DeclarationKind::other;
      past_head_ = true;
    } else if (word == "using" || word == "concept" || word == "namespace") {
      forced_ = DeclarationKind::alias;
    } else if (has_token(class_keys, word)) {
      found_.specifiers.push_back(word);
      is_class_ = wants_class_name_ = has_type_ = true;
    } else if (has_token(specifier_words, word)) {
      found_.specifiers.push_back(word);
      has_type_ |= word == "auto";
    } else if (word.ends_with("_DEVICE") && is_identifier(peek())) {
      // As _CCCL_HOST_DEVICE, from a header that was not read.
      found_.specifiers.emplace_back("__device__");
    } else if (takes_brackets(word)) {
      const Tokens inside = peek() == "(" && word != "__restrict__" ? take_brackets() : Tokens{};
      has_type_ |= word == "decltype" && !is_function_;
      if (word == "__attribute__" && has_token(inside, "device")) found_.specifiers.emplace_back("__device__");
      if (word == "__attribute__" && has_token(inside, "global")) found_.specifiers.emplace_back("__global__");
    } else {
      return false;
    }
    return true;
  }

  void read_word() {
    const bool is_qualified = previous() == "::" || (previous() == "~" && at_ > 1 && tokens_[at_ - 2] == "::");
    const std::string_view word = tokens_[at_++];
    if (read_keyword(word) || is_function_) return;
    if (!is_qualified) path_.clear();
    if (word == "operator") {
      if (peek() == "(") take_brackets();
      while (at_ < tokens_.size() && peek() != "(" && peek() != ";") ++at_;
      if (peek() == "(") return read_parameters(word);
    }
    const bool has_arguments = peek() == "<";
    if (has_arguments) take_brackets();
    if (peek() == "::") return path_.push_back(word);

    const bool opens_declarator = peek() == "(" && (peek(1) == "*" || (peek(1) == "&" && peek(3) == ")"));
    const bool is_class_name = std::exchange(wants_class_name_, false);
    const bool ends_name = (peek().size() == 1 && contains("=;,[{:(", peek())) ||
                           (takes_brackets(peek()) && has_type_ && peek(1) == "(" && !has_token(type_words, word));
    if (has_token(type_words, word) || opens_declarator || !(is_class_name || ends_name) || is_misplaced_attribute()) {
      has_type_ = true;
      return;
    }
    found_.is_specialisation |=
        has_arguments && (is_class_name ? peek() == "{" || peek() == ":" || peek() == ";" || peek() == "final" : true);
    if (found_.names.empty()) found_.qualifiers = path_;
    found_.names.push_back(word);
    if (peek() == "(") read_parameters(word);
  }

  /// As in `Result __launch_bounds__(128) f()`, where the word before the attribute is a type and no name.
  [[nodiscard]] bool is_misplaced_attribute() const {
    if (!takes_brackets(peek()) || peek(1) != "(") return false;
    const size_t after = skip_brackets(tokens_, at_ + 1);
    return after < tokens_.size() && is_identifier(tokens_[after]) && !takes_brackets(tokens_[after]);
  }

  void read_parameters(std::string_view name) {
    const Tokens inside = take_brackets();
    // `float x(2)` has an initialiser. With a name in it, that cannot be told from a parameter.
    const bool starts_value = !inside.empty() && !is_identifier(inside[0]) && !contains("::.[", inside[0]);
    if (starts_value && peek() != "{" && has_type_) return;
    is_function_ = true;
    found_.names = {name};
    found_.qualifiers = path_;
    found_.parameters = inside;
  }

  Tokens tokens_;
  size_t at_ = 0;
  Declaration found_;
  std::optional<DeclarationKind> forced_;
  std::vector<std::string_view> path_;  ///< the qualifiers of the name that is being read
  std::optional<size_t> definition_start_;
  bool has_type_ = false;
  bool has_arrow_ = false;
  bool is_function_ = false;
  bool is_class_ = false;
  bool wants_class_name_ = false;
  bool is_initialising_ = false;
  bool past_head_ = false;  ///< in an initialiser, or among base classes or a constructor's initialisers
  bool has_ended_ = false;
};

/// The length of `namespace a::b {` or `extern "C" {` at the front, or 0.
size_t opening_length(Tokens tokens) {
  if (tokens.size() > 2 && tokens[0] == "extern" && tokens[1].starts_with('"') && tokens[2] == "{") return 3;
  size_t at = tokens[0] == "inline" ? 1 : 0;
  if (at == tokens.size() || tokens[at] != "namespace") return 0;
  while (at < tokens.size() && (is_identifier(tokens[at]) || contains("::([", tokens[at]))) {
    at = tokens[at] == "(" || tokens[at] == "[" ? skip_brackets(tokens, at) : at + 1;
  }
  return at < tokens.size() && tokens[at] == "{" ? at + 1 : 0;
}

}  // namespace

std::optional<std::vector<Declaration>> find_declarations(Tokens tokens) {
  constexpr size_t deepest = 64;
  std::vector<Declaration> found;
  std::vector<std::string> spaces{""};
  while (!tokens.empty()) {
    size_t length = opening_length(tokens);
    if (length > 0) {
      std::string name;
      for (const std::string_view part : tokens.first(length - 1)) {
        if (part == "__attribute__") break;
        if (part != "namespace" && part != "inline" && tokens[0] != "extern") name += part;
      }
      spaces.push_back(name.empty() ? spaces.back() : spaces.back() + name.substr(0, 256) + "::");
    } else if (tokens[0] == "}") {
      spaces.pop_back();
    } else if (has_token(access_labels, tokens[0]) && tokens.size() > 1) {
      length = 2;
    } else if (!tokens[0].starts_with('#') && tokens[0] != ";") {
      const std::optional<Declaration> declaration = DeclarationReader(tokens).read();
      if (!declaration) return std::nullopt;
      found.emplace_back(*declaration).space = spaces.back();
      length = declaration->tokens.size();
    }
    if (spaces.empty() || spaces.size() > deepest) return std::nullopt;
    tokens = tokens.subspan(std::max<size_t>(length, 1));
  }
  return spaces.size() == 1 ? std::optional(found) : std::nullopt;
}

std::vector<Tokens> split_at_commas(Tokens tokens) {
  std::vector<Tokens> items;
  size_t start = 0;
  for (size_t at = 0; at < tokens.size();) {
    if (tokens[at] == ",") items.push_back(tokens.first(at).subspan(std::exchange(start, at + 1)));
    if (tokens[at] == "<" && at > 0 && is_identifier(tokens[at - 1])) {
      at = skip_angles(tokens, at);
    } else {
      at = tokens[at].size() == 1 && contains("([{", tokens[at]) ? skip_brackets(tokens, at) : at + 1;
    }
  }
  if (start < tokens.size()) items.push_back(tokens.subspan(start));
  return items;
}

std::optional<size_t> find_unmatched_bracket(Tokens tokens) {
  constexpr std::string_view opening = "([{";
  constexpr std::string_view closing = ")]}";
  std::vector<size_t> open;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at].size() != 1) continue;
    if (contains(opening, tokens[at])) open.push_back(at);
    if (!contains(closing, tokens[at])) continue;
    if (open.empty()) return at;
    if (opening.find(tokens[open.back()]) != closing.find(tokens[at])) return tokens[at] == "}" ? open.back() : at;
    open.pop_back();
  }
  return open.empty() ? std::nullopt : std::optional(open.back());
}

}  // namespace kiln
