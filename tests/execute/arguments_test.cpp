// Each kind of argument, layout and launch that a spec can describe.
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

/// The problem is out = 2 x. The step has these keys, and its kernel is in k.cu.
std::string argument_spec(std::string_view keys, std::string_view x = "[8, 32]", std::string_view out = "[8, 32]") {
  return kiln::format(R"yaml(dims: {{N: 256}}
inputs: {{x: {}}}
outputs: {{out: {}}}
reference: {{steps: [{{map: "out(i, j)", code: "return 2 * x(i, j);"}}]}}
variants:
  mine:
    steps:
      - {{kernel: k, source: k.cu, grid: 1, block: 256, {}}}
)yaml",
                      x, out, keys);
}

std::string compile_verdict(const Sandbox& box, std::string_view yaml, const std::string& flags = "") {
  box.write("spec.yaml", yaml);
  return box.kiln("compile spec.yaml --json " + flags).verdict();
}

DEVICE_TEST_CASE("structs, vectors, enums, tables and large numbers reach the kernel") {
  const Sandbox box(device);
  box.write("k.cu", R"(enum class Mode : short { once, twice };
struct Part { const float* from; float weight; };
struct Params { char unset; Mode mode; Part parts[2]; struct { float* to; } inner; float3 v; };
__global__ void k(const __grid_constant__ Params p, const float* const* table, const Part* more,
                  unsigned long long seed, float limit) {
  const int i = threadIdx.x;
  const bool arrived = p.unset == 0 && p.mode == Mode::twice && p.v.x == 1 && p.v.z == 3 && table[0] == nullptr &&
                       seed == 0x9E3779B97F4A7C15 && limit < -3e38f;
  float sum = table[1][i] + more[1].weight * more[1].from[i];
  for (const Part& part : p.parts) sum += part.weight * part.from[i];
  p.inner.to[i] = arrived ? sum : 0;
})");
  const auto spec = [](std::string_view first) {
    return argument_spec(kiln::format(
        "args: [{}, [null, x], [{{weight: 9}}, {{from: x, weight: 1}}], 0x9E3779B97F4A7C15, -inf]", first));
  };
  CHECK(box.run_spec(
               spec("{mode: 1, parts: [{from: x, weight: 1}, {from: x, weight: -1}], inner: {to: out}, v: [1, 2, 3]}"))
            .verdict() == "ok");
  CHECK_HAS(compile_verdict(box, spec("{v: [1, 2]}")), "its member 'v': it has 2 values, and float3 has 3");
  CHECK_HAS(compile_verdict(box, spec("{mode: 70000}")), "its member 'mode': it is 70000, which does not fit Mode");
  CHECK_HAS(compile_verdict(box, spec("{nope: 1}")), "spec.yaml:8: class \"Params\" has no member \"nope\"");
  CHECK_HAS(compile_verdict(box, spec("[1, 2]")), "name the members");
}

TEST_CASE("a tensor map is held to the driver's rules when it is compiled") {
  const Sandbox box;
  box.write("k.cu", "#include <cuda.h>\n__global__ void k(const __grid_constant__ CUtensorMap map) {}");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{tensor_map: x, box: [8, 32], swizzle: 128}", "ok"},
      {"{tensor_map: 'x[2:, 4:]', box: [1, 4], nan_fill: true, l2_promotion: 256}", "ok"},
      {"x", "write {tensor_map: x, box: [...]}"},
      {"{tensor_map: x, box: [8]}", "the tensor has 2 axes"},
      {"{tensor_map: x, box: [8, 3]}", "must be a multiple of 16"},
      {"{tensor_map: x, box: [300, 4]}", "must be from 1 to 256"},
      {"{tensor_map: x, box: [8, 32], swizzle: 64}", "more than the swizzle of 64"},
      {"{tensor_map: x, box: [8, 32], swizzle: 100}", "'swizzle' is 100"},
      {"{tensor_map: 'x[:, 1:]', box: [8, 4]}", "starts at byte 4"},
      {"{tensor_map: x, box: [8, 4], swizle: 32}", "did you mean 'swizzle'"}};
  for (const auto& [argument, expected] : cases) {
    CHECK_HAS(compile_verdict(box, argument_spec("args: [" + argument + "]")), expected);
  }
  const std::string right = "args: [" + cases[0].first + "]";
  CHECK_HAS(compile_verdict(box, argument_spec(right, "{shape: [8, 32], strides: [33, 1]}")), "pad the rows");
  CHECK_HAS(compile_verdict(box, argument_spec(right), "--arch sm_80"),
            "unsupported: spec.yaml:8: tensor maps need sm_90");
}

DEVICE_TEST_CASE("tensors may be padded or transposed, and their gaps are guarded") {
  const Sandbox box(device);
  const std::string spec = argument_spec("args: [x, out, 'stride(x, 1)', 'stride(out, 0)']",
                                         "{shape: [8, 32], strides: [1, 9]}", "{shape: [8, 32], strides: [40, 1]}");
  const auto run = [&](std::string_view more) {
    box.write("k.cu", kiln::format("__global__ void k(const float* x, float* out, int ldx, int ldo) {{\n"
                                   "  const int i = threadIdx.x / 32, j = threadIdx.x % 32;\n"
                                   "  out[i * ldo + j] = 2 * x[i + j * ldx];\n  {}\n}}",
                                   more));
    return box.run_spec(spec).verdict();
  };
  CHECK(run("") == "ok");
  CHECK_HAS(run("if (threadIdx.x == 0) out[33] = 0;"), "at element 33 of the memory of 'out', in a gap");
  CHECK_HAS(run("out[i * ldo + j] += 0 * x[8];"), "wrong_result");
  CHECK_HAS(compile_verdict(box, argument_spec("args: []", "{shape: [8, 32], strides: [31, 1]}")),
            "elements of 'x' overlap");
  CHECK_HAS(compile_verdict(box, argument_spec("args: []", "{shape: [8, 32], strides: [1]}")), "takes 2 values, not 1");
}

TEST_CASE("a dependent launch needs sm_90") {
  const Sandbox box;
  box.write("k.cu", "__global__ void k() {}");
  CHECK(compile_verdict(box, argument_spec("dependent: true")) == "ok");
  CHECK_HAS(compile_verdict(box, argument_spec("dependent: true"), "--arch sm_80"), "a dependent launch needs sm_90");
}

}  // namespace
}  // namespace kiln::test
