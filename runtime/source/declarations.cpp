#include "source/declarations.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"

namespace kiln {
namespace {

constexpr std::array<std::string_view, 4> class_keys{"struct", "class", "union", "enum"};
constexpr std::array<std::string_view, 3> access_labels{"public", "protected", "private"};
constexpr std::array<std::string_view, 6> not_names{"alignas",  "decltype",      "noexcept",
                                                    "requires", "static_assert", "throw"};

/// Whether a word before '(' is the name of a function. Attributes such as __launch_bounds__ are not.
bool may_name_function(std::string_view word) {
  return is_identifier(word) && !has_token(not_names, word) && word != "__declspec" &&
         !(word.starts_with("__") && word.ends_with("__"));
}

/// Reads one declaration from the front of the tokens.
class DeclarationReader {
 public:
  explicit DeclarationReader(Tokens tokens) : tokens_(tokens) {}

  std::optional<Declaration> read() {
    while (at_ < tokens_.size() && peek() != ";" && peek() != "}") {
      if (peek() != "{") {
        step();
      } else if (read_braces()) {
        return finish();
      }
    }
    if (at_ > tokens_.size()) return std::nullopt;
    if (peek() == ";") ++at_;
    return finish();
  }

 private:
  [[nodiscard]] std::string_view peek(size_t ahead = 0) const {
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : "";
  }

  Tokens take_brackets() {
    const size_t open = std::exchange(at_, skip_brackets(tokens_, at_));
    return at_ <= tokens_.size() ? tokens_.subspan(open + 1, at_ - open - 2) : Tokens{};
  }

  /// Gives whether they end the declaration.
  bool read_braces() {
    const Tokens inside = take_brackets();
    if (initialising_ || found_.kind == Declaration::Kind::other) return false;
    found_.body = inside;
    // A constructor's initialisers may have braces too.
    return found_.kind == Declaration::Kind::function && at_ <= tokens_.size() && peek() != "," && peek() != "{";
  }

  void step() {
    const std::string_view token = peek();
    if (token == "(" || token == "[") {
      take_brackets();
    } else if (token == "template" && peek(1) == "<") {
      ++at_;
      found_.template_parameters = take_brackets();
    } else if (is_identifier(token) && !initialising_ && !past_head_) {
      read_word();
    } else {
      if (token == "=" || (token == "," && found_.kind == Declaration::Kind::other)) initialising_ = token == "=";
      if (token == ":") past_head_ = true;
      ++at_;
    }
  }

  void read_word() {
    const bool follows_key = at_ > 0 && has_token(class_keys, tokens_[at_ - 1]);
    const bool is_first = at_ == 0;
    const std::string_view word = tokens_[at_++];
    if (has_token(class_keys, word)) {
      found_.kind = Declaration::Kind::type;
      found_.names.clear();
      return;
    }
    if (word == "operator") {
      for (++at_; at_ < tokens_.size() && peek() != "(" && peek() != ";";) ++at_;
    } else if (peek() == "<") {
      take_brackets();
    }
    if (peek() == "(") {
      const Tokens inside = take_brackets();
      // `MACRO(x);` and `struct ALIGNED(16) S` declare no function.
      if (!may_name_function(word) || follows_key || (is_first && peek() == ";")) return;
      found_.kind = Declaration::Kind::function;
      found_.names = {word};
      found_.parameters = inside;
    } else if (found_.kind != Declaration::Kind::function &&
               (follows_key || (peek().size() == 1 && contains("=;,[{:", peek())))) {
      found_.names.push_back(word);
    }
  }

  Declaration finish() {
    found_.tokens = tokens_.first(at_);
    return found_;
  }

  Tokens tokens_;
  size_t at_ = 0;
  Declaration found_;
  bool initialising_ = false;
  bool past_head_ = false;  ///< among base classes or a constructor's initialisers
};

/// The length of `namespace a::b {` or `extern "C" {` at the front, or 0.
size_t opening_length(Tokens tokens) {
  if (tokens.size() > 2 && tokens[0] == "extern" && tokens[1].starts_with('"') && tokens[2] == "{") return 3;
  size_t at = tokens[0] == "inline" ? 1 : 0;
  if (at == tokens.size() || tokens[at] != "namespace") return 0;
  while (at < tokens.size() && (is_identifier(tokens[at]) || tokens[at] == "::")) ++at;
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
    at = tokens[at].size() == 1 && contains("([{<", tokens[at]) ? skip_brackets(tokens, at) : at + 1;
  }
  if (start < tokens.size()) items.push_back(tokens.subspan(start));
  return items;
}

}  // namespace kiln
