// Seeded, so that every run tries the same cases. tools/fuzz goes further.
#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <algorithm>
#include <sstream>

#include "fuzz/targets.hpp"
#include "plan/instance.hpp"
#include "support/sandbox.hpp"
#include "tensor/element.hpp"
#include "tensor/npy.hpp"
#include "tensor/tensor_file.hpp"

namespace kiln::test {
namespace {

void for_all(int cases, const std::function<void()>& property) {
  rc::detail::TestParams params;
  params.seed = 1;
  params.maxSuccess = cases;
  rc::detail::TestListenerAdapter silent;
  const auto result = rc::detail::checkTestable([&] { property(); }, rc::detail::TestMetadata{}, params, silent);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  CHECK_MESSAGE(result.is<rc::detail::SuccessResult>(), report.str());
}

int64_t below(int64_t end) { return *rc::gen::resize(100, rc::gen::inRange<int64_t>(0, end)); }

/// An expression with no more brackets than it needs, and its value unless it overflows.
struct Formula {
  std::string text;
  std::optional<int64_t> value;
  int binding = 9;
};

Formula any_formula(int depth) {
  if (depth == 0 || below(5) == 0) {
    const int64_t value = below(4) == 0 ? below(INT64_MAX) : below(50);
    return below(5) == 0 ? Formula{"N", 37} : Formula{std::to_string(value), value};
  }
  constexpr auto operators = std::to_array<std::pair<std::string_view, int>>(
      {{"*", 4}, {"+", 3}, {"-", 3}, {"<", 2}, {"==", 1}, {"min", 9}, {"max", 9}});
  const auto [sign, binding] = operators.at(below(operators.size()));
  const Formula left = any_formula(depth - 1);
  const Formula right = any_formula(depth - 1);
  const auto operand = [](const Formula& part, int least) {
    return part.binding < least ? "(" + part.text + ")" : part.text;
  };
  Formula whole{binding == 9 ? kiln::format("{}({}, {})", sign, left.text, right.text)
                             : kiln::format("{} {} {}", operand(left, binding), sign, operand(right, binding + 1)),
                std::nullopt, binding};
  if (!left.value || !right.value) return whole;
  __extension__ using Wide = __int128;
  const Wide a = *left.value;
  const Wide b = *right.value;
  const std::map<std::string_view, Wide> values{{"*", a * b},           {"+", a + b},         {"-", a - b},
                                                {"<", Wide{a < b}},     {"==", Wide{a == b}}, {"min", std::min(a, b)},
                                                {"max", std::max(a, b)}};
  if (const Wide value = values.at(sign); value >= INT64_MIN && value <= INT64_MAX)
    whole.value = static_cast<int64_t>(value);
  return whole;
}

TEST_CASE("an expression has the value that wide arithmetic gives, or reports an overflow") {
  for_all(2000, [] {
    const Formula formula = any_formula(4);
    RC_LOG() << formula.text;
    std::optional<int64_t> value;
    const auto error = attempt([&] { value = Expression(formula.text, {"a", 1}, {}).integer({{{"N", int64_t{37}}}}); });
    RC_ASSERT(value == formula.value);
    if (error) RC_ASSERT(contains(error->what(), "overflow"));
  });
}

TEST_CASE("a spec means the same in any style and order") {
  for_all(300, [] {
    std::vector<std::string> dims;
    std::vector<std::string> names;
    Shape shape(1 + below(4));
    for (int64_t& extent : shape) {
      extent = below(5000);
      const std::string& name = names.emplace_back(kiln::format("D{}", names.size()));
      const std::array forms{kiln::format("{}", extent), kiln::format("'{:#x}'", extent),
                             kiln::format("{{default: {}}}", extent),
                             kiln::format("{{fixed: {}_{:03} - 1000}}", extent / 1000 + 1, extent % 1000)};
      dims.push_back(name + ": " + forms.at(below(forms.size())));
    }
    std::ranges::rotate(dims, dims.begin() + below(std::ssize(dims)));
    std::vector<std::string> keys{
        below(2) == 0 ? "dims: {" + join(dims) + "}" : "dims:  # sizes\n  " + join(dims, "\n  "),
        below(2) == 0 ? "outputs: {y: [" + join(names) + "]}"
                      : "outputs:\n  y:\n    shape:\n    - " + join(names, "\n    - "),
        std::array{"dtypes: [f64]", "dtypes: float64", "dtypes:\n- fp64"}.at(below(3))};
    std::ranges::rotate(keys, keys.begin() + below(3));
    const std::string text = join(keys, below(2) == 0 ? "\n" : "\n\n");
    RC_LOG() << text;
    const Tensor tensor =
        instantiate(parse_spec(text, "a.yaml", {}), {}, nominal_target(default_arch)).scope.tensors.at(0);
    RC_ASSERT(tensor.shape == shape);
    RC_ASSERT(tensor.dtype == DType::f64);
  });
}

TEST_CASE("a matrix comes back bit for bit from .npy, safetensors and text") {
  const Sandbox box;
  for_all(200, [&] {
    const auto [dtype, tag] =
        std::array{std::pair{DType::f16, "F16"}, std::pair{DType::bf16, "BF16"}, std::pair{DType::f32, "F32"},
                   std::pair{DType::f64, "F64"}, std::pair{DType::i32, "I32"},   std::pair{DType::u8, "U8"}}
            .at(below(6));
    const Array array(dtype, {1 + below(5), 1 + below(5)});
    const char separator = std::string_view(",\t; ").at(below(4));
    std::string text = join(std::vector<std::string>(array.shape[1], "heading"), {&separator, 1}) + "\n";
    for (int64_t at = 0; at < array.count(); ++at) {
      const double value = static_cast<double>(below(2'000'001) - 1'000'000) / 77;
      encode(dtype, &value, 1, array.data(at));
      text += kiln::format("{}{}", array.at(at), (at + 1) % array.shape[1] == 0 ? '\n' : separator);
    }
    box.write("a.csv", text);
    write_npy(box.path("a.npy"), array);
    const std::string header = kiln::format(R"({{"a": {{"dtype": "{}", "shape": {}, "data_offsets": [0, {}]}}}})", tag,
                                            to_string(array.shape), array.bytes());
    box.write("a.safetensors", std::string(1, static_cast<char>(header.size())) + std::string(7, '\0') + header +
                                   std::string(reinterpret_cast<const char*>(array.data()), array.bytes()));
    for (const char* name : {"a.npy", "a.safetensors", "a.csv"}) {
      const Array read = read_tensor_file(box.path(name), {}, {}).array;
      RC_ASSERT(read.shape == array.shape);
      RC_ASSERT(!first_difference(read.as(dtype), array));
    }
  });
}

TEST_CASE("every parser answers damaged input with a result or an error of Kiln's own") {
  for (const FuzzTarget& target : fuzz_targets()) {
    const std::vector<std::string> seeds = target.seeds(source_path(""));
    INFO(std::string(target.name));
    REQUIRE(!seeds.empty());
    for_all(200, [&] {
      std::string bytes = seeds.at(below(std::ssize(seeds)));
      for (int64_t edits = below(4); edits > 0 && !bytes.empty(); --edits) {
        bytes.replace(below(std::ssize(bytes)), below(4), below(3), static_cast<char>(below(256)));
      }
      if (below(4) == 0) bytes.resize(below(std::ssize(bytes) + 1));
      target.parse(bytes);
    });
  }
}

}  // namespace
}  // namespace kiln::test
