#include "device/cuda/context.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include "base/hash.hpp"
#include "base/text.hpp"

namespace kiln {
namespace {

CUdevice device_at(const Driver& driver, int64_t ordinal) {
  int count = 0;
  driver.check(driver.cuDeviceGetCount(&count), "counting GPUs", Status::environment_error);
  if (ordinal >= count) {
    fail(Status::environment_error, {}, "there is no cuda:{}: this machine has {}", ordinal, count_of(count, "GPU"));
  }
  CUdevice device = 0;
  driver.check(driver.cuDeviceGet(&device, static_cast<int>(ordinal)), "finding the GPU", Status::environment_error);
  return device;
}

/// A CUdevice is also the GPU's ordinal.
std::optional<CUdevice> current_device(const Driver& driver) {
  CUdevice device = 0;
  return driver.cuCtxGetDevice(&device) == CUDA_SUCCESS ? std::optional(device) : std::nullopt;
}

}  // namespace

DeviceInfo describe_gpu(const Driver& driver, int64_t ordinal) {
  const CUdevice device = device_at(driver, ordinal);
  std::array<char, 256> name{};
  size_t memory = 0;
  driver.check(driver.cuDeviceGetName(name.data(), name.size() - 1, device), "describing the GPU");
  driver.check(driver.cuDeviceTotalMem(&memory, device), "describing the GPU");
  CUuuid uuid{};
  driver.check(driver.cuDeviceGetUuid(&uuid, device), "describing the GPU");
  const int arch = 10 * driver.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                   driver.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  return {.id = kiln::format("cuda:{}", ordinal),
          .name = name.data(),
          .target = {.arch = arch,
                     .arch_name = kiln::format("sm_{}", arch),
                     .sm_count = driver.attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                     .max_shared = driver.attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)},
          .memory_bytes = static_cast<int64_t>(memory),
          .uuid = to_hex({uuid.bytes, sizeof uuid.bytes})};
}

Context::Context(std::optional<int64_t> ordinal, ContextUse use)
    : device(device_at(driver, ordinal.value_or(use == ContextUse::guest ? current_device(driver).value_or(0) : 0))),
      info(describe_gpu(driver, device)),
      use_(use) {
  const auto check = [&](CUresult result) { driver.check(result, "opening the GPU", Status::environment_error); };
  if (use == ContextUse::guest && current_device(driver) == device) {
    check(driver.cuCtxGetCurrent(&context_));
  } else {
    check(driver.cuDevicePrimaryCtxRetain(&context_, device));
    primary_ = {device, [this](CUdevice retained) {
                  if (!lost_) driver.cuDevicePrimaryCtxRelease(retained);
                }};
  }
  if (use == ContextUse::owner) check(driver.cuCtxSetCurrent(context_));
  const auto entered = enter();
  CUstream stream = nullptr;
  check(driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  stream_ = own(stream, driver.cuStreamDestroy);
}

Handle<const void*> Context::enter() const {
  CUcontext current = nullptr;
  driver.cuCtxGetCurrent(&current);
  // A failure shows in the call that follows.
  if (current == context_ || driver.cuCtxPushCurrent(context_) != CUDA_SUCCESS) return {};
  return {this, [this](const void*) {
            CUcontext popped = nullptr;
            driver.cuCtxPopCurrent(&popped);
          }};
}

Buffer Context::allocate(int64_t bytes) const {
  CUdeviceptr address = 0;
  const CUresult result = driver.cuMemAlloc(&address, std::max<int64_t>(bytes, 1));
  if (result != CUDA_SUCCESS) driver.raise(result, "allocating " + format_bytes(bytes), Status::runtime_error);
  return own(Address{address}, driver.cuMemFree);
}

void Context::write(Address to, const void* from, int64_t bytes) const {
  if (bytes == 0) return;
  driver.check(driver.cuMemcpyHtoDAsync(to, from, bytes, cu_stream()), "copying to the GPU");
  driver.check(driver.cuStreamSynchronize(cu_stream()), "copying to the GPU");
}

void Context::copy(Address to, Address from, int64_t bytes, const Stream& stream) const {
  if (bytes > 0) driver.check(driver.cuMemcpyDtoDAsync(to, from, bytes, cu_stream(stream)), "copying");
}

void Context::fill(Address to, uint8_t byte, int64_t bytes, const Stream& stream) const {
  if (bytes > 0) driver.check(driver.cuMemsetD8Async(to, byte, bytes, cu_stream(stream)), "filling");
}

void Context::wait(const Stream& stream) {
  // A guest has no time limit, and its program decides what becomes of a context that has faulted.
  if (use_ == ContextUse::guest)
    return driver.check(driver.cuStreamSynchronize(cu_stream(stream)), "waiting for the GPU");
  const Stopwatch watch;
  CUresult result = CUDA_SUCCESS;
  while ((result = driver.cuStreamQuery(cu_stream(stream))) == CUDA_ERROR_NOT_READY) {
    if (stream.deadline.passed()) {
      lost_ = true;
      fail(Status::timeout, {}, "the GPU was still busy");
    }
    if (watch.seconds() > 0.005) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  if (result != CUDA_SUCCESS) {
    lost_ = true;
    fail(Status::runtime_error, {}, "the GPU reported: {}", driver.describe(result));
  }
  // The query says that the work is done, but only this prints what its kernels wrote.
  driver.check(driver.cuStreamSynchronize(cu_stream(stream)), "waiting for the GPU");
}

bool Context::is_lost() const {
  if (lost_) return true;
  // A fault may have come to light in some other call. Every later one repeats it.
  const CUresult result = driver.cuStreamQuery(cu_stream());
  return result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
}

}  // namespace kiln
