#pragma once

#include "device/device.hpp"
#include "os/shared_library.hpp"

namespace kiln {

/// The driver's management library, for one GPU. Construction fails if the library is absent.
class Nvml {
 public:
  explicit Nvml(const DeviceInfo& gpu);

  /// Nothing if the GPU does not report them, as a MIG instance does not.
  [[nodiscard]] std::optional<Clocks> clocks() const;

 private:
  SharedLibrary library_{"libnvidia-ml.so.1"};
  Handle<int (*)()> session_;
  void* device_ = nullptr;
};

}  // namespace kiln
