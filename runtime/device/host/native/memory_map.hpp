// Which addresses a native kernel may touch, and how to describe one that it may not.
#pragma once

#include "device/host/host_memory.hpp"

namespace kiln {

struct Extent {
  Address start = 0;
  uint64_t bytes = 0;

  [[nodiscard]] bool covers(Address address, uint64_t size) const {
    return address - start < bytes && size <= bytes - (address - start);
  }
};

/// The memory that one OS thread's blocks may use, besides each fibre's own stack.
struct MemoryMap {
  Regions tensors;
  std::vector<Region> shared;  ///< the dynamic shared memory, then each static variable
  std::vector<Extent> module;  ///< its __device__ and __constant__ variables and its literals
  Extent built_ins;            ///< threadIdx and the like, which may only be read

  /// The allowed extent that holds the whole access, if there is one.
  [[nodiscard]] std::optional<Extent> find(Address address, uint64_t bytes) const;

  /// "at byte 4000 of 'out', which has 4000 bytes".
  [[nodiscard]] std::string describe(Address address) const;

  /// Fills shared memory with NaN, so that reading it before writing it shows in the result.
  void poison_shared() const;
};

}  // namespace kiln
