#pragma once

#include <kiln/math.cuh>

/// k(a, b) = variance exp(-|a - b|^2 / (2 lengthscale^2)), in base 2, which a GPU has an instruction for.
template <class T>
struct Rbf {
  T variance;
  T exponent_per_square;

  __device__ Rbf(T variance, T lengthscale)
      : variance(variance), exponent_per_square(T(-0.72134752044448170368) / (lengthscale * lengthscale)) {}

  __device__ __forceinline__ T operator()(T squared_distance) const {
    return variance * kiln::power_of_two(exponent_per_square * squared_distance);
  }
};

/// What is left of the prior variance. The floor keeps rounding from making it negative; NaN stays NaN.
template <class T>
__device__ __forceinline__ T posterior_variance(T prior, T explained, T floor) {
  return prior - explained < floor ? floor : prior - explained;
}
