#include "verify/diagnosis/code_operations.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <climits>
#include <cmath>
#include <numbers>

#include "base/text.hpp"
#include "base/tokens.hpp"

namespace kiln {
namespace {

template <double (*function)(double)>
double of_one(double operand, double /*unused*/) {
  return function(operand);
}

int64_t bits(double value) { return std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : 0; }

using Gives = CodeOperation::Gives;

// NOLINTBEGIN(bugprone-narrowing-conversions, readability-implicit-bool-conversion)
constexpr auto operations = std::to_array<CodeOperation>({
    {"-", 1, Gives::like_operands, [](double a, double) -> double { return -a; }},
    {"+", 1, Gives::like_operands, [](double a, double) -> double { return a; }},
    {"!", 1, Gives::boolean, [](double a, double) -> double { return a == 0; }},
    {"~", 1, Gives::integer, [](double a, double) -> double { return -a - 1; }},
    {"||", 2, Gives::boolean, nullptr, 1},
    {"&&", 2, Gives::boolean, nullptr, 2},
    {"|", 2, Gives::integer, [](double a, double b) -> double { return bits(a) | bits(b); }, 3},
    {"^", 2, Gives::integer, [](double a, double b) -> double { return bits(a) ^ bits(b); }, 4},
    {"&", 2, Gives::integer, [](double a, double b) -> double { return bits(a) & bits(b); }, 5},
    {"==", 2, Gives::boolean, [](double a, double b) -> double { return a == b; }, 6},
    {"!=", 2, Gives::boolean, [](double a, double b) -> double { return a != b; }, 6},
    {"<", 2, Gives::boolean, [](double a, double b) -> double { return a < b; }, 7},
    {"<=", 2, Gives::boolean, [](double a, double b) -> double { return a <= b; }, 7},
    {">", 2, Gives::boolean, [](double a, double b) -> double { return a > b; }, 7},
    {">=", 2, Gives::boolean, [](double a, double b) -> double { return a >= b; }, 7},
    {"<<", 2, Gives::integer, [](double a, double b) -> double { return a * std::exp2(b); }, 8},
    {">>", 2, Gives::integer, [](double a, double b) -> double { return std::floor(a / std::exp2(b)); }, 8},
    {"+", 2, Gives::like_operands, [](double a, double b) -> double { return a + b; }, 9},
    {"-", 2, Gives::like_operands, [](double a, double b) -> double { return a - b; }, 9},
    {"*", 2, Gives::like_operands, [](double a, double b) -> double { return a * b; }, 10},
    {"/", 2, Gives::like_operands, [](double a, double b) -> double { return a / b; }, 10},
    {"%", 2, Gives::integer, [](double a, double b) -> double { return std::fmod(a, b); }, 10},
    {"abs", 1, Gives::like_operands, of_one<std::fabs>},
    {"fabs", 1, Gives::real, of_one<std::fabs>},
    {"sqrt", 1, Gives::real, of_one<std::sqrt>},
    {"cbrt", 1, Gives::real, of_one<std::cbrt>},
    {"exp", 1, Gives::real, of_one<std::exp>},
    {"exp2", 1, Gives::real, of_one<std::exp2>},
    {"expm1", 1, Gives::real, of_one<std::expm1>},
    {"log", 1, Gives::real, of_one<std::log>},
    {"log2", 1, Gives::real, of_one<std::log2>},
    {"log10", 1, Gives::real, of_one<std::log10>},
    {"log1p", 1, Gives::real, of_one<std::log1p>},
    {"sin", 1, Gives::real, of_one<std::sin>},
    {"cos", 1, Gives::real, of_one<std::cos>},
    {"tan", 1, Gives::real, of_one<std::tan>},
    {"asin", 1, Gives::real, of_one<std::asin>},
    {"acos", 1, Gives::real, of_one<std::acos>},
    {"atan", 1, Gives::real, of_one<std::atan>},
    {"sinh", 1, Gives::real, of_one<std::sinh>},
    {"cosh", 1, Gives::real, of_one<std::cosh>},
    {"tanh", 1, Gives::real, of_one<std::tanh>},
    {"erf", 1, Gives::real, of_one<std::erf>},
    {"erfc", 1, Gives::real, of_one<std::erfc>},
    {"floor", 1, Gives::real, of_one<std::floor>},
    {"ceil", 1, Gives::real, of_one<std::ceil>},
    {"trunc", 1, Gives::real, of_one<std::trunc>},
    {"round", 1, Gives::real, of_one<std::round>},
    {"rint", 1, Gives::real, of_one<std::rint>},
    {"nearbyint", 1, Gives::real, of_one<std::nearbyint>},
    {"rsqrt", 1, Gives::real, [](double a, double) -> double { return 1 / std::sqrt(a); }},
    {"normcdf", 1, Gives::real, [](double a, double) -> double { return std::erfc(-a / std::numbers::sqrt2) / 2; }},
    {"sinpi", 1, Gives::real, [](double a, double) -> double { return std::sin(std::numbers::pi * a); }},
    {"cospi", 1, Gives::real, [](double a, double) -> double { return std::cos(std::numbers::pi * a); }},
    {"isnan", 1, Gives::boolean, [](double a, double) -> double { return std::isnan(a); }},
    {"isinf", 1, Gives::boolean, [](double a, double) -> double { return std::isinf(a); }},
    {"isfinite", 1, Gives::boolean, [](double a, double) -> double { return std::isfinite(a); }},
    {"lrint", 1, Gives::integer, of_one<std::rint>},
    {"llrint", 1, Gives::integer, of_one<std::rint>},
    {"max", 2, Gives::like_operands, std::fmax},
    {"min", 2, Gives::like_operands, std::fmin},
    {"round_up", 2, Gives::integer, [](double a, double b) { return std::ceil(a / b) * b; }},
    {"fmax", 2, Gives::real, std::fmax},
    {"fmin", 2, Gives::real, std::fmin},
    {"pow", 2, Gives::real, std::pow},
    {"fmod", 2, Gives::real, std::fmod},
    {"atan2", 2, Gives::real, std::atan2},
    {"hypot", 2, Gives::real, std::hypot},
    {"copysign", 2, Gives::real, std::copysign},
});
// NOLINTEND(bugprone-narrowing-conversions, readability-implicit-bool-conversion)

const CodeOperation* find_exactly(std::string_view word, size_t operands) {
  for (const CodeOperation& operation : operations) {
    if (operation.operands == operands && operation.word == word) return &operation;
  }
  return nullptr;
}

constexpr auto named_numbers = std::to_array<std::pair<std::string_view, double>>({
    {"INFINITY", HUGE_VAL},
    {"HUGE_VAL", HUGE_VAL},
    {"NAN", NAN},
    {"FLT_MAX", FLT_MAX},
    {"DBL_MAX", DBL_MAX},
    {"FLT_MIN", FLT_MIN},
    {"FLT_EPSILON", FLT_EPSILON},
    {"M_PI", M_PI},
    {"M_E", M_E},
    {"M_SQRT2", M_SQRT2},
    {"M_SQRT1_2", M_SQRT1_2},
    {"M_2_SQRTPI", M_2_SQRTPI},
    {"M_LN2", M_LN2},
    {"M_LOG2E", M_LOG2E},
    {"INT_MAX", INT_MAX},
    {"INT_MIN", INT_MIN},
    {"true", 1},
    {"false", 0},
});

/// Whether a token is the sign or the digits of a literal's exponent.
bool continues_number(std::string_view number, std::string_view token) {
  if (!contains("0123456789.", number.substr(0, 1)) || number.starts_with("0x")) return false;
  return contains("eE", number.substr(number.size() - 1)) ? token == "-" || token == "+"
                                                          : number.ends_with('-') || number.ends_with('+');
}

}  // namespace

std::vector<std::string_view> code_tokens(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (const std::string_view token : tokenise(text)) {
    if (token.starts_with('#') && contains(token, "pragma")) continue;
    const bool touches = !tokens.empty() && tokens.back().end() == token.begin() && !is_word_character(token[0]);
    const std::string_view joined = touches ? std::string_view(tokens.back().begin(), token.end()) : "";
    if (!tokens.empty() && tokens.back().end() == token.begin() && continues_number(tokens.back(), token)) {
      tokens.back() = {tokens.back().begin(), token.end()};
    } else if (token == "::") {
      if (touches) tokens.pop_back();
    } else if (touches && is_among(joined, "++ -- += -= *= /= %= &= |= ^= << >> <<= >>= <= >= == != && || ->")) {
      tokens.back() = joined;
    } else {
      tokens.push_back(token);
    }
  }
  return tokens;
}

std::string one_line(std::string_view code, bool blank) {
  std::string line;
  const char* end = code.data();
  for (const std::string_view token : tokenise(code)) {
    line.append(token.data() == end ? "" : " ").append(blank && is_word_character(token[0]) ? "_" : token);
    end = token.data() + token.size();
  }
  return line;
}

const CodeOperation* find_operation(std::string_view word, size_t operands) {
  if (word.starts_with("__")) word.remove_prefix(2);
  const CodeOperation* found = find_exactly(word, operands);
  return found == nullptr && word.ends_with('f') ? find_exactly(word.substr(0, word.size() - 1), operands) : found;
}

std::optional<CodeNode> read_number(std::string_view token) {
  CodeNode node{.kind = CodeNode::Kind::number, .word = token};
  for (const auto& [name, value] : named_numbers) {
    if (name != token) continue;
    node.number = value;
    if (name.starts_with("INT") || name == "true" || name == "false") node.type = CodeNode::Type::integer;
    return node;
  }
  if (token.empty() || !contains("0123456789.", token.substr(0, 1))) return std::nullopt;
  const std::string digits = replace_all(std::string(token), "'", "");
  char* end = nullptr;
  node.number = std::strtod(digits.c_str(), &end);
  if (end == digits.c_str() || std::string_view(end).find_first_not_of("fFuUlL") != std::string_view::npos)
    return std::nullopt;
  if (digits.find_first_of(digits.starts_with("0x") ? ".p" : ".eE") == std::string::npos)
    node.type = CodeNode::Type::integer;
  return node;
}

double convert_to(CodeNode::Type type, double value) {
  if (type == CodeNode::Type::real) return value;
  return type == CodeNode::Type::integer ? std::trunc(value) : static_cast<double>(value != 0);
}

}  // namespace kiln
