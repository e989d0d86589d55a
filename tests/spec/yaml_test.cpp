#include "spec/yaml.hpp"

#include "support/checks.hpp"

namespace kiln::test {
namespace {

std::string shape_of(const Node& node) {
  if (!node.is_list() && !node.is_map()) return node.is_scalar() ? node.scalar : "~";
  std::vector<std::string> parts;
  for (const auto& child : node.children)
    parts.push_back((node.is_map() ? child.name + "=" : "") + shape_of(*child.value));
  return "{" + join(parts, "|") + "}";
}

std::string parsed(const std::string& text) {
  std::string shape;
  const std::string error = error_from([&] { shape = shape_of(*parse_yaml(decode_text(text), "f", {})); });
  return shape.empty() ? error : shape;
}

TEST_CASE("items that YAML splits inside brackets are rejoined") {
  CHECK(parsed("[ceil_div(N, 256), min(a, max(b, c)), N < 4, 1]") == "{ceil_div(N, 256)|min(a, max(b, c))|N < 4|1}");
  CHECK(parsed("{M: ceil_div(N, 2), P: ceil_div(Q, 2)}") == "{M=ceil_div(N, 2)|P=ceil_div(Q, 2)}");
  CHECK(parsed("{kernel: k<T, N>, map: out(b, i)}") == "{kernel=k<T, N>|map=out(b, i)}");
}

TEST_CASE("anchors and merge keys work") {
  CHECK(parsed("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}") == "{a={p=1|q=2}|b={p=1|q=3}}");
}

TEST_CASE("byte order marks, CRLF and UTF-16 read as plain text does") {
  using namespace std::string_literals;
  for (const std::string& text : {"\xef\xbb\xbfk: 1\r\n"s, "\xff\xfek\0:\0 \0001\0"s, "\xfe\xff\0k\0:\0 \0001"s}) {
    CHECK(parsed(text) == "{k=1}");
  }
}

TEST_CASE("where quoting is the cure, the error shows the quoted line") {
  CHECK_HAS(parsed("a: 1\nwhen: !small\n"), "f:2: YAML reads a leading '!' as a tag");
  CHECK_HAS(parsed("when: !small\n"), "when: \"!small\"");
  CHECK_HAS(parsed("when: ! small\n"), "when: \"! small\"");
  CHECK_HAS(parsed("args: [K[:, 0:k], n]\n"), "args: [\"K[:, 0:k]\", n]");
  CHECK_HAS(parsed("shared: a ? b : c\n"), "shared: \"a ? b : c\"");
}

TEST_CASE("a syntax error that is hard to see is named") {
  CHECK_HAS(parsed("```yaml\na: 1\n```\n"), "f:1: this is a Markdown fence");
  CHECK_HAS(parsed("a:\xc2\xa0x\nb: 2\n"), "f:1: this line has a no-break space");
  CHECK_HAS(parsed("a:\xc2\xa0x\n\n# more\nb: 2\n"), "f:1: this line has a no-break space");
  CHECK_HAS(parsed("a:\n\t- b: 1\n"), "f:2: this line is indented with a tab");
}

TEST_CASE("YAML that would lose data or never end is refused") {
  CHECK(parsed("a: 1\nb: 2\na: 3\n") == "f:3: duplicate key 'a'; it is already on line 1");
  CHECK_HAS(parsed("a: 1\n---\nb: 2\n"), "one YAML document");
  CHECK_HAS(parsed("a: &x [*x]\n"), "inside the node that it refers to");
  CHECK_HAS(parsed(","), "f:1: ");
  CHECK_HAS(parsed(""), "empty");
  CHECK_HAS(parsed(std::string(100, '[') + std::string(100, ']')), "--max-spec-depth");

  std::string bomb = "k0: &k0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i)
    bomb += kiln::format("k{0}: &k{0} [*k{1}, *k{1}, *k{1}, *k{1}, *k{1}, *k{1}]\n", i, i - 1);
  CHECK_HAS(parsed(bomb), "--max-spec-nodes");
}

}  // namespace
}  // namespace kiln::test
