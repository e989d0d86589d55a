#pragma once

#include <atomic>

#include "device/cuda/driver.hpp"
#include "device/device.hpp"

namespace kiln {

/// A GPU's primary context, or a guest's own, and a stream in it.
class Context {
 public:
  Context(std::optional<int64_t> ordinal, ContextUse use);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() = default;

  /// Owns a driver or library object. Releasing one would wait for a kernel that has overrun its time, so after a
  /// timeout nothing is released: the end of the process stops the kernel and frees everything.
  template <class Raw, class Release>
  Handle<Raw> own(Raw raw, Release release) const {
    return {raw, [this, release](Raw handle) {
              if (lost_) return;
              const auto entered = enter();
              release(handle);
            }};
  }

  /// Makes the context current on this thread for a while, unless it already is.
  [[nodiscard]] Handle<const void*> enter() const;

  [[nodiscard]] CUcontext raw() const { return context_; }
  [[nodiscard]] CUstream cu_stream(const Stream& stream = {}) const {
    return stream.handle != nullptr ? static_cast<CUstream>(stream.handle) : stream_.get();
  }

  [[nodiscard]] Buffer allocate(int64_t bytes) const;
  void write(Address to, const void* from, int64_t bytes) const;
  void copy(Address to, Address from, int64_t bytes, const Stream& stream = {}) const;
  void fill(Address to, uint8_t byte, int64_t bytes, const Stream& stream) const;
  void wait(const Stream& stream);
  [[nodiscard]] bool is_lost() const;

  const Driver driver;
  const CUdevice device;
  const DeviceInfo info;

 private:
  std::atomic<bool> lost_ = false;
  ContextUse use_;
  CUcontext context_ = nullptr;
  Handle<CUdevice> primary_;
  Handle<CUstream> stream_;
};

DeviceInfo describe_gpu(const Driver& driver, int64_t ordinal);

}  // namespace kiln
