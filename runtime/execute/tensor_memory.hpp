// Arrays are dense, and a tensor on a device may have strides. These convert between the two, and watch the gaps.
#pragma once

#include "device/device.hpp"
#include "tensor/array.hpp"

namespace kiln {

/// What write_tensor puts in each byte of a gap. It makes a NaN of every float type.
inline constexpr uint8_t gap_byte = 0xff;

/// The array must have the tensor's dtype and shape.
void write_tensor(Device& device, Address address, const Tensor& tensor, const Array& array);
Array read_tensor(Device& device, Address address, const Tensor& tensor);

/// Fails unless each byte between the tensor's elements is still `filler`.
void check_gaps(Device& device, Address address, const Tensor& tensor, uint8_t filler);

}  // namespace kiln
