#include "device/cuda/cuda_kernel.hpp"

#include <array>
#include <mutex>
#include "source/signature.hpp"

namespace kiln {
namespace {

/// The call with no attributes is the cheaper one.
void launch_plain(const Context& context, CUfunction function, const Geometry& geometry, void** arguments,
                  const Stream& stream) {
  const auto& [grid, block, cluster, shared_bytes, cooperative] = geometry;
  context.driver.check(context.driver.cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                                     shared_bytes, context.cu_stream(stream), arguments, nullptr),
                       "launching");
}

class CudaLaunch final : public Operation {
 public:
  CudaLaunch(const Context& context, CUfunction function, const Geometry& geometry, std::vector<std::byte> arguments,
             const std::vector<Parameter>& parameters)
      : context_(context), function_(function), geometry_(geometry), arguments_(std::move(arguments)) {
    for (const Parameter& parameter : parameters) pointers_.push_back(&arguments_[parameter.offset]);
    if (const auto& cluster = geometry.cluster) {
      attributes_.push_back({.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION});
      attributes_.back().value.clusterDim = {cluster->x, cluster->y, cluster->z};
    }
    if (geometry.cooperative) {
      attributes_.push_back({.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE});
      attributes_.back().value.cooperative = 1;
    }
    config_ = {.gridDimX = geometry.grid.x,
               .gridDimY = geometry.grid.y,
               .gridDimZ = geometry.grid.z,
               .blockDimX = geometry.block.x,
               .blockDimY = geometry.block.y,
               .blockDimZ = geometry.block.z,
               .sharedMemBytes = static_cast<unsigned>(geometry.shared_bytes),
               .attrs = attributes_.data(),
               .numAttrs = static_cast<unsigned>(attributes_.size())};
  }

  void enqueue(const Stream& stream) override {
    if (attributes_.empty()) return launch_plain(context_, function_, geometry_, pointers_.data(), stream);
    CUlaunchConfig config = config_;
    config.hStream = context_.cu_stream(stream);
    context_.driver.check(context_.driver.cuLaunchKernelEx(&config, function_, pointers_.data(), nullptr), "launching");
  }

  std::span<std::byte> arguments() override { return arguments_; }

 private:
  const Context& context_;
  CUfunction function_;
  Geometry geometry_;
  std::vector<std::byte> arguments_;
  std::vector<void*> pointers_;
  std::vector<CUlaunchAttribute> attributes_;
  CUlaunchConfig config_{};
};

class CudaKernel final : public Kernel {
 public:
  CudaKernel(const Context& context, const Binary& binary)
      : context_(context),
        driver_(context.driver),
        symbols_(binary.symbols),
        parameters_(parse_signature(binary.signature)) {
    CUmodule module = nullptr;
    driver_.check(driver_.cuModuleLoadData(&module, binary.image.data()), "loading the kernel",
                  Status::environment_error);
    module_ = context.own(module, driver_.cuModuleUnload);
    driver_.check(driver_.cuModuleGetFunction(&function_, module, binary.entry.c_str()), "finding the kernel");
  }

  std::unique_ptr<Operation> prepare(const Geometry& geometry, std::vector<std::byte> arguments, Regions) override {
    allow_shared(geometry.shared_bytes);
    if (geometry.cluster && geometry.cluster->volume() > 8) set(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    if (geometry.cooperative) check_resident(geometry);
    return std::make_unique<CudaLaunch>(context_, function_, geometry, std::move(arguments), parameters_);
  }

  void launch(const Geometry& geometry, std::span<std::byte> arguments, const Stream& stream) override {
    allow_shared(geometry.shared_bytes);
    std::array<void*, most_direct_arguments> pointers;
    for (size_t i = 0; i < parameters_.size(); ++i) pointers.at(i) = &arguments[parameters_[i].offset];
    launch_plain(context_, function_, geometry, pointers.data(), stream);
  }

  Region symbol(size_t index) override {
    CUdeviceptr address = 0;
    size_t bytes = 0;
    driver_.check(driver_.cuModuleGetGlobal(&address, &bytes, module_.get(), symbols_[index].c_str()),
                  "finding a symbol");
    return {symbols_[index], address, static_cast<int64_t>(bytes)};
  }

 private:
  void set(CUfunction_attribute attribute, int64_t value) const {
    driver_.check(driver_.cuFuncSetAttribute(function_, attribute, static_cast<int>(value)), "configuring the kernel");
  }

  /// The opt-in belongs to the function, which several steps may share: it only ever rises.
  void allow_shared(int64_t bytes) {
    if (bytes <= allowed_shared_) return;
    const std::scoped_lock lock(mutex_);
    if (bytes <= allowed_shared_) return;
    set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
    allowed_shared_ = bytes;
  }

  void check_resident(const Geometry& geometry) const {
    int per_sm = 0;
    driver_.check(driver_.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                      &per_sm, function_, static_cast<int>(geometry.block.volume()), geometry.shared_bytes),
                  "working out occupancy");
    const uint64_t resident = static_cast<uint64_t>(per_sm) * context_.info.target.sm_count;
    if (geometry.grid.volume() > resident) {
      reject({}, "a cooperative launch needs all its {} blocks resident, and {} fit", geometry.grid.volume(), resident);
    }
  }

  const Context& context_;
  const Driver& driver_;
  std::vector<std::string> symbols_;
  std::vector<Parameter> parameters_;
  Handle<CUmodule> module_;
  CUfunction function_ = nullptr;
  std::mutex mutex_;
  std::atomic<int64_t> allowed_shared_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> load_cuda_kernel(const Context& context, const Binary& binary) {
  return std::make_unique<CudaKernel>(context, binary);
}

}  // namespace kiln
