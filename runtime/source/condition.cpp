#include "source/condition.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.hpp"

namespace kiln {
namespace {

struct ConditionOperator {
  std::string_view name;
  int precedence;
  int64_t (*apply)(int64_t, int64_t);
};

constexpr uint64_t wrapping(int64_t value) { return static_cast<uint64_t>(value); }

// The longer names come first.
constexpr std::array<ConditionOperator, 18> condition_operators{{
    {"||", 1, [](int64_t a, int64_t b) -> int64_t { return int{a != 0 || b != 0}; }},
    {"&&", 2, [](int64_t a, int64_t b) -> int64_t { return int{a != 0 && b != 0}; }},
    {"==", 6, [](int64_t a, int64_t b) -> int64_t { return int{a == b}; }},
    {"!=", 6, [](int64_t a, int64_t b) -> int64_t { return int{a != b}; }},
    {"<=", 7, [](int64_t a, int64_t b) -> int64_t { return int{a <= b}; }},
    {">=", 7, [](int64_t a, int64_t b) -> int64_t { return int{a >= b}; }},
    {"<<", 8, [](int64_t a, int64_t b) { return a << (b & 63); }},
    {">>", 8, [](int64_t a, int64_t b) { return a >> (b & 63); }},
    {"|", 3, [](int64_t a, int64_t b) { return a | b; }},
    {"^", 4, [](int64_t a, int64_t b) { return a ^ b; }},
    {"&", 5, [](int64_t a, int64_t b) { return a & b; }},
    {"<", 7, [](int64_t a, int64_t b) -> int64_t { return int{a < b}; }},
    {">", 7, [](int64_t a, int64_t b) -> int64_t { return int{a > b}; }},
    {"+", 9, [](int64_t a, int64_t b) { return static_cast<int64_t>(wrapping(a) + wrapping(b)); }},
    {"-", 9, [](int64_t a, int64_t b) { return static_cast<int64_t>(wrapping(a) - wrapping(b)); }},
    {"*", 10, [](int64_t a, int64_t b) { return static_cast<int64_t>(wrapping(a) * wrapping(b)); }},
    {"/", 10, [](int64_t a, int64_t b) { return b > 0 ? a / b : 0; }},
    {"%", 10, [](int64_t a, int64_t b) { return b > 0 ? a % b : 0; }},
}};

class ConditionReader {
 public:
  explicit ConditionReader(std::string_view text) : rest_(text) {}

  int64_t choice() {
    const int64_t condition = binary(1);
    if (!take("?")) return condition;
    const int64_t first = choice();
    take(":");
    const int64_t second = choice();
    return condition != 0 ? first : second;
  }

 private:
  bool take(std::string_view word) {
    rest_ = trim(rest_);
    // A bound on the steps is one on the depth too.
    if (!rest_.starts_with(word) || ++steps_ > 2000) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  int64_t binary(int least) {
    for (int64_t value = unary();;) {
      const auto* found =
          std::ranges::find_if(condition_operators, [&](auto& op) { return trim(rest_).starts_with(op.name); });
      if (found == condition_operators.end() || found->precedence < least || !take(found->name)) return value;
      value = found->apply(value, binary(found->precedence + 1));
    }
  }

  int64_t unary() {
    if (take("!")) return int{unary() == 0};
    if (take("~")) return ~unary();
    if (take("-")) return static_cast<int64_t>(-wrapping(unary()));
    if (take("+")) return unary();
    if (take("(")) {
      const int64_t value = choice();
      take(")");
      return value;
    }
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_word_character));
    rest_.remove_prefix(word.size());
    if (take("(")) rest_.remove_prefix(std::min(rest_.find(')'), rest_.size() - 1) + 1);
    return word == "true" || word == "__has_include" ? 1
                                                     : static_cast<int64_t>(std::strtoull(word.c_str(), nullptr, 0));
  }

  std::string_view rest_;
  int steps_ = 0;
};

}  // namespace

bool condition_holds(std::span<const MacroToken> condition, Macros& macros) {
  MacroTokens tokens;
  for (size_t at = 0; at < condition.size(); ++at) {
    const bool has_brackets = at + 1 < condition.size() && condition[at + 1].text == "(";
    const size_t name = at + (has_brackets ? 2 : 1);
    if (condition[at].text == "defined" && name < condition.size()) {
      tokens.push_back({macros.is_defined(condition[name].text) ? "1" : "0", true});
      at = name + (has_brackets ? 1 : 0);
    } else {
      tokens.push_back(condition[at]);
    }
  }
  const std::string text = spelling_of(macros.expand(std::move(tokens)));
  return ConditionReader(text).choice() != 0;
}

}  // namespace kiln
