#include <dlpack/dlpack.h>

#include "capi/support.hpp"

namespace kiln::test {

DEVICE_TEST_CASE("load_inline gives a launcher, which is called on the caller's memory") {
  const Runtime runtime = open_runtime(device);
  const Launcher row_sums = runtime.load_inline(R"(
__global__ void scale(float* x, float a) { x[threadIdx.x] *= a; }
torch::Tensor row_sums(torch::Tensor x, double a) {
  TORCH_CHECK(x.dim() == 2, "x must be a matrix");
  auto sums = x.sum(1);
  scale<<<1, sums.numel()>>>(sums.data_ptr<float>(), a);
  return sums;
})");
  const Buffer<float> x = runtime.upload(counting(6));
  const Buffer<float> two = runtime.allocate<float>(2);
  row_sums({{x, {2, 3}}, 2}, {two});
  CHECK(two.read() == std::vector<float>{6, 24});
  const Buffer<float> ones = runtime.upload(std::vector<float>(6, 1));
  row_sums({{ones, {2, 3}}, 2}, {two});
  CHECK(two.read() == std::vector<float>{6, 6});

  std::array<int64_t, 2> shape{3, 2};
  std::array<int64_t, 2> strides{1, 3};
  const DLTensor transposed{
      x.data(), {device == "host" ? kDLCPU : kDLCUDA, 0}, 2, {kDLFloat, 32, 1}, shape.data(), strides.data(), 0};
  const Buffer<float> three = runtime.allocate<float>(3);
  row_sums({transposed, 0.5}, {three});
  CHECK(three.read() == std::vector<float>{1.5, 2.5, 3.5});

  CHECK_HAS(refusal([&] { row_sums({x, 1}, {two}); }), "inline.cu:4: the launcher refuses: x must be a matrix");
  CHECK_HAS(refusal([&] { row_sums({{x, {2, 3}}, 1}, {three}); }),
            "returns the shape [2] for 'result 1', which is [3]");
  CHECK_HAS(refusal([&] { row_sums({1, 1}); }), "argument 1 of row_sums is '1', and it takes: tensor");
}

}  // namespace kiln::test
