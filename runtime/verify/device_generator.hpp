#pragma once

#include "device/device.hpp"
#include "verify/generate.hpp"

namespace kiln {

/// Draws on a device what `generate` draws in main memory, but for the last bit of a logarithm or a sine.
class DeviceGenerator {
 public:
  DeviceGenerator(Builder& builder, const BuildOptions& options, Device& device);

  /// Enqueues the filling of a dense tensor at `address`.
  void fill(Address address, const Tensor& tensor, const Distribution& distribution, uint64_t seed) const;

 private:
  std::unique_ptr<Kernel> kernel_;
  int64_t most_blocks_;
};

}  // namespace kiln
