#include "spec/expression.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.hpp"

namespace kiln {
namespace {

struct Operator {
  std::string_view text;
  int precedence;
};

// C's precedences. Longer spellings come first, so that `<<` is not read as `<`.
constexpr std::array<Operator, 15> binary_operators{{
    {"||", 1},
    {"&&", 2},
    {"==", 3},
    {"!=", 3},
    {"<<", 5},
    {">>", 5},
    {"<=", 4},
    {">=", 4},
    {"<", 4},
    {">", 4},
    {"+", 6},
    {"-", 6},
    {"*", 7},
    {"/", 7},
    {"%", 7},
}};

template <class... Operands>
Term call(std::string_view name, Operands... operands) {
  Term term{.kind = Term::Kind::call, .text = std::string(name)};
  (term.operands.push_back(std::move(operands)), ...);
  return term;
}

Value parse_number(const std::string& spelling) {
  if (const auto named = named_number(spelling)) return *named;
  std::string text = replace_all(spelling, "_", "");
  if (text.ends_with('u')) text.pop_back();
  const bool hex = text.starts_with("0x");
  const char* end = text.data() + text.size();
  uint64_t integer = 0;
  auto parsed = std::from_chars(text.data() + (hex ? 2 : 0), end, integer, hex ? 16 : 10);
  Value value = integer > INT64_MAX ? Value{LargeUnsigned{integer}} : Value{static_cast<int64_t>(integer)};
  if (parsed.ptr != end && !hex) {
    double number = 0;
    parsed = std::from_chars(text.data(), end, number);
    value = number;
  }
  if (parsed.ptr != end || parsed.ec == std::errc::invalid_argument) reject({}, "'{}' is not a number", spelling);
  if (parsed.ec != std::errc{}) reject({}, "{} does not fit 64 bits", spelling);
  return value;
}

class Parser {
 public:
  Parser(std::string_view text, int64_t max_depth) : rest_(trim(text)), max_depth_(max_depth) {}

  Term whole() {
    Term term = conditional(0);
    if (!rest_.empty()) unexpected("an operator");
    return term;
  }

 private:
  [[noreturn]] void unexpected(std::string_view wanted) const {
    if (rest_.empty()) reject({}, "expected {} at the end", wanted);
    reject({}, "expected {} at '{}'", wanted, rest_.substr(0, 20));
  }

  std::string advance(size_t length) {
    std::string taken(rest_.substr(0, length));
    rest_ = trim(rest_.substr(length));
    return taken;
  }

  bool accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    advance(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) unexpected(kiln::format("'{}'", token));
  }

  Term conditional(int64_t depth) {
    Term condition = binary(1, depth);
    if (!accept("?")) return condition;
    Term if_true = conditional(depth + 1);
    expect(":");
    return call("?", std::move(condition), std::move(if_true), conditional(depth + 1));
  }

  Term binary(int lowest, int64_t depth) {
    Term left = unary(depth);
    while (true) {
      const auto* op = std::ranges::find_if(binary_operators, [&](auto& next) { return rest_.starts_with(next.text); });
      if (op == binary_operators.end() || op->precedence < lowest) return left;
      advance(op->text.size());
      left = call(op->text, std::move(left), binary(op->precedence + 1, depth));
    }
  }

  Term unary(int64_t depth) {
    if (depth > max_depth_) reject({}, "it is nested more than {} deep (--max-expression-depth)", max_depth_);
    const Term zero{.kind = Term::Kind::constant};
    if (accept("!")) return call("==", zero, unary(depth + 1));
    if (accept("-")) return call("-", zero, unary(depth + 1));
    if (accept("+")) return call("+", zero, unary(depth + 1));
    if (accept("(")) {
      Term inner = conditional(depth + 1);
      expect(")");
      return inner;
    }
    if (rest_.empty() || (!is_word_character(rest_[0]) && rest_[0] != '.')) unexpected("a number or a name");
    return is_identifier(rest_.substr(0, 1)) ? named(depth) : number();
  }

  Term number() {
    size_t end = 1;
    const auto exponent_sign = [&] {
      return contains("+-", rest_.substr(end, 1)) && contains("eE", rest_.substr(end - 1, 1)) &&
             !rest_.starts_with("0x");
    };
    while (end < rest_.size() && (is_word_character(rest_[end]) || rest_[end] == '.' || exponent_sign())) ++end;
    return {.kind = Term::Kind::constant, .value = parse_number(advance(end))};
  }

  Term named(int64_t depth) {
    const size_t module = rest_.starts_with("torch.") ? rest_.find('.') + 1 : 0;
    const auto length = std::find_if_not(rest_.begin() + module, rest_.end(), is_word_character) - rest_.begin();
    Term term{.kind = Term::Kind::name, .text = advance(length)};
    if (accept("(")) {
      term.kind = Term::Kind::call;
      for (bool more = true; more; more = accept(",")) term.operands.push_back(conditional(depth + 1));
      expect(")");
      check_call(term.text, term.operands.size());
    } else if (accept("[")) {
      term.kind = Term::Kind::subscript;
      for (bool more = true; more; more = accept(",")) term.operands.push_back(index(depth + 1));
      expect("]");
    }
    return term;
  }

  Term index(int64_t depth) {
    const auto bound = [&] { return contains(":,]", rest_.substr(0, 1)) ? Term{} : conditional(depth); };
    Term start = rest_.starts_with(':') ? Term{} : conditional(depth);
    if (!accept(":")) return start;
    Term stop = bound();
    Term step = accept(":") ? bound() : Term{};
    return {.kind = Term::Kind::range, .operands = {std::move(start), std::move(stop), std::move(step)}};
  }

  std::string_view rest_;
  int64_t max_depth_;
};

void collect_names(const Term& term, std::vector<std::string>& names) {
  if (term.kind == Term::Kind::name || term.kind == Term::Kind::subscript) names.push_back(term.text);
  for (const Term& operand : term.operands) collect_names(operand, names);
}

}  // namespace

Expression::Expression(std::string text, Location where, const Limits& limits)
    : text_(std::move(text)), where_(std::move(where)) {
  with_context([&] {
    if (std::ssize(text_) > limits.expression_bytes) {
      reject({}, "it is longer than {} bytes (--max-expression-bytes)", limits.expression_bytes);
    }
    root_ = std::make_shared<Term>(Parser(text_, limits.expression_depth).whole());
  });
}

Expression::Expression(const Value& constant)
    : text_(to_source(constant)),
      root_(std::make_shared<Term>(Term{.kind = Term::Kind::constant, .value = constant})) {}

std::vector<std::string> Expression::names() const {
  std::vector<std::string> names;
  if (root_) collect_names(*root_, names);
  return names;
}

Value Expression::value(const Scope& scope) const {
  return with_context([&] { return evaluate(*root_, scope); });
}

int64_t Expression::integer(const Scope& scope) const {
  return with_context([&] { return to_integer(evaluate(*root_, scope)); });
}

double Expression::number(const Scope& scope) const {
  return with_context([&] { return to_number(evaluate(*root_, scope)); });
}

bool Expression::holds(const Scope& scope) const { return !root_ || number(scope) != 0; }

}  // namespace kiln
