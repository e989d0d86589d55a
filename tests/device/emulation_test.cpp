// The host device as a place to debug a kernel.
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

std::string verdict_of(std::string_view body, std::string_view keys = "grid: 2, block: 128",
                       std::string_view before = "") {
  return Sandbox().run_spec(doubling_spec(body, keys, before), "--timeout 20").verdict();
}

std::string reduction(std::string_view barrier) {
  return kiln::format(R"(
inputs: {{x: [4, 256]}}
outputs: {{sum: [4]}}
reference: {{steps: [{{map: sum(b), code: "real s = 0; for (int i = 0; i < 256; ++i) s += x(b, i); return s;"}}]}}
variants:
  tree:
    steps:
      - kernel: reduce
        grid: [4]
        block: [256]
        args: [x, sum]
        code: |
          __global__ void reduce(const float* x, float* sum) {{
            __shared__ float s[256];
            s[threadIdx.x] = x[blockIdx.x * 256 + threadIdx.x];
            __syncthreads();
            for (int half = 128; half > 0; half /= 2) {{
              if (threadIdx.x < half) s[threadIdx.x] += s[threadIdx.x + half];
              {}
            }}
            if (threadIdx.x == 0) sum[blockIdx.x] = s[0];
          }})",
                      barrier);
}

DEVICE_TEST_CASE("a reduction with its barriers is right") {
  CHECK(Sandbox(device).run_spec(reduction("__syncthreads();")).verdict() == "ok");
}

TEST_CASE("a missing barrier is a wrong result, whichever thread would have to go first") {
  CHECK(Sandbox().run_spec(reduction(""))["status"] == "wrong_result");
  CHECK_HAS(
      verdict_of("__shared__ volatile float two; if (threadIdx.x == 0) two = 2; __syncwarp(); out[i] = two * x[i];"),
      "a barrier may be missing");
}

TEST_CASE("a bad access names the line, the tensor, the thread and the block") {
  CHECK(verdict_of("out[i] = 2 * x[i];\nif (i == 130) out[n] = 0;") ==
        "runtime_error: spec.yaml:15: out-of-bounds write of 4 bytes at byte 1024 of 'out', which has 1024 bytes, "
        "in thread (2, 0, 0) of block (1, 0, 0)");
  CHECK_HAS(verdict_of("out[i] = __ldg(x + i - 1);"), "spec.yaml:14: out-of-bounds read of 4 bytes at byte -4 of 'x'");
  CHECK_HAS(verdict_of("atomicAdd(out + i + 100000, 1);"), "at byte 400000 of 'out'");
  CHECK_HAS(verdict_of("memcpy(out, x, 4 * n + 4);"), "at byte 1024 of 'x'");
  CHECK_HAS(verdict_of("const float4 v = *reinterpret_cast<const float4*>(x + 1); out[i] = v.x + v.y + v.z + v.w;"),
            "spec.yaml:14: misaligned access: a read that needs 16-byte alignment is at byte 4 of 'x'");
  CHECK_HAS(verdict_of("__shared__ float s[100]; s[threadIdx.x] = 1; out[i] = s[0];"),
            "at byte 400 of __shared__ 's', which has 400 bytes, in thread (100, 0, 0)");
  CHECK_HAS(verdict_of("float own[8]; for (int k = 0; k < n; ++k) own[k] = x[k]; out[i] = own[i % 8];"),
            "at byte 32 of a local array, which has 32 bytes");
  CHECK_HAS(verdict_of("extern __shared__ float s[]; s[threadIdx.x] = 1;", "grid: 2, block: 128, shared: 128"),
            "at byte 128 of dynamic shared memory, which has 128 bytes");
}

TEST_CASE("wmma needs the alignment that a GPU does") {
  const auto verdict_loading = [](int first, int stride) {
    return verdict_of(kiln::format(
        "__shared__ __align__(32) short s[512]; unsigned a[4]; asm "
        "volatile(\"wmma.load.a.sync.aligned.row.m16n16k16\"\n"
        "\".shared.bf16 {{%0,%1,%2,%3}}, [%4], {};\" : \"=r\"(a[0]), \"=r\"(a[1]), \"=r\"(a[2]), \"=r\"(a[3])\n"
        ": \"l\"(__cvta_generic_to_shared(s + {}))); out[i] = 2 * x[i];",
        stride, first));
  };
  CHECK(verdict_loading(8, 24) == "ok");
  CHECK_HAS(verdict_loading(2, 16), "a read that needs 16-byte alignment is at byte 4 of __shared__ 's'");
  CHECK_HAS(verdict_loading(0, 18), "a read that needs 16-byte alignment is at byte 36 of __shared__ 's'");
}

