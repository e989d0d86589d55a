#include <algorithm>
#include <set>

#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

/// A spec whose output `y` is a copy of the input `x`, which comes after `before`.
std::string copying_spec(const std::string& shape, const std::string& keys, const std::string& before = "") {
  return kiln::format(
      "dims: {{N: 40}}\ninputs:\n  {}\n  x: {{shape: {}, {}}}\noutputs: {{y: {}}}\n"
      "variants: {{copy: {{steps: [{{copy: {{from: x, to: y}}}}]}}}}\n",
      before, shape, keys, shape);
}

std::vector<double> drawn(const std::string& shape, const std::string& keys, const std::string& before = "",
                          int seed = 1) {
  const Sandbox box;
  REQUIRE(box.run_spec(copying_spec(shape, keys, before), kiln::format("--output-dir . --seed {}", seed)).verdict() ==
          "ok");
  const Array y = box.load("y.npy");
  return y.values(0, y.count());
}

TEST_CASE("a permutation has each value once in each row, and changes with the seed") {
  const std::vector<double> rows = drawn("[2, N]", "dtype: i32, init: permutation");
  const std::set<double> first(rows.begin(), rows.begin() + 40);
  CHECK((first.size() == 40 && *first.begin() == 0 && *first.rbegin() == 39));
  CHECK(std::is_permutation(rows.begin(), rows.begin() + 40, rows.begin() + 40));
  CHECK(!std::equal(rows.begin(), rows.begin() + 40, rows.begin() + 40));
  CHECK(rows != drawn("[2, N]", "dtype: i32, init: permutation", "", 2));
  const std::vector<double> some = drawn("[N]", "dtype: i32, init: {permutation: 50, sorted: true}");
  CHECK(std::ranges::adjacent_find(some, std::greater_equal{}) == some.end());
  CHECK((some.back() > 39 && some.back() < 50));
}

TEST_CASE("CSR offsets rise to their total, and indices rise within each row") {
  const std::vector<double> offsets = drawn("[N + 1]", "dtype: i32, init: {csr_offsets: 200}");
  CHECK((offsets.front() == 0 && offsets.back() == 200 && std::ranges::is_sorted(offsets)));
  const std::vector<double> columns = drawn("[12]", "dtype: i32, init: {csr_indices: 4, offsets: starts}",
                                            "starts: {shape: [4], dtype: i32, init: {values: [0, 4, 4, 12]}}");
  CHECK(columns == std::vector<double>{0, 1, 2, 3, 0, 0, 1, 1, 2, 2, 3, 3});
}

TEST_CASE("a table is repeated along leading axes, and a weight is scaled by its fan-in") {
  CHECK(drawn("[2, 1, 2]", "dtype: i32, init: {values: [[N, -1]]}") == std::vector<double>{40, -1, 40, -1});
  for (const auto& [keys, bound] : {std::pair{"init: fan_in", 0.1}, {"init: {fan_in: 4}", 0.5}}) {
    const auto [least, most] = std::ranges::minmax(drawn("[N, 25, 4]", keys));
    CHECK((least >= -bound && least < -0.99 * bound && most <= bound && most > 0.99 * bound));
  }
}

TEST_CASE("structured inputs that cannot be made say why") {
  for (const auto& [keys, message] :
       {std::pair{"init: {permutation: 39}", "4: a row of 'x' cannot have 40 different values below 39"},
        {"dtype: i8, init: {permutation: 200}", "'x' is i8, which cannot hold 199"},
        {"dtype: bf16, init: {csr_offsets: 1001}", "cannot hold 1001"},
        {"init: {csr_offsets: -1}", "cannot go from 0 to -1"},
        {"init: {csr_indices: 4}", "go together"},
        {"init: {csr_indices: 4, offsets: x}", "declare the offsets before"},
        {"init: {csr_indices: 4, offsets: w}", "'w' must rise from 0 to 40"},
        {"init: {values: [1, 2]}", "the values have the shape [2]"},
        {"init: {values: [[1, 2], [3]]}", "a list of 2"},
        {"dtype: i32, init: {values: 0.5}", "cannot hold 0.5"},
        {"dtype: i32, init: fan_in", "needs floats"}}) {
    CHECK_HAS(Sandbox().run_spec(copying_spec("[N]", keys, "w: [3]")).verdict(), message);
  }
}

}  // namespace
}  // namespace kiln::test
