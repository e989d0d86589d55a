#include "capi/support.hpp"

namespace kiln::test {
namespace {

DEVICE_TEST_CASE("a function takes enums, and structs of the right size and alignment") {
  enum class Sign : char { plus, minus };
  struct Fill {
    float* to;
    float value;
  };
  struct Words {
    std::array<int, 4> words;
  };
  const Runtime runtime = open_runtime(device);
  const Function fill = runtime.load_inline(
      "enum class Sign : char { plus, minus }; struct Fill { float* to; float value; };\n"
      "__global__ void k(Sign sign, Fill fill) { *fill.to = sign == Sign::minus ? -fill.value : fill.value; }",
      "k");
  const Buffer<float> out = runtime.allocate<float>(1);
  fill({}, Sign::minus, Fill{out.data(), 3});
  CHECK(out.read()[0] == -3);
  CHECK_HAS(refusal([&] { fill({}, Sign::plus, Words{}); }),
            "it has 16 bytes aligned to 4, and the kernel takes Fill, which has 16 aligned to 8");
}

HOPPER_DEVICE_TEST_CASE("tensor maps and tables follow a tensor to other memory") {
  const Runtime runtime = open_runtime(device);
  const Program program = runtime
                              .load_text(R"yaml(
inputs: {x: [4, 8]}
outputs: {out: [2]}
variants:
  only:
    steps:
      - kernel: by_map
        grid: 1
        block: 1
        args: [{tensor_map: x, box: [1, 4]}, out]
        code: |
          #include <cuda.h>
          __global__ void by_map(const __grid_constant__ CUtensorMap map, float* out) {
            __shared__ alignas(128) float box[4];
            __shared__ alignas(8) char state[8];
            const unsigned barrier = __cvta_generic_to_shared(state), to = __cvta_generic_to_shared(box);
            asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
                         "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 16;" ::"r"(barrier) : "memory");
            asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                         " [%0], [%1, {4, 2}], [%2];" ::"r"(to), "l"(&map), "r"(barrier) : "memory");
            asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }"
                         ::"r"(barrier) : "memory");
            out[0] = box[1];
          }
      - kernel: by_table
        grid: 1
        block: 1
        args: [["x[0]", "x[3]"], out]
        code: "__global__ void by_table(const float* const* rows, float* out) { out[1] = rows[1][2]; }"
)yaml")
                              .specialise({});
  const Buffer<float> first = runtime.upload(counting(32));
  const Buffer<float> second = runtime.upload(std::vector<float>(32, 7));
  const Buffer<float> out = runtime.allocate<float>(2);
  Binding binding = program.new_binding();
  binding.bind("x", first).bind("out", out).launch();
  CHECK(out.read() == std::vector<float>{21, 26});
  binding.bind("x", second).launch();
  CHECK(out.read() == std::vector<float>{7, 7});
}

}  // namespace
}  // namespace kiln::test