TEST_CASE("each local array has its own bounds, through a pointer too") {
  const auto verdict_reading = [](std::string_view element) {
    return verdict_of(
        kiln::format("float a[8], b[12], c[8]; for (int k = 0; k < 12; ++k) b[k] = a[k % 8] = c[k % 8] = 2 * x[i];\n"
                     "out[i] = fminf(fminf(a[i % 8], b[i % 12]), fminf(c[i % 8], {}));",
                     element));
  };
  CHECK(verdict_reading("(i % 3 ? a + 8 : b + 12)[-1 - i % 8]") == "ok");
  CHECK_HAS(verdict_reading("b[i % 13]"), "at byte 48 of a local array, which has 48 bytes, in thread (12, 0, 0)");
  CHECK_HAS(verdict_reading("b[i % 12 - 1]"), "at byte -4 of a local array, which has 48 bytes");
  CHECK_HAS(verdict_reading("(i % 2 ? a : b)[i % 10]"), "at byte 36 of a local array, which has 32 bytes");
}

TEST_CASE("each shared array has its own bounds, through a pointer too") {
  const std::string arrays =
      "__shared__ alignas(double) float a[128], b[128]; __shared__ alignas(16) float c[128]; extern __shared__ float "
      "d[];\n"
      "float* const all[] = {a, b, c, d}; ";
  const char* keys = "grid: 2, block: 128, shared: 512";
  CHECK(verdict_of(arrays + "all[i % 4][threadIdx.x] = 2; out[i] = x[i] * all[i % 4][threadIdx.x];", keys) == "ok");
  CHECK_HAS(verdict_of(arrays + "out[i] = all[n / 256][threadIdx.x + 1];", keys),
            "at byte 512 of __shared__ 'b', which has 512 bytes");
  CHECK_HAS(verdict_of(arrays + "out[i] = all[n / 80][i - 1];", keys), "at byte -4 of dynamic shared memory");
}

TEST_CASE("a fault inside CUTLASS is placed at the line that called it") {
  const auto verdict_with = [](const std::string& header) {
    const Sandbox box;
    box.write(header, "__device__ inline void put(float* to) { *to = 1; }\n");
    return box.run_spec(doubling_spec("put(out + n);", "grid: 1, block: 1", "#include \"" + header + "\"")).verdict();
  };
  CHECK_HAS(verdict_with("include/cute/put.hpp"), "spec.yaml:14: out-of-bounds write");
  CHECK_HAS(verdict_with("include/own/put.hpp"), "put.hpp:1: out-of-bounds write");
}

TEST_CASE("a barrier that is never reached is an error") {
  CHECK(verdict_of("if (i == 200) return;\n__syncthreads();") ==
        "runtime_error: spec.yaml:15: this barrier is never reached by thread (72, 0, 0) of block (1, 0, 0): "
        "it has already returned; if that is meant, give --allow-early-returns");
  CHECK_HAS(verdict_of("if (i < 64) __syncthreads();\nelse asm volatile(\"bar.sync 1;\");"),
            "waits at another barrier, spec.yaml:15");
  CHECK_HAS(verdict_of("if (threadIdx.x < 32) asm volatile(\"bar.sync 1, 64;\");"),
            "this barrier is for 64 threads, and only 32 of block (0, 0, 0) ever reach it");
  CHECK_HAS(verdict_of("if (i % 2) __syncwarp(); __syncthreads();"), "never reach this warp operation");
  CHECK_HAS(verdict_of("__shfl_sync(1, i, 0);"), "mask leaves out the lane");
}

