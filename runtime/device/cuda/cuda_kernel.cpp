#include "device/cuda/cuda_kernel.hpp"

namespace kiln {
namespace {

class CudaLaunch final : public Operation {
 public:
  CudaLaunch(const Context& context, CUfunction function, const Geometry& geometry, std::vector<uint64_t> values)
      : context_(context), function_(function), values_(std::move(values)) {
    for (uint64_t& value : values_) pointers_.push_back(&value);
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

  void enqueue(const Queue& queue) override {
    CUlaunchConfig config = config_;
    config.hStream = context_.stream(queue);
    context_.driver.check(context_.driver.cuLaunchKernelEx(&config, function_, pointers_.data(), nullptr), "launching");
  }

 private:
  const Context& context_;
  CUfunction function_;
  std::vector<uint64_t> values_;
  std::vector<void*> pointers_;
  std::vector<CUlaunchAttribute> attributes_;
  CUlaunchConfig config_{};
};

class CudaKernel final : public Kernel {
 public:
  CudaKernel(const Context& context, const Binary& binary)
      : context_(context), driver_(context.driver), symbols_(binary.symbols) {
    CUmodule module = nullptr;
    driver_.check(driver_.cuModuleLoadData(&module, binary.image.data()), "loading the kernel",
                  Status::environment_error);
    module_ = context.own(module, driver_.cuModuleUnload);
    driver_.check(driver_.cuModuleGetFunction(&function_, module, binary.entry.c_str()), "finding the kernel");
  }

  std::unique_ptr<Operation> prepare(const Geometry& geometry, std::vector<uint64_t> values, Regions) override {
    // The opt-in belongs to the function, which several steps may share: it only ever rises.
    if (geometry.shared_bytes > allowed_shared_) {
      allowed_shared_ = geometry.shared_bytes;
      set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, allowed_shared_);
    }
    if (geometry.cluster && geometry.cluster->volume() > 8) set(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    if (geometry.cooperative) check_resident(geometry);
    return std::make_unique<CudaLaunch>(context_, function_, geometry, std::move(values));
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
  Handle<CUmodule> module_;
  CUfunction function_ = nullptr;
  int64_t allowed_shared_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> load_cuda_kernel(const Context& context, const Binary& binary) {
  return std::make_unique<CudaKernel>(context, binary);
}

}  // namespace kiln
