// The part of PyTorch that kernels use. A launcher sees this file too, so both agree on each type's name and layout.
#pragma once

#include <stdint.h>

#include <limits>

#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_HOST __host__
#define C10_RESTRICT __restrict__
#define C10_ALWAYS_INLINE __forceinline__
#define C10_WARP_SIZE 32
#define C10_LIKELY(condition) (condition)
#define C10_UNLIKELY(condition) (condition)
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)
#define CUDA_KERNEL_ASSERT(condition) assert(condition)
#define CUDA_KERNEL_LOOP_TYPE(i, n, Index)                                 \
  int64_t kiln_index_##i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; \
  for (Index i = kiln_index_##i; kiln_index_##i < (n); i = kiln_index_##i += int64_t(blockDim.x) * gridDim.x)
#define CUDA_KERNEL_LOOP(i, n) CUDA_KERNEL_LOOP_TYPE(i, n, int)

namespace c10 {

struct Half;
struct BFloat16;
struct Float8_e4m3fn;
struct Float8_e5m2;

}  // namespace c10

namespace at {

using namespace c10;

template <class T>
struct DefaultPtrTraits {
  using PtrType = T*;
};

template <class T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
class TensorAccessor {
 public:
  using PtrType = typename Traits<T>::PtrType;

  C10_HOST_DEVICE TensorAccessor(PtrType data, const Index* sizes, const Index* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  C10_HOST_DEVICE Index size(Index axis) const { return sizes_[axis]; }
  C10_HOST_DEVICE Index stride(Index axis) const { return strides_[axis]; }
  C10_HOST_DEVICE T* data() const { return data_; }
  C10_HOST_DEVICE decltype(auto) operator[](Index i) const {
    if constexpr (N == 1) {
      return data_[strides_[0] * i];
    } else {
      return TensorAccessor<T, N - 1, Traits, Index>(data_ + strides_[0] * i, sizes_ + 1, strides_ + 1);
    }
  }

 private:
  PtrType data_;
  const Index* sizes_;
  const Index* strides_;
};

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
class GenericPackedTensorAccessor {
 public:
  using PtrType = typename Traits<T>::PtrType;

  GenericPackedTensorAccessor() = default;
  template <class Given>
  C10_HOST_DEVICE GenericPackedTensorAccessor(PtrType data, const Given* sizes, const Given* strides) : data_(data) {
    for (size_t axis = 0; axis < N; ++axis) {
      sizes_[axis] = sizes[axis];
      strides_[axis] = strides[axis];
    }
  }

  C10_HOST_DEVICE Index size(Index axis) const { return sizes_[axis]; }
  C10_HOST_DEVICE Index stride(Index axis) const { return strides_[axis]; }
  C10_HOST_DEVICE T* data() const { return data_; }
  C10_HOST_DEVICE decltype(auto) operator[](Index i) const {
    return TensorAccessor<T, N, Traits, Index>(data_, sizes_, strides_)[i];
  }

 private:
  PtrType data_;
  Index sizes_[N];
  Index strides_[N];
};

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int32_t>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, int64_t>;

template <class T, bool IsNarrow = __is_class(T)>
struct OpMathType {
  using type = T;
};

template <class T>
struct OpMathType<T, true> {
  using type = float;
};

template <class T>
using opmath_type = typename OpMathType<T>::type;

template <class T, bool OnGpu>
struct AccumulateType {
  using type = decltype(opmath_type<T>() + int64_t());
};

template <>
struct AccumulateType<float, false> {
  using type = double;
};

template <class T, bool OnGpu>
using acc_type = typename AccumulateType<T, OnGpu>::type;

template <class T>
C10_HOST_DEVICE constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

template <class T>
C10_HOST_DEVICE constexpr T round_up(T a, T b) {
  return ceil_div(a, b) * b;
}

namespace cuda {

template <class T>
C10_HOST_DEVICE constexpr T ATenCeilDiv(T a, T b) {
  return ceil_div(a, b);
}

}  // namespace cuda
}  // namespace at

namespace torch {
using namespace at;
}  // namespace torch

#include <kiln_torch_narrow.h>

#ifndef KILN_LAUNCHER
namespace c10::cuda::compat {
using ::abs, ::ceil, ::cos, ::exp, ::floor, ::log, ::log1p, ::max, ::min, ::pow, ::rsqrt, ::sin, ::sqrt, ::tan, ::tanh;
}  // namespace c10::cuda::compat

template <class T, class Value>
__device__ T gpuAtomicAdd(T* address, Value value) {
  using Word = unsigned long long;
  if constexpr (sizeof(T) == 8 && at::opmath_type<T>(0.5) == 0) {
    return atomicAdd(reinterpret_cast<Word*>(address), Word(T(value)));
  } else {
    return atomicAdd(address, T(value));
  }
}

template <class T, class Value>
__device__ void gpuAtomicAddNoReturn(T* address, Value value) {
  gpuAtomicAdd(address, value);
}
#endif
