// CUDA C++ for g++: included ahead of a kernel's source when it is built for the host device.
#pragma once

#define __KILN_HOST__ 1

// With <cmath> alone, exp(1.f) would be the double function.
#include <math.h>
#include <string.h>
#include <vector_functions.h>
#include <vector_types.h>

#include <type_traits>
#include <utility>

#include "kiln_abi.h"

#undef __global__
#undef __device__
#undef __host__
#undef __constant__
#undef __managed__
#undef __shared__
#undef __forceinline__
#undef __launch_bounds__
#undef __grid_constant__
#undef __maxnreg__
#undef __cluster_dims__
#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
// An OS thread runs one block at a time. The alignment exceeds any static array's size, so a gap follows each.
#define __shared__ thread_local __attribute__((aligned(65536)))
#define __forceinline__ inline
// Empty, because the standard library writes __attribute__((__noinline__)).
#define __noinline__
#define __launch_bounds__(...)
#define __grid_constant__
#define __maxnreg__(...)
#define __cluster_dims__(...) _Pragma("GCC error \"thread block clusters\"")
#define __builtin_assume(...) ((void)0)

// g++ refuses the standard form in `__shared__ alignas(16) float a[4]`, and accepts its own.
#define alignas(...) __attribute__((aligned(kiln_host::alignment<__VA_ARGS__>())))

namespace kiln_host {

template <class T>
constexpr size_t alignment() {
  return alignof(T);
}

template <size_t Bytes>
constexpr size_t alignment() {
  return Bytes;
}

}  // namespace kiln_host

#define KILN_EXPORT extern "C" __attribute__((visibility("default")))
#define KILN_UNCHECKED __attribute__((no_sanitize("kernel-address", "alignment", "bounds")))
#define KILN_SITE kiln_host::Site site = {__builtin_FILE(), __builtin_LINE()}

// Nonzero initialisers put these in .tdata. Every variable in .tbss is then shared memory.
thread_local uint3 threadIdx = {1, 1, 1};
thread_local uint3 blockIdx = {1, 1, 1};
thread_local dim3 blockDim = {1, 1, 1};
thread_local dim3 gridDim = {1, 1, 1};
constexpr int warpSize = 32;

extern "C" {
// Larger than any GPU's, so that an overrun lands in a part that is known to be out of bounds.
__shared__ unsigned char kiln_dynamic_shared[256 << 10];
}

namespace kiln_host {

thread_local Runtime* runtime = reinterpret_cast<Runtime*>(1);

template <class To, class From>
KILN_UNCHECKED inline To bits_as(const From& from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <class T>
KILN_UNCHECKED inline T argument_at(const char* bytes) {
  T value{};
  // memcpy is checked, and these bytes are in no tensor.
  for (size_t i = 0; i < sizeof value; ++i) reinterpret_cast<char*>(&value)[i] = bytes[i];
  return value;
}

template <size_t Index, class... Parameters>
constexpr size_t argument_offset() {
  size_t offset = 0;
  size_t position = 0;
  ((offset += position++ < Index ? (sizeof(Parameters) + 7) / 8 * 8 : 0), ...);
  return offset;
}

template <class... Parameters>
KILN_UNCHECKED inline void call(void (*kernel)(Parameters...), const void* arguments) {
  [&]<size_t... I>(std::index_sequence<I...>) KILN_UNCHECKED {
    const auto* bytes = static_cast<const char*>(arguments);
    kernel(argument_at<Parameters>(bytes + argument_offset<I, Parameters...>())...);
  }(std::index_sequence_for<Parameters...>{});
}

}  // namespace kiln_host

KILN_EXPORT kiln_host::Variables kiln_attach(kiln_host::Runtime* runtime) KILN_UNCHECKED;
kiln_host::Variables kiln_attach(kiln_host::Runtime* runtime) {
  kiln_host::runtime = runtime;
  return {&threadIdx.x, &blockIdx.x, &blockDim.x, &gridDim.x, kiln_dynamic_shared};
}

#include "kiln_atomics.h"
#include "kiln_checks.h"
#include "kiln_integer.h"
#include "kiln_math.h"
#include "kiln_sync.h"
