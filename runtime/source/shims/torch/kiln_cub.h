// CUB's simplest device-wide algorithms, as tensor operations. So they are timed as Kiln's kernels, and not as CUB's.
#pragma once

namespace kiln_launcher {

template <class T>
Tensor elements_at(const T* first, int64_t count) {
  static_assert(element_type<T> != c10::ScalarType::Undefined, "Kiln has CUB's algorithms only for arrays of numbers");
  return torch::from_blob(first, {count}, torch::TensorOptions().dtype(element_type<T>).device(c10::kCUDA));
}

}  // namespace kiln_launcher

// A first call, with no storage, only asks how much is needed.
#define KILN_CUB(name, results, ...)                                                            \
  template <class In, class Out>                                                                \
  static cudaError_t name(void* storage, size_t& bytes, const In* from, Out* to, int64_t count, \
                          cudaStream_t = nullptr) {                                             \
    if (storage == nullptr) return bytes = 1, cudaSuccess;                                      \
    const torch::Tensor in = kiln_launcher::elements_at(from, count);                           \
    torch::Tensor out = kiln_launcher::elements_at(to, results);                                \
    __VA_ARGS__;                                                                                \
    return cudaSuccess;                                                                         \
  }

namespace cub {

struct DeviceReduce {
  KILN_CUB(Sum, 1, out.copy_(in.to(out.scalar_type()).sum()))
  KILN_CUB(Min, 1, out.copy_(in.min()))
  KILN_CUB(Max, 1, out.copy_(in.max()))
};

struct DeviceScan {
  KILN_CUB(InclusiveSum, count, out.copy_(in.cumsum(0)))
  KILN_CUB(ExclusiveSum, count, out.copy_(torch::cat({in.new_zeros({1}), in}).cumsum(0).narrow(0, 0, count)))
};

}  // namespace cub

// Headers that are shared with a benchmark have these in templates that no launcher uses.
namespace thrust {

template <class T>
class host_vector;
template <class T>
class device_vector;
template <class Pointer>
Pointer raw_pointer_cast(Pointer);

}  // namespace thrust
