// A kernel from a string, with no spec. It runs on the GPU if there is one, and else on the CPU.
#include <cstdio>
#include <kiln/kiln.hpp>

int main() try {
  const kiln::Runtime runtime;
  const auto scale = runtime.load_inline("template <class T> __global__ void scale(T* x, T a) { x[threadIdx.x] *= a; }",
                                         "scale<float>");
  const auto x = runtime.upload<float>({1, 2, 3});
  scale({.block = 3}, x, 2.5);

  const std::vector<float> scaled = x.read();
  std::printf("%g %g %g\n", scaled[0], scaled[1], scaled[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
