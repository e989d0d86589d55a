// The library's tests see only what a user does.
#pragma once

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <kiln/kiln.hpp>

#include "support/basics.hpp"

namespace kiln::test {

/// On the cache that the tests share.
inline Runtime open_runtime(const std::string& device) {
  const std::string fallback = built_path("test-cache");
  const bool is_set = std::getenv("KILN_CACHE_DIR") != nullptr;
  return Runtime({.device = device.c_str(), .cache_dir = is_set ? nullptr : fallback.c_str()});
}

/// The message of the error that `work` throws, or "no error".
template <class Work>
std::string refusal(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

/// 0, 1, 2 and so on.
inline std::vector<float> counting(size_t count) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<float>(i);
  return values;
}

/// out = a x, with N passed at launch by `general` and compiled into `fixed`. Each puts its name's length in `mark`,
/// and a negative x is an error.
inline constexpr const char* scaling_spec = R"yaml(
dims: {N: 100}
dtypes: [f32, f64]
scalars: {a: 2}
constraints: [N != 13]
inputs: {x: [N]}
outputs: {out: [N], mark: [1]}
variants:
  fixed:
    steps:
      - kernel: scale<T, N>
        grid: ["ceil_div(N, 32)"]
        block: [32]
        args: [x, out, mark, a]
        code: |
          template <class T, int N>
          __global__ void scale(const T* x, T* out, T* mark, T a) {
            static_assert(N != 77, "not for 77");
            const int i = blockIdx.x * 32 + threadIdx.x;
            if (i < N) out[i] = a * x[i];
            if (i == 0) *mark = 5;
          }
  general:
    temps: {scaled: [N], bad: {shape: [N], dtype: i32}}
    errors: {bad: "x[{index}] is negative"}
    steps:
      - map: (i)
        over: [N]
        code: |
          scaled(i) = a * x(i);
          if (x(i) < 0) bad(i) = 1;
          if (i == 0) mark(0) = 7;
      - copy: {from: scaled, to: out}
)yaml";

}  // namespace kiln::test
