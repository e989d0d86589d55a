#include "plan/plan.hpp"

#include "support/checks.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

constexpr std::string_view problem_text =
    "dims: {N: {default: 8, range: [1, 64], multiple_of: 2}, H: N / 2, F: {fixed: 3}}\n"
    "inputs: {x: [N, N]}\n"
    "outputs: {out: [F, N, N]}\n";

Plan plan_of(const std::string& yaml, const std::vector<Named<std::string>>& settings = {}) {
  const Spec spec = parse_spec(yaml, "s.yaml", {});
  InstanceOptions choices;
  for (const auto& [name, value] : settings) choices.settings.push_back({name, {value, {}, {}}});
  const Instance instance = instantiate(spec, choices, nominal_target("sm_90"));
  if (spec.variants.empty()) return {.tensors = instance.scope.tensors};
  const VariantSpec& variant = spec.variants[0];
  return build_plan(variant.plan, instance, {.params = resolve_params(variant, instance, choices.settings)}, {});
}

/// The step is on line 7.
std::string with_step(const std::string& step) {
  return std::string(problem_text) + "variants:\n  v:\n    steps:\n      - " + step;
}

TEST_CASE("a mistake in a spec is reported at its line") {
  const std::string head(problem_text);
  const std::vector<std::pair<std::string, std::string>> cases{
      {head + "varaints: {}", "s.yaml:4: unknown key 'varaints' in the spec; did you mean 'variants'?"},
      {head + "version: 2", "s.yaml:4: the spec has format version 2"},
      {head + "dtypes: [i32]", "s.yaml:4: T is one of"},
      {head + "scalars: {N: 1}", "s.yaml:4: the scalar 'N' clashes with the dim 'N'"},
      {head + "constraints: [N > 10]", "s.yaml:4: the constraint 'N > 10' does not hold (N = 8)"},
      {head + "baseline: fast", "s.yaml:4: the baseline 'fast' is not a variant"},
      {head + "cases: {big: {n: 4}}", "s.yaml:4: unknown key 'n' in the case 'big'; did you mean 'N'?"},
      {head + "verify: {steps: []}", "s.yaml:4: 'verify' needs 'errors'"},
      {"dims: {A: B, B: A}\noutputs: {o: [A]}", "s.yaml:1: the dim 'A' depends on itself"},
      {"outputs:\n  o: [1 << 40, 1 << 40]", "s.yaml:2: a tensor of shape"},
      {"outputs:\n  o: [1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]", "--max-rank"},
      {"outputs:\n  o:\n\n\nname: x", "s.yaml:2: the shape of 'o' must be a list"},
      {"problem: pose_transform\ndims: {N: 1}", "s.yaml:2: 'dims' belongs to the problem"},
      {"problem: pose_transfrom", "s.yaml:1: 'pose_transfrom' is neither a file nor a bundled problem; did you mean"},
      {with_step("gem: {}"), "s.yaml:7: unknown step 'gem'; did you mean 'gemm'?"},
      {with_step("{copy: {from: y, to: out}, when: 0}"), "s.yaml:7: unknown name 'y'"},
      {with_step("copy: {from: x, to: out}"), "s.yaml:7: cannot copy shape [8, 8] to shape [3, 8, 8]"},
      {with_step("cholesky: {a: x}"), "s.yaml:7: this step writes the input 'x'"},
      {with_step("gemm: {a: x, b: 'x[:H]', c: out}"), "s.yaml:7: gemm cannot multiply [8, 8] by [4, 8]"},
      {with_step("gemm: {a: x, b: out, c: out}"), "s.yaml:7: 'out' overlaps the result"},
      {with_step("{map: out(i), code: x}"), "s.yaml:7: 'out' has 3 axes, and the map names 1 index"},
      {with_step("{kernel: k, grid: 1, block: 1}"), "s.yaml:7: a kernel step needs either 'source'"},
      {with_step("{kernel: k, grid: -1, block: 1, code: x}"), "s.yaml:7: grid x is -1"},
      {with_step("{for: k, range: [0, 1 << 60], steps: []}"), "--max-steps"},
      {with_step("{for: k, range: [0, 1, 0], steps: []}"), "s.yaml:7: a loop's step cannot be 0"}};
  for (const auto& [yaml, expected] : cases) CHECK_HAS(error_from([&] { plan_of(yaml); }), expected);
}

