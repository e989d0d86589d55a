#include "device/cuda/cuda_kernel.hpp"

#include <array>
#include <mutex>
#include "os/elf.hpp"
#include "source/signature.hpp"

namespace kiln {
namespace {

/// A kernel on the GPU, and what its source says of its launches.
struct Function {
  const Context& context;
  Resources resources;
  CUfunction handle = nullptr;

  void launch(const Geometry& geometry, void** arguments, const Stream& stream) const {
    const Driver& driver = context.driver;
    Dim3 grid = geometry.grid;
    const Dim3& block = geometry.block;
    std::array<CUlaunchAttribute, 3> attributes;
    unsigned count = 0;
    const auto add = [&](CUlaunchAttributeID id) -> auto& { return (attributes.at(count++) = {.id = id}).value; };
    if (const auto& cluster = resources.cluster; cluster && resources.grid_counts_clusters) {
      grid = {grid.x / cluster->x, grid.y / cluster->y, grid.z / cluster->z};
    } else if (geometry.cluster) {
      add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {geometry.cluster->x, geometry.cluster->y,
                                                               geometry.cluster->z};
    }
    if (geometry.cooperative) add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
    if (geometry.dependent)
      add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION).programmaticStreamSerializationAllowed = 1;

    // The call with no attributes is the cheaper one.
    if (count == 0) {
      return driver.check(driver.cuLaunchKernel(handle, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                                geometry.shared_bytes, context.cu_stream(stream), arguments, nullptr),
                          "launching");
    }
    const CUlaunchConfig config{grid.x,
                                grid.y,
                                grid.z,
                                block.x,
                                block.y,
                                block.z,
                                static_cast<unsigned>(geometry.shared_bytes),
                                context.cu_stream(stream),
                                attributes.data(),
                                count};
    driver.check(driver.cuLaunchKernelEx(&config, handle, arguments, nullptr), "launching");
  }
};

class CudaLaunch final : public Operation {
 public:
  CudaLaunch(const Function& function, const Geometry& geometry, std::vector<std::byte> arguments,
             const std::vector<Parameter>& parameters)
      : function_(function), geometry_(geometry), arguments_(std::move(arguments)) {
    for (const Parameter& parameter : parameters) pointers_.push_back(&arguments_[parameter.offset]);
  }

  void enqueue(const Stream& stream) override { function_.launch(geometry_, pointers_.data(), stream); }
  std::span<std::byte> arguments() override { return arguments_; }

 private:
  const Function& function_;
  Geometry geometry_;
  std::vector<std::byte> arguments_;
  std::vector<void*> pointers_;
};

class CudaKernel final : public Kernel {
 public:
  CudaKernel(const Context& context, const Binary& binary)
      : context_(context),
        driver_(context.driver),
        symbols_(binary.symbols),
        variables_(symbols_in_sections(binary.image, ".nv.global")),
        parameters_(parse_signature(binary.signature)),
        function_{context, binary.resources} {
    CUmodule module = nullptr;
    driver_.check(driver_.cuModuleLoadData(&module, binary.image.data()), "loading the kernel",
                  Status::environment_error);
    module_ = context.own(module, driver_.cuModuleUnload);
    driver_.check(driver_.cuModuleGetFunction(&function_.handle, module, binary.entry.c_str()), "finding the kernel");
  }

  std::unique_ptr<Operation> prepare(const Geometry& geometry, std::vector<std::byte> arguments, Regions) override {
    opt_in(geometry);
    if (geometry.cooperative) check_resident(geometry);
    return std::make_unique<CudaLaunch>(function_, geometry, std::move(arguments), parameters_);
  }

  void launch(const Geometry& geometry, std::span<std::byte> arguments, const Stream& stream) override {
    opt_in(geometry);
    std::array<void*, most_direct_arguments> pointers;
    for (size_t i = 0; i < parameters_.size(); ++i) pointers.at(i) = &arguments[parameters_[i].offset];
    function_.launch(geometry, pointers.data(), stream);
  }

  Region symbol(size_t index) override {
    CUdeviceptr address = 0;
    size_t bytes = 0;
    driver_.check(driver_.cuModuleGetGlobal(&address, &bytes, module_.get(), symbols_[index].c_str()),
                  "finding a symbol");
    return {symbols_[index], address, static_cast<int64_t>(bytes)};
  }

  std::vector<Region> variables() override {
    std::vector<Region> found;
    for (const std::string& name : variables_) {
      CUdeviceptr address = 0;
      size_t bytes = 0;
      // The compiler's own symbols, such as string literals, may not be known to the driver.
      if (driver_.cuModuleGetGlobal(&address, &bytes, module_.get(), name.c_str()) == CUDA_SUCCESS)
        found.push_back({name, address, static_cast<int64_t>(bytes)});
    }
    return found;
  }

 private:
  void set(CUfunction_attribute attribute, int64_t value) const {
    driver_.check(driver_.cuFuncSetAttribute(function_.handle, attribute, static_cast<int>(value)),
                  "configuring the kernel");
  }

  void opt_in(const Geometry& geometry) {
    constexpr uint64_t portable_cluster = 8;
    allow_shared(geometry.shared_bytes);
    const Dim3 cluster = geometry.cluster.value_or(function_.resources.cluster.value_or(Dim3{}));
    if (cluster.volume() > portable_cluster) set(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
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
                      &per_sm, function_.handle, static_cast<int>(geometry.block.volume()), geometry.shared_bytes),
                  "working out occupancy");
    const uint64_t resident = static_cast<uint64_t>(per_sm) * context_.info.target.sm_count;
    if (geometry.grid.volume() > resident) {
      reject({}, "a cooperative launch needs all its {} blocks resident, and {} fit", geometry.grid.volume(), resident);
    }
  }

  const Context& context_;
  const Driver& driver_;
  std::vector<std::string> symbols_;
  std::vector<std::string> variables_;
  std::vector<Parameter> parameters_;
  Handle<CUmodule> module_;
  Function function_;
  std::mutex mutex_;
  std::atomic<int64_t> allowed_shared_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> load_cuda_kernel(const Context& context, const Binary& binary) {
  return std::make_unique<CudaKernel>(context, binary);
}

}  // namespace kiln
