#include "device/host/host_device.hpp"

#include <unistd.h>

#include <cstring>

#include "device/host/grid.hpp"
#include "device/host/linear_algebra.hpp"
#include "os/memory.hpp"

namespace kiln {
namespace {

class HostOperation final : public Operation {
 public:
  HostOperation(HostLaunch launch, HostThreads& host_threads)
      : launch_(std::move(launch)), host_threads_(host_threads) {}

  void enqueue(const Stream& stream) override { run_grid(launch_, stream, host_threads_); }
  std::span<std::byte> arguments() override { return launch_.arguments; }

 private:
  HostLaunch launch_;
  HostThreads& host_threads_;
};

class HostKernel final : public Kernel {
 public:
  HostKernel(const BuiltKernel& built, HostThreads& host_threads) : module_(built), host_threads_(host_threads) {}

  std::unique_ptr<Operation> prepare(const Geometry& geometry, std::vector<std::byte> arguments,
                                     Regions regions) override {
    return std::make_unique<HostOperation>(HostLaunch{module_, geometry, std::move(arguments), regions}, host_threads_);
  }

  void launch(const Geometry& geometry, std::span<std::byte> arguments, const Stream& stream) override {
    constexpr Address first_page_end = 4096;
    const Region everything{"memory", first_page_end, INT64_MAX};
    run_grid({module_, geometry, {arguments.begin(), arguments.end()}, {&everything, 1}}, stream, host_threads_);
  }

  Region symbol(size_t index) override {
    const kiln_host::Span span = module_.symbol(static_cast<int>(index));
    return {.address = reinterpret_cast<Address>(span.data), .bytes = static_cast<int64_t>(span.bytes)};
  }

 private:
  HostModule module_;
  HostThreads& host_threads_;
};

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
    return std::make_unique<HostKernel>(built, host_threads_);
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