TEST_CASE("dims obey their ranges, and fixed or derived ones cannot be set") {
  const auto with = [](const std::string& name, const std::string& value) {
    return error_from([&] { plan_of(std::string(problem_text), {{name, value}}); });
  };
  CHECK(to_string(plan_of(std::string(problem_text), {{"N", "2 * 5"}}).tensors[1].shape) == "[3, 10, 10]");
  CHECK_HAS(with("N", "66"), "outside its range [1, 64]");
  CHECK_HAS(with("N", "7"), "not a multiple of 2");
  CHECK_HAS(with("F", "4"), "fixed at 3");
  CHECK_HAS(with("H", "5"), "derived as N / 2 = 4");
  CHECK(with("H", "4") == "no error");
}

TEST_CASE("template arguments and defines are specialised, and nothing else is") {
  const Plan plan =
      plan_of(with_step("{kernel: 'ns::k<T, ceil_div(N, 3), Tile<N, 2>, float4, true>', grid: 1, block: 1, code: x,\n"
                        "         defines: {A: N * 2, B: unsigned int, C: real, E: 1.5f, G: 0xffffffff}}"));
  CHECK(plan.kernels.at(0).name == "ns::k<float, 3, Tile<8, 2>, float4, true>");
  std::string defines;
  for (const auto& [name, value] : plan.kernels[0].defines) defines += kiln::format("{}={};", name, value);
  CHECK(defines == "A=16;B=unsigned int;C=float;E=1.5f;G=0xffffffff;");
}

TEST_CASE("loops unroll, share their kernels, and drop empty grids") {
  const Plan plan =
      plan_of(with_step("{for: k, range: [N, -1, -2], let: {odd: k / 2 % 2},\n"
                        "         steps: [{kernel: f<odd>, grid: k, block: 1, code: x, args: [k, null]}]}"));
  REQUIRE(plan.steps.size() == 4);
  CHECK(plan.kernels.size() == 2);
  CHECK(std::get<Launch>(plan.steps[3].action).geometry.grid.x == 2);
}

TEST_CASE("constants are seen throughout their own file, and in no other") {
  const Sandbox box;
  box.write("base.yaml", R"(
constants: {TILE: 4, TWO_TILES: 2 * TILE}
dims: {N: TWO_TILES}
outputs: {y: [N]}
reference: {steps: [{map: y(i), code: return TILE;}]}
)");
  const auto verdict = [&](const std::string& constants, const std::string& value) {
    return box
        .run_spec(kiln::format("problem: base.yaml\nconstants: {{{}}}\n"
                               "variants: {{v: {{params: {{P: '{}'}}, steps: [{{map: y(i), code: return P;}}]}}}}",
                               constants, value))
        .verdict();
  };
  CHECK(verdict("TILE: 2", "2 * TILE") == "ok");
  CHECK(verdict("", "clamp(9, 1, 4)") == "ok");
  CHECK(verdict("", "blocks_per_sm(128, 128)") == "ok");
  CHECK(verdict("", "blocks_per_sm(32, 32, 50000)") == "ok");
  CHECK_HAS(verdict("", "blocks_per_sm(0, 32)"), "cannot take 0 threads");
  CHECK_HAS(verdict("", "TILE"), "unknown name 'TILE'");
  CHECK_HAS(verdict("N: 1", "4"), "spec.yaml:2: the constant 'N' clashes with the dim 'N'");
}

}  // namespace
}  // namespace kiln::test
