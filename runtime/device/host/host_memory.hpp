#pragma once

#include "device/device.hpp"

namespace kiln {

/// Unmapped space on either side of each allocation, so that a stray address near a tensor is not inside another.
inline constexpr int64_t tensor_guard_bytes = 16 << 20;

template <class T = void>
T* host_pointer(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): on the host they are the same thing
}

}  // namespace kiln