TEST_CASE("Kiln survives whatever a kernel does") {
  CHECK_HAS(Sandbox()
                .run_spec(doubling_spec("if (i == 133) for (const auto t = clock64(); clock64() - t < 20e9;) {}"),
                          "--timeout 0.2")
                .verdict(),
            "timeout: spec.yaml:14: timed out after 0.2 s (--timeout): the kernel was still running in thread (5, 0, "
            "0) of block (1, 0, 0)");
  CHECK_HAS(verdict_of("assert(i != 9);"), "spec.yaml:14: the assertion 'i != 9' failed in thread (9, 0, 0)");
  CHECK_HAS(verdict_of("out[i] = n / (i - 7);"), "spec.yaml:14: an integer division by zero in thread (7, 0, 0)");
  CHECK_HAS(verdict_of("__trap();"), "__trap() was called");
  CHECK_HAS(
      verdict_of("out[i] = down(n);", "grid: 2, block: 128",
                 "__device__ int down(int n) { volatile int kept = n; return kept < 0 ? 0 : down(kept) + kept; }"),
      "stack overflow");
}

TEST_CASE("a debug build runs, with its virtual calls and its printf") {
  const Sandbox box;
  box.write(
      "spec.yaml",
      doubling_spec("Twice twice; Scale* scale = &twice; out[i] = scale->of(x[i]);\n"
                    R"(if (i == 1) printf("%5d|%-6.2f|%s|%llx|%c|%%|%*d\n", 3, 1.5, "hi", 1ULL << 40, 65, 4, 7);)",
                    "grid: 2, block: 128, options: [-G]",
                    "struct Scale { __device__ virtual float of(float) = 0; }; "
                    "struct Twice : Scale { __device__ float of(float v) override { return 2 * v; } };"));
  const Outcome outcome = box.kiln("run spec.yaml --device host");
  CHECK(outcome.code == 0);
  CHECK_HAS(outcome.errors, "    3|1.50  |hi|10000000000|A|%|   7\n");
}

DEVICE_TEST_CASE("a thread may spin until another writes") {
  const std::string body =
      "__shared__ volatile int flag; if (threadIdx.x == 0) flag = 0; __syncthreads();\n"
      "if (threadIdx.x == 100) flag = 2; if (threadIdx.x == 0) while (flag == 0) {}\n"
      "__syncthreads(); out[i] = flag * x[i];";
  CHECK(Sandbox(device).run_spec(doubling_spec(body)).verdict() == "ok");
}

constexpr std::string_view fetches = "out[i] = 2 * tex1Dfetch<float>(n, i);";

TEST_CASE("what cannot be emulated is named, if the kernel can reach it") {
  const std::string prefix = "unsupported: spec.yaml:14: the host device cannot emulate ";
  CHECK(verdict_of(fetches) == prefix + "the instruction 'tex.1d.v4.f32.s32'");
  CHECK(verdict_of("*reinterpret_cast<void**>(out) = malloc(4);") == prefix + "a call of 'malloc'");
  CHECK(verdict_of("out[i] = lerp(0, x[i], 2);", "grid: 2, block: 128",
                   "__global__ void time(float* out) { *out = tex1Dfetch<float>(1, 0); } "
                   "__device__ float lerp(float a, float b, float t) { return a + t * (b - a); }") == "ok");
}

TEST_CASE("the GPU's path runs, and that for __KILN_HOST__ only if it cannot") {
  CHECK(verdict_of("#if __CUDA_ARCH__ == 900 && !defined __KILN_HOST__\nout[i] = 2 * x[i];\n#endif\n") == "ok");
  const Outcome outcome = Sandbox().run_spec(
      doubling_spec(kiln::format("#ifdef __KILN_HOST__\nout[i] = 2 * x[i];\n#else\n{}\n#endif\n", fetches)));
  CHECK(outcome.verdict() == "ok");
  CHECK_HAS(outcome["warnings/0"], "so the code for __KILN_HOST__ ran in its place");
}

TEST_CASE("automatic choice passes over a variant that cannot be emulated") {
  const std::string spec =
      doubling_spec(fetches) + "  portable: {steps: [{map: out(i), code: 'return x(i) + x(i);'}]}\n";
  const Outcome outcome = Sandbox().run_spec(spec);
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome["variant"] == "portable");
  CHECK_HAS(outcome["skipped/mine"], "tex.1d");
  CHECK(Sandbox().run_spec(spec, "--variant mine").code == 5);
}

}  // namespace
}  // namespace kiln::test
