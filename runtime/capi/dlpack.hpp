#pragma once

#include "capi/binding.hpp"

namespace kiln {

/// The memory of a DLTensor. Fails unless it is on this device, dense and row-major, with the tensor's dtype and shape.
Memory memory_of_dlpack(const void* given, const Tensor& wanted, const DeviceInfo& device);

/// A DLTensor as a launcher takes it. Its shape and strides stay its own.
kiln_operand operand_of_dlpack(const void* given, const DeviceInfo& device);

}  // namespace kiln
