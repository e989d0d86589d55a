#include "device/host/native/native_kernel.hpp"

namespace kiln {
namespace {

class NativeOperation final : public Operation {
 public:
  NativeOperation(HostLaunch launch, HostThreads& host_threads)
      : launch_(std::move(launch)), host_threads_(host_threads) {}

  void enqueue(const Stream& stream) override { run_grid(launch_, stream, host_threads_); }
  std::span<std::byte> arguments() override { return launch_.arguments; }

 private:
  HostLaunch launch_;
  HostThreads& host_threads_;
};

class NativeKernel final : public Kernel {
 public:
  NativeKernel(const BuiltKernel& built, HostThreads& host_threads) : module_(built), host_threads_(host_threads) {}

  std::unique_ptr<Operation> prepare(const Geometry& geometry, std::vector<std::byte> arguments,
                                     Regions regions) override {
    return std::make_unique<NativeOperation>(HostLaunch{module_, geometry, std::move(arguments), regions},
                                             host_threads_);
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

}  // namespace

std::unique_ptr<Kernel> load_native_kernel(const BuiltKernel& built, HostThreads& host_threads) {
  return std::make_unique<NativeKernel>(built, host_threads);
}

}  // namespace kiln
