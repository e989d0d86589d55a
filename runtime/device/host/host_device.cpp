#include "device/host/host_device.hpp"

#include <unistd.h>

#include <cstring>

#include "device/host/linear_algebra.hpp"
#include "device/host/native/native_kernel.hpp"
#include "device/host/ptx/kernel.hpp"
#include "device/host/ptx/tensor_map.hpp"
#include "os/memory.hpp"

namespace kiln {
namespace {

/// Everything has finished by the time that it has been enqueued.
class HostDevice final : public Device {
 public:
  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] int64_t free_bytes() const override { return available_memory(); }

  [[nodiscard]] std::unique_ptr<Device> sibling() const override { return open_host_device(); }

  Buffer allocate(int64_t bytes) override {
    const auto pages = std::make_shared<Pages>(map_pages(bytes, tensor_guard_bytes));
    return {reinterpret_cast<Address>(pages->get()), [pages](Address) { *pages = {}; }};
  }

  void write(Address to, const void* from, int64_t bytes) override { std::memcpy(host_pointer(to), from, bytes); }
  void read(void* to, Address from, int64_t bytes) override { std::memcpy(to, host_pointer(from), bytes); }

  void copy(Address to, Address from, int64_t bytes, const Stream&) override { write(to, host_pointer(from), bytes); }
  void fill(Address to, uint8_t byte, int64_t bytes, const Stream&) override {
    std::memset(host_pointer(to), byte, bytes);
  }

  std::unique_ptr<Kernel> load(const BuiltKernel& built) override {
    return built.host_image.empty() ? ptx::load_kernel(built, info_.target) : load_native_kernel(built, host_threads_);
  }

  void encode_tensor_map(const TensorMap& map, Address address,
                         std::span<std::byte, tensor_map_bytes> to) const override {
    ptx::encode_tensor_map(map, address, to);
  }

  std::unique_ptr<Operation> prepare(const LibraryCall& call, Regions regions) override {
    return make_operation([=](const Stream& stream) { compute(call, regions, stream.deadline); });
  }

  void wait(const Stream&) override {}
  [[nodiscard]] bool is_lost() const override { return false; }

  [[nodiscard]] bool can_time() const override { return false; }
  std::unique_ptr<Timer> make_timer(std::function<void(const Stream&)>, bool) override { return nullptr; }

 private:
  DeviceInfo info_ = host_device_info();
  HostThreads host_threads_;
};

}  // namespace

DeviceInfo host_device_info() {
  // The card that `kiln compile` assumes, so that a spec chooses here what it would choose there.
  Target target = nominal_target(default_arch);
  target.on_host = true;
  return {.id = "host",
          .name = "CPU emulation",
          .target = target,
          .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
}

std::unique_ptr<Device> open_host_device() { return std::make_unique<HostDevice>(); }

}  // namespace kiln
