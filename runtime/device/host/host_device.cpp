#include "device/host/host_device.hpp"

#include <unistd.h>

#include <cstring>

#include "base/memory.hpp"
#include "device/host/grid.hpp"
#include "device/host/linear_algebra.hpp"

namespace kiln {
namespace {

class HostOperation final : public Operation {
 public:
  HostOperation(HostLaunch launch, Crew& crew) : launch_(std::move(launch)), crew_(crew) {}

  void enqueue(const Queue& queue) override { run_grid(launch_, queue, crew_); }
  void set_argument(size_t index, uint64_t value) override { launch_.values[index] = value; }

 private:
  HostLaunch launch_;
  Crew& crew_;
};

class HostKernel final : public Kernel {
 public:
  HostKernel(const BuiltKernel& built, Crew& crew) : module_(built), crew_(crew) {}

  std::unique_ptr<Operation> prepare(const Geometry& geometry, std::vector<uint64_t> values, Regions regions) override {
    return std::make_unique<HostOperation>(HostLaunch{module_, geometry, std::move(values), regions}, crew_);
  }

  void launch(const Geometry& geometry, std::span<uint64_t> values, const Queue& queue) override {
    constexpr Address first_page_end = 4096;
    const Region everything{"memory", first_page_end, INT64_MAX};
    run_grid({module_, geometry, {values.begin(), values.end()}, {&everything, 1}}, queue, crew_);
  }

  Region symbol(size_t index) override {
    const kiln_host::Span span = module_.symbol(static_cast<int>(index));
    return {.address = reinterpret_cast<Address>(span.data), .bytes = static_cast<int64_t>(span.bytes)};
  }

 private:
  HostModule module_;
  Crew& crew_;
};

/// Everything has finished by the time that it has been enqueued.
class HostDevice final : public Device {
 public:
  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] int64_t free_bytes() const override { return available_memory(); }

  [[nodiscard]] std::unique_ptr<Device> sibling() const override { return open_host_device(); }

  Buffer allocate(int64_t bytes) override {
    const auto pages = std::make_shared<Pages>(map_pages(bytes, tensor_moat_bytes));
    return {reinterpret_cast<Address>(pages->get()), [pages](Address) { *pages = {}; }};
  }

  void write(Address to, const void* from, int64_t bytes) override { std::memcpy(host_pointer(to), from, bytes); }
  void read(void* to, Address from, int64_t bytes) override { std::memcpy(to, host_pointer(from), bytes); }

  void copy(Address to, Address from, int64_t bytes, const Queue&) override { write(to, host_pointer(from), bytes); }
  void fill(Address to, uint8_t byte, int64_t bytes, const Queue&) override {
    std::memset(host_pointer(to), byte, bytes);
  }

  std::unique_ptr<Kernel> load(const BuiltKernel& built) override { return std::make_unique<HostKernel>(built, crew_); }

  std::unique_ptr<Operation> prepare(const Gemm& step, Regions regions) override { return on_eigen(step, regions); }
  std::unique_ptr<Operation> prepare(const Cholesky& step, Regions regions) override { return on_eigen(step, regions); }
  std::unique_ptr<Operation> prepare(const TriangularSolve& step, Regions regions) override {
    return on_eigen(step, regions);
  }

  void wait(const Queue&) override {}
  [[nodiscard]] bool is_lost() const override { return false; }

  [[nodiscard]] bool can_time() const override { return false; }
  std::unique_ptr<Timer> make_timer(std::function<void(const Queue&)>, bool) override { return nullptr; }

 private:
  template <class Step>
  static std::unique_ptr<Operation> on_eigen(const Step& step, Regions regions) {
    return make_operation([=](const Queue& queue) { compute(step, regions, queue.deadline); });
  }

  DeviceInfo info_ = host_device_info();
  Crew crew_;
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
