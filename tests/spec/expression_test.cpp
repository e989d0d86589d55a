#include "spec/expression.hpp"

#include <random>

#include "spec/view.hpp"
#include "support/checks.hpp"

namespace kiln::test {
namespace {

Scope example_scope() {
  return {.values = {{"N", int64_t{100}}, {"a", 0.5}, {"T", DType::f32}}, .tensors = {{"K", DType::f32, {4, 10, 6}}}};
}

std::string value_of(const std::string& text) {
  std::string value;
  const std::string error =
      error_from([&] { value = to_source(Expression(text, {"f", 3}, {}).value(example_scope())); });
  return value.empty() ? error : value;
}

TEST_CASE("expressions follow C") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"1 + 2 * 3 << 1", "14"},   {"-7 / 2", "-3"},
      {"-7 % 2", "-1"},           {"10 - 3 - 2", "5"},
      {"N > 4 ? 1 : 1 / 0", "1"}, {"0 && 1 / 0", "0"},
      {"!N || N == 100", "1"},    {"a * N", "50.0"},
      {"1e-5", "1e-05"},          {"1_000 + 010 + 0x10", "1026"},
      {"ceil_div(N, 7)", "15"},   {"ceil_div(-7, 2)", "-3"},
      {"round_up(N, 16)", "112"}, {"next_pow2(N)", "128"},
      {"log2(N)", "6"},           {"sqrt(N) / 4", "2.5"},
      {"floor(sqrt(17))", "4"},   {"min(N, 7, 9) + max(1, 2)", "9"},
      {"sizeof(T)", "4"},         {"T == f32 ? f64 : T", "double"},
      {"T != f16", "1"},          {"stride(K, 0)", "60"},
      {"stride(K, -1)", "1"},     {"0 ? 1 : 0 ? 2 : 3", "3"}};
  for (const auto& [text, expected] : cases) CHECK(value_of(text) == expected);
}

TEST_CASE("a bad expression names its cause and place") {
  CHECK(value_of("N / 0") == "f:3: in 'N / 0': division by zero");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"1 << 63", "overflows"},
      {"9223372036854775807 + 1", "overflows"},
      {"(-9223372036854775807 - 1) / -1", "overflows"},
      {"99999999999999999999", "does not fit"},
      {"1e308 * 10", "not a finite"},
      {"N +", "expected a number or a name at the end"},
      {"N N", "expected an operator"},
      {"ceildiv(N, 2)", "did you mean 'ceil_div'"},
      {"min(N)", "takes 2 arguments"},
      {"n", "did you mean 'N'"},
      {"T + 1", "is a type"},
      {"K * 2", "is a tensor"},
      {"a % 2", "not a whole number"},
      {"0x", "not a number"},
      {std::string(200, '(') + "1" + std::string(200, ')'), "--max-expression-depth"},
      {std::string(5000, '1'), "--max-expression-bytes"}};
  for (const auto& [text, expected] : cases) CHECK_HAS(value_of(text), expected);
}

TEST_CASE("random text is a value or an error, and nothing worse") {
  const std::vector<std::string> tokens{"N", "a",  "T", "K", "1",  "0",    "63",      "(",     ")",
                                        "[", "]",  ",", ":", "?",  "-",    "+",       "*",     "/",
                                        "%", "<<", "<", "!", "==", "min(", "stride(", "log2(", "."};
  std::mt19937 random(1);
  int values = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    std::string text;
    for (auto length = random() % 7 + 1; length > 0; --length) text += tokens[random() % tokens.size()];
    values += int{!value_of(text).starts_with("f:3: in '")};
  }
  CHECK(values > 500);
}

TEST_CASE("slices are clamped as NumPy clamps them") {
  const auto view = [](const std::string& text) {
    const View found = evaluate_view(Expression(text, {}, {}).root(), example_scope());
    return kiln::format("{} {} {}", found.offset, to_string(found.shape), to_string(found.strides));
  };
  CHECK(view("K") == "0 [4, 10, 6] [60, 6, 1]");
  CHECK(view("K[:, 8:N, :-1]") == "48 [4, 2, 5] [60, 6, 1]");
  CHECK(view("K[-1, 1::4]") == "186 [3, 6] [24, 1]");
  CHECK(view("K[1, N > 1 ? 2 : 3 : 5]") == "72 [3, 6] [6, 1]");
  CHECK(view("K[:, 7:3]") == "0 [4, 0, 6] [60, 6, 1]");
  CHECK_HAS(error_from([&] { view("K[4]"); }), "index 4 is outside axis 0");
  CHECK_HAS(error_from([&] { view("K[0, 0, 0, 0]"); }), "has 3 axes");
}

}  // namespace
}  // namespace kiln::test
