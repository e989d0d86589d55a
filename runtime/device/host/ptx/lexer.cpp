#include "device/host/ptx/lexer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <utility>

#include "base/text.hpp"

namespace kiln::ptx {
namespace {

constexpr int deepest_operand = 64;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

size_t word_length(std::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    const char c = text[at];
    const bool signs_exponent = (c == '-' || c == '+') && at > 0 && is_digit(text[0]) && (text[at - 1] | ' ') == 'e' &&
                                contains(text.substr(0, at), ".");
    if (text.substr(at).starts_with("::")) {
      at += 2;
    } else if (is_word_character(c) || c == '.' || c == '$' || c == '%' || signs_exponent) {
      ++at;
    } else {
      break;
    }
  }
  return at;
}

std::optional<Operand> parse_number(std::string_view word) {
  if (word.ends_with('U')) word.remove_suffix(1);
  const char* start = &word.front();
  const char* end = start + word.size();
  const char prefix = word.size() > 2 && word[0] == '0' ? static_cast<char>(word[1] | ' ') : '\0';
  Operand parsed;
  std::from_chars_result result{};
  if (prefix == 'x' || prefix == 'f' || prefix == 'd' || prefix == 'b') {
    result = std::from_chars(start + 2, end, parsed.value, prefix == 'b' ? 2 : 16);
    parsed.bytes = prefix == 'f' ? 4 : prefix == 'd' ? 8 : 0;
  } else if (word.find_first_of(".eE") != std::string_view::npos) {
    double value = 0;
    result = std::from_chars(start, end, value);
    parsed = {.value = std::bit_cast<uint64_t>(value), .bytes = 8};
  } else {
    result = std::from_chars(start, end, parsed.value, word[0] == '0' ? 8 : 10);
  }
  return result.ptr == end ? std::optional(parsed) : std::nullopt;
}

uint64_t apply(char symbol, uint64_t a, uint64_t b) {
  switch (symbol) {
    case '<': return a << b % 64;
    case '>': return a >> b % 64;
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    default: return b == 0 ? 0 : a / b;
  }
}

}  // namespace

void Lexer::skip_blanks() {
  const auto skip_to = [&](size_t at) { rest_.remove_prefix(std::min(at, rest_.size())); };
  while (true) {
    skip_to(rest_.find_first_not_of(" \t\r\n"));
    if (rest_.starts_with("//")) {
      is_inline_ = rest_.starts_with("// begin inline asm") || (is_inline_ && !rest_.starts_with("// end inline asm"));
      skip_to(rest_.find('\n'));
    } else if (rest_.starts_with("/*")) {
      skip_to(rest_.find("*/", 2));
      skip_to(2);
    } else {
      return;
    }
  }
}

std::string_view Lexer::take() {
  skip_blanks();
  size_t length = std::max<size_t>(word_length(rest_), 1);
  if (rest_.starts_with('"')) length = std::min(rest_.find('"', 1), rest_.size()) + 1;
  if (rest_.starts_with("<<") || rest_.starts_with(">>")) length = 2;
  const std::string_view token = rest_.substr(0, length);
  rest_.remove_prefix(token.size());
  return std::exchange(next_, token);
}

bool Lexer::accept(std::string_view token) {
  if (next_ != token) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) refuse();
}

void Lexer::refuse() const {
  fail(Status::unsupported, {}, "the host device cannot read the PTX at '{}{}'", next_,
       rest_.substr(0, std::min<size_t>(rest_.find('\n'), 60)));
}

void Lexer::skip_past(std::string_view token) {
  while (!next_.empty() && take() != token) {
  }
}

std::string_view Lexer::take_braces() {
  const char* start = next_.data();
  for (int depth = 0; !next_.empty();) {
    const std::string_view token = take();
    depth += int{token == "{"} - int{token == "}"};
    if (depth == 0) return {start, token.data() + token.size()};
  }
  refuse();
}

std::vector<std::string_view> Lexer::take_modifiers() {
  std::vector<std::string_view> modifiers;
  while (next_.starts_with('.')) {
    for (const std::string_view part : split(take().substr(1), '.')) modifiers.push_back(part);
  }
  return modifiers;
}

uint64_t Lexer::take_integer() {
  const Operand operand = take_primary(0);
  if (operand.kind != Operand::Kind::number) refuse();
  return operand.value;
}

Operand Lexer::take_operand() { return take_expression(0, 0); }

std::vector<Operand> Lexer::take_list(std::string_view close) { return take_list(close, 0); }

std::vector<Operand> Lexer::take_list(std::string_view close, int depth) {
  std::vector<Operand> items;
  while (!accept(close)) {
    if (!items.empty()) expect(",");
    items.push_back(take_expression(0, depth));
    if (accept("|")) items.back() = {.kind = Operand::Kind::list, .items = {items.back(), take_primary(depth)}};
  }
  return items;
}

Operand Lexer::take_expression(size_t level, int depth) {
  constexpr std::array<std::array<std::string_view, 2>, 3> operators{{{"<<", ">>"}, {"+", "-"}, {"*", "/"}}};
  if (level == operators.size()) return take_primary(depth);
  Operand left = take_expression(level + 1, depth);
  while (next_ == operators[level][0] || next_ == operators[level][1]) {
    const char symbol = take()[0];
    const Operand right = take_expression(level + 1, depth);
    if (right.kind != Operand::Kind::number) refuse();
    left.value = apply(symbol, left.value, right.value);
  }
  return left;
}

Operand Lexer::take_primary(int depth) {
  if (++depth > deepest_operand) refuse();
  if (accept("{")) return {.kind = Operand::Kind::list, .items = take_list("}", depth)};
  if (accept("generic") || accept("+")) return take_primary(depth);
  if (accept("WARP_SZ")) return number(32);
  if (accept("_")) return {.kind = Operand::Kind::sink};
  if (accept("(")) {
    std::vector<Operand> items = take_list(")", depth);
    return items.size() == 1 ? items[0] : Operand{.kind = Operand::Kind::list, .items = std::move(items)};
  }
  if (accept("[")) {
    std::vector<Operand> parts = take_list("]", depth);
    if (parts.empty()) refuse();
    parts[0].is_address = true;
    if (parts.size() > 1) parts[0].items = std::move(parts.back().items);
    return parts[0];
  }
  if (next_ == "-" || next_ == "!" || next_ == "~") {
    const char symbol = take()[0];
    Operand operand = take_primary(depth);
    if (operand.kind != Operand::Kind::number) {
      operand.is_negated = true;
    } else if (operand.bytes > 0) {
      operand.value ^= uint64_t{1} << (8 * operand.bytes - 1);
    } else {
      operand.value = symbol == '-' ? -operand.value : symbol == '~' ? ~operand.value : uint64_t{operand.value == 0};
    }
    return operand;
  }
  if (word_length(next_) == 0) refuse();
  if (!is_digit(next_[0])) return {.kind = Operand::Kind::symbol, .name = take()};
  const std::optional<Operand> parsed = parse_number(next_);
  if (!parsed) refuse();
  take();
  return *parsed;
}

}  // namespace kiln::ptx
