#include "device/cuda/driver.hpp"

namespace kiln {
namespace {

constexpr int oldest_driver = 12040;

SharedLibrary load_driver() {
  try {
    return SharedLibrary("libcuda.so.1");
  } catch (const Error&) {
    fail(Status::environment_error, {}, "no NVIDIA driver is installed (libcuda.so.1 cannot be loaded)");
  }
}

/// The version comes first, because an older driver lacks some of the functions.
SharedLibrary open_driver() {
  SharedLibrary library = load_driver();
  int version = 0;
  library.function<decltype(cuDriverGetVersion)>("cuDriverGetVersion")(&version);
  // A toolkit's stub gives no version, and cuInit says what it is.
  if (version > 0 && version < oldest_driver) {
    fail(Status::environment_error, {}, "the NVIDIA driver is for CUDA {}.{}; Kiln needs one for 12.4 or later",
         version / 1000, version % 1000 / 10);
  }
  return library;
}

}  // namespace

Driver::Driver() : library(open_driver()) { check(cuInit(0), "starting", Status::environment_error); }

std::string Driver::describe(CUresult result) const {
  const char* name = nullptr;
  const char* text = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS || cuGetErrorString(result, &text) != CUDA_SUCCESS) {
    return kiln::format("error {}", static_cast<int>(result));
  }
  return kiln::format("{} ({})", text, name);
}

void Driver::raise(CUresult result, std::string_view doing, Status status) const {
  fail(status, {}, "CUDA failed while {}: {}", doing, describe(result));
}

int Driver::attribute(CUdevice device, CUdevice_attribute which) const {
  int value = 0;
  check(cuDeviceGetAttribute(&value, which, device), "describing the GPU", Status::environment_error);
  return value;
}

}  // namespace kiln
