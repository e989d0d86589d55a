#include <library_types.h>

#include "os/files.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

TEST_CASE("dtypes have PyTorch's names too") {
  CHECK(parse_dtype("torch.float8_e4m3fn") == DType::f8_e4m3);
  CHECK(parse_dtype("torch.long") == DType::i64);
  CHECK(parse_dtype("torch.bool") == DType::boolean);
  CHECK(parse_dtype("uint16") == DType::u16);
  CHECK_FALSE(parse_dtype("long"));
  CHECK_FALSE(parse_dtype(""));
}

TEST_CASE("the dtype table has CUDA's codes") {
  CHECK(info_of(DType::bf16).cuda == CUDA_R_16BF);
  CHECK(info_of(DType::u64).cuda == CUDA_R_64U);
  CHECK(info_of(DType::f8_e4m3).cuda == CUDA_R_8F_E4M3);
}

DEVICE_TEST_CASE("every dtype goes through files, maps, kernels, copies and fills") {
  const Sandbox box(device);
  const std::string spec = read_file(source_path("tests/fixtures/kernels/every_dtype.yaml"));
  for (const DTypeInfo& info : dtype_table()) {
    if (info.dtype == DType::boolean) continue;
    const std::string name(info.name);
    INFO(name);
    box.save("x.npy", info.dtype, {4}, {0, 1, 2, 3});
    const std::string typed = replace_all(replace_all(spec, ": E", ": " + name), "<E>", "<" + name + ">");
    REQUIRE(box.run_spec(typed, "--input x=x.npy --output-dir out").verdict() == "ok");
    CHECK(box.load("out/doubled.npy").values(0, 4) == std::vector<double>{0, 2, 4, 6});
    CHECK(box.load("out/evens.npy").values(0, 4) == std::vector<double>{0, 3, 2, 3});
  }
}

DEVICE_TEST_CASE("an 8-bit float can be T, and a wrong kernel or a stray read in it fails") {
  const Sandbox box(device);
  const auto verdict = [&](const std::string& dtype, const std::string& value) {
    return box
        .run_spec(kiln::format(R"(
dims: {{N: 256}}
dtypes: [f32, torch.float8_e4m3fn, f8_e5m2]
inputs: {{x: [N]}}
outputs: {{y: [N]}}
reference: {{steps: [{{map: y(i), code: return 1.3 * x(i);}}]}}
variants:
  v:
    steps:
      - {{kernel: k<T>, grid: [1], block: [N], args: [x, y], code: "template <class T>
          __global__ void k(const T* x, T* y) {{ int i = threadIdx.x; y[i] = T({}); }}"}}
)",
                               value),
                  "--dtype " + dtype)
        .verdict();
  };
  for (const char* dtype : {"f8_e4m3", "float8_e5m2"}) {
    CHECK(verdict(dtype, "1.3f * float(x[i])") == "ok");
    CHECK_HAS(verdict(dtype, "2 * float(x[i])"), "wrong_result");
    CHECK(verdict(dtype, "1.3f * float(x[i]) + 0 * float(x[i + 1])") != "ok");
  }
}

TEST_CASE("64-bit integers are compared by every bit, and a spec may use a dtype's name") {
  const Outcome outcome = Sandbox().run_spec(R"(
dims: {u16: 2}
outputs: {y: {shape: [u16], dtype: u64}}
reference: {steps: [{map: y(i), code: return ~0ull;}]}
variants: {v: {steps: [{map: y(i), code: return ~0ull - i;}]}}
)");
  CHECK_HAS(outcome.verdict(), "wrong_result");
}

}  // namespace
}  // namespace kiln::test
