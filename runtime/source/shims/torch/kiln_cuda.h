// What nvcc gives host code beyond the toolkit's headers, and PyTorch's wrappers of the CUDA runtime.
#pragma once

#undef __launch_bounds__
#undef __maxnreg__
#undef __cluster_dims__
#undef __block_size__
#undef __grid_constant__
#undef __noinline__
#undef __forceinline__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __cluster_dims__(...)
#define __block_size__(...)
#define __grid_constant__
#define __noinline__
#define __forceinline__

// In the user's files this replaces __CUDACC__, which would mislead the toolkit's headers.
#define KILN_CUDACC 1
#define __CUDACC_VER_MAJOR__ (CUDART_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDART_VERSION % 1000 / 10)

template <class A, class B, class = std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>>>
constexpr std::common_type_t<A, B> min(A a, B b) {
  return b < a ? b : a;
}

template <class A, class B, class = std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>>>
constexpr std::common_type_t<A, B> max(A a, B b) {
  return a < b ? b : a;
}

template <class T>
auto rsqrt(T x) {
  return 1 / std::sqrt(x);
}

template <class T>
float rsqrtf(T x) {
  return 1 / sqrtf(x);
}

namespace kiln_launcher {

struct KernelArgument {
  const volatile void* address;
  size_t bytes;
  bool is_pointer;
};

/// The body of a kernel on the host. `local` is a type that is declared in it, whose name spells out the kernel's.
void enter_kernel(const std::type_info& local, std::initializer_list<KernelArgument> arguments);

/// `k<<<grid, block>>>(x)` becomes `k(x), launch(number, grid, block)`, where the number tells Kiln the line.
void launch(int number, dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t = nullptr);

cudaError_t copy_to_symbol(const char* name, size_t capacity, const void* from, size_t bytes, size_t offset = 0,
                           cudaMemcpyKind = cudaMemcpyDefault, cudaStream_t = nullptr);

}  // namespace kiln_launcher

#define KILN_KERNEL_ARGUMENT(x)                                                                  \
  kiln_launcher::KernelArgument {                                                                \
    __builtin_addressof(x), sizeof(x), __builtin_classify_type(x) == __builtin_classify_type("") \
  }
#define KILN_KERNEL_BODY(...) \
  struct kiln_local {};       \
  kiln_launcher::enter_kernel(typeid(kiln_local), {__VA_ARGS__});

#define KILN_TEXT(...) #__VA_ARGS__
#define cudaMemcpyToSymbol(symbol, ...) kiln_launcher::copy_to_symbol(KILN_TEXT(symbol), sizeof(symbol), __VA_ARGS__)
#define cudaMemcpyToSymbolAsync cudaMemcpyToSymbol

// Some toolkits keep these overloads for nvcc.
template <class... Parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameters...), cudaFuncAttribute attribute, int value) {
  return cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), attribute, value);
}

template <class... Parameters>
cudaError_t cudaFuncSetCacheConfig(void (*)(Parameters...), cudaFuncCache) {
  return cudaSuccess;
}

// Kernels' bodies are gone, and these remain in aliases and using-directives.
namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };
template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {};
template <class... Any>
void fill_fragment(Any&&...);

namespace precision {
struct tf32;
}  // namespace precision

namespace experimental::precision {
struct s4;
struct u4;
struct b1;
}  // namespace experimental::precision

}  // namespace nvcuda::wmma

namespace cooperative_groups {}

struct cublasContext;

namespace c10::cuda {

/// Kiln runs all streams' work in the order in which it was issued, which is one of the orders that CUDA allows.
struct CUDAStream {
  cudaStream_t stream() const { return nullptr; }
  operator cudaStream_t() const { return nullptr; }
  DeviceIndex device_index() const { return 0; }
  void synchronize() const {}
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromPool(bool = false, DeviceIndex = -1) { return {}; }
inline void setCurrentCUDAStream(CUDAStream) {}
inline DeviceIndex current_device() { return 0; }
inline DeviceIndex device_count() { return 1; }
inline void set_device(DeviceIndex) {}
inline void device_synchronize() {}

using CUDAGuard = at::NoGradGuard;
using OptionalCUDAGuard = at::NoGradGuard;
using CUDAStreamGuard = at::NoGradGuard;

}  // namespace c10::cuda

namespace at::cuda {

using namespace c10::cuda;

cudaDeviceProp* getCurrentDeviceProperties();
inline cudaDeviceProp* getDeviceProperties(int) { return getCurrentDeviceProperties(); }
cublasContext* getCurrentCUDABlasHandle();
inline int warp_size() { return 32; }
inline bool is_available() { return true; }
inline void synchronize(int = -1) {}

namespace detail {

constexpr int CUDA_NUM_THREADS = 1024;
inline int GET_BLOCKS(int64_t count, int64_t threads = CUDA_NUM_THREADS) { return (count - 1) / threads + 1; }

}  // namespace detail
}  // namespace at::cuda

namespace torch {
namespace cuda = at::cuda;
}  // namespace torch
