// What the cuBLAS and cuSOLVER steps share.
#pragma once

#include <library_types.h>

#include "device/cuda/context.hpp"

namespace kiln {

/// The batched routines put the batch on a grid axis that ends here.
inline constexpr int64_t max_batch = 65535;

cudaDataType library_type(DType dtype);

/// An extent or a stride as the libraries take it. Fails if it needs more than 32 bits.
int narrow(int64_t value);

template <class T = void>
T* as_pointer(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): a device address
}

/// The address of each matrix, in device memory, as the batched routines take them.
std::shared_ptr<const Buffer> pointer_table(const Context& context, const Matrices& matrices, DType dtype,
                                            int64_t batch, Regions regions);

}  // namespace kiln
