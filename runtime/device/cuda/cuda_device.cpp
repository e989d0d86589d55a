#include "device/cuda/cuda_device.hpp"

#include "device/cuda/cuda_kernel.hpp"
#include "device/cuda/cuda_timer.hpp"
#include "device/cuda/guard_pages.hpp"
#include "device/cuda/libraries.hpp"
#include "device/cuda/nvml.hpp"
#include "device/cuda/profiler.hpp"
#include "device/cuda/tensor_maps.hpp"

namespace kiln {
namespace {

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(std::shared_ptr<Context> context) : shared_(std::move(context)) {}

  [[nodiscard]] const DeviceInfo& info() const override { return context_.info; }

  [[nodiscard]] int64_t free_bytes() const override {
    size_t free = 0;
    size_t total = 0;
    driver_.check(driver_.cuMemGetInfo(&free, &total), "asking for free memory");
    return static_cast<int64_t>(free);
  }

  [[nodiscard]] std::unique_ptr<Device> sibling() const override { return std::make_unique<CudaDevice>(shared_); }
  [[nodiscard]] Handle<const void*> enter() const override { return context_.enter(); }

  Buffer allocate(int64_t bytes) override { return context_.allocate(bytes); }
  std::optional<Mapping> allocate_with_guard_pages(int64_t bytes) override {
    return map_with_guard_pages(context_, bytes);
  }

  void write(Address to, const void* from, int64_t bytes) override { context_.write(to, from, bytes); }

  void read(void* to, Address from, int64_t bytes) override {
    if (bytes == 0) return;
    driver_.check(driver_.cuMemcpyDtoHAsync(to, from, bytes, context_.cu_stream()), "copying from the GPU");
    driver_.check(driver_.cuStreamSynchronize(context_.cu_stream()), "copying from the GPU");
  }

  void copy(Address to, Address from, int64_t bytes, const Stream& stream) override {
    context_.copy(to, from, bytes, stream);
  }

  void fill(Address to, uint8_t byte, int64_t bytes, const Stream& stream) override {
    context_.fill(to, byte, bytes, stream);
  }

  std::unique_ptr<Kernel> load(const BuiltKernel& built) override { return load_cuda_kernel(context_, built.binary); }

  std::unique_ptr<Operation> prepare(const LibraryCall& call, Regions regions) override {
    return std::visit([&](const auto& step) { return prepare_call(step, regions, libraries_); }, call);
  }

  void encode_tensor_map(const TensorMap& map, Address address,
                         std::span<std::byte, tensor_map_bytes> to) const override {
    encode_tiled(driver_, map, address, to);
  }

  void wait(const Stream& stream) override { context_.wait(stream); }
  [[nodiscard]] bool is_lost() const override { return context_.is_lost(); }
  [[nodiscard]] bool can_time() const override { return true; }

  std::unique_ptr<Timer> make_timer(std::function<void(const Stream&)> work, bool as_graph) override {
    if (!flush_) flush_ = context_.allocate(flush_bytes(context_));
    return make_cuda_timer(context_, flush_.get(), std::move(work), as_graph);
  }

  [[nodiscard]] std::optional<Peaks> peaks() const override {
    const auto attribute = [&](CUdevice_attribute which) {
      return static_cast<double>(driver_.attribute(context_.device, which));
    };
    const Target& target = context_.info.target;
    // Those of the fastest card of each generation, so that a slower one is never accused.
    const double flops_per_clock = target.arch >= 100 ? 16384 : target.arch >= 90 ? 4096 : 2048;
    // Memory moves two bits a clock on each line, and cards boost beyond the clock that they report.
    const Peaks peaks{2e3 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                          attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8,
                      1.25e3 * attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * target.sm_count * flops_per_clock,
                      driver_.attribute(context_.device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)};
    return peaks.dram_bytes_per_s > 0 && peaks.flop_per_s > 0 ? std::optional(peaks) : std::nullopt;
  }

  std::optional<Clocks> clocks() override {
    std::optional<Clocks> found;
    attempt([&] { found = (nvml_ ? *nvml_ : nvml_.emplace(context_.info)).clocks(); });
    return found;
  }

  Counters count(const std::function<void()>& before, const std::function<void()>& work,
                 size_t skipped_kernels) override {
    if (!profiler_) profiler_.emplace(context_);
    return profiler_->count(before, work, skipped_kernels);
  }

  void warm_up() override {
    libraries_.cublas();
    libraries_.cusolver();
  }

 private:
  std::shared_ptr<Context> shared_;
  Context& context_ = *shared_;
  const Driver& driver_ = context_.driver;
  Libraries libraries_{context_};
  std::optional<Profiler> profiler_;
  std::optional<Nvml> nvml_;
  Buffer flush_;
};

}  // namespace

std::vector<DeviceInfo> list_cuda_devices() {
  const Driver driver;
  int count = 0;
  driver.check(driver.cuDeviceGetCount(&count), "counting GPUs", Status::environment_error);
  std::vector<DeviceInfo> devices(count);
  for (int i = 0; i < count; ++i) devices[i] = describe_gpu(driver, i);
  return devices;
}

std::unique_ptr<Device> open_cuda_device(std::optional<int64_t> ordinal, ContextUse use) {
  return std::make_unique<CudaDevice>(std::make_shared<Context>(ordinal, use));
}

void* default_stream() { return CU_STREAM_LEGACY; }

}  // namespace kiln
