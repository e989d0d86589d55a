#pragma once

#include <span>

#include "device/cuda/driver.hpp"
#include "plan/tensor_map.hpp"

namespace kiln {

void encode_tiled(const Driver& driver, const TensorMap& map, uint64_t address,
                  std::span<std::byte, tensor_map_bytes> to);

}  // namespace kiln
