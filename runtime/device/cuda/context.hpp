#pragma once

#include "device/cuda/driver.hpp"
#include "device/device.hpp"

namespace kiln {

/// A GPU's primary context, current on the thread that made this, and a stream in it.
class Context {
 public:
  explicit Context(int64_t ordinal);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() = default;

  /// Owns a driver or library object. Releasing one would wait for a kernel that has overrun its time, so after a
  /// timeout nothing is released: the end of the process stops the kernel and frees everything.
  template <class Raw, class Release>
  Handle<Raw> own(Raw raw, Release release) const {
    return {raw, [this, release](Raw handle) {
              if (!lost_) release(handle);
            }};
  }

  [[nodiscard]] CUstream stream(const Queue& queue = {}) const {
    return queue.stream != nullptr ? static_cast<CUstream>(queue.stream) : stream_.get();
  }

  [[nodiscard]] Buffer allocate(int64_t bytes) const;
  void write(Address to, const void* from, int64_t bytes) const;
  void wait(const Queue& queue);
  [[nodiscard]] bool is_lost() const;

  const Driver driver;
  const CUdevice device;
  const DeviceInfo info;

 private:
  bool lost_ = false;
  Handle<CUdevice> primary_;
  Handle<CUstream> stream_;
};

DeviceInfo describe_gpu(const Driver& driver, int64_t ordinal);

}  // namespace kiln
