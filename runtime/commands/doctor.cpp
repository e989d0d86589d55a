#include "commands/doctor.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "execute/bound_program.hpp"
#include "os/shared_library.hpp"
#include "os/toolkit.hpp"

namespace kiln {
namespace {

constexpr std::string_view get_toolkit =
    "install NVIDIA's cuda-toolkit package, 12.4 or later, or conda-forge's cuda-nvrtc-dev, cuda-cudart-dev and "
    "cuda-cccl; set KILN_CUDA_HOME if it is not in a usual place";

/// Past the cache, which would hide a compiler that no longer works.
BuiltKernel build_probe(Compiler& compiler, const Target& target) {
  const Location where{"probe.cu", 1};
  const KernelSource source{
      .name = "probe",
      .where = where,
      .fragments = {{Fragment::Kind::inline_code, "__global__ void probe(int* out) { *out = 42; }", where}}};
  Cache none({});
  return Builder(compiler, none).build({&source, 1}, {target}).front();
}

std::string try_device(Compiler& compiler, const std::string& id) {
  const std::unique_ptr<Device> device = open_device(id);
  const LoadedKernel probe(build_probe(compiler, device->info().target), *device);
  const Buffer memory = device->allocate(sizeof(int));
  device->fill(memory.get(), 0, sizeof(int), {});
  uint64_t argument = memory.get();
  probe.kernel->launch({}, std::as_writable_bytes(std::span(&argument, 1)), {});
  device->wait({.deadline = Deadline(30)});
  int found = 0;
  device->read(&found, memory.get(), sizeof found);
  if (found != 42) fail(Status::runtime_error, {}, "a test kernel gave a wrong result");
  return kiln::format("{}, {}: a test kernel ran", device->info().name, device->info().target.arch_name);
}

std::string try_library(const std::string& name) {
  const std::string path = find_toolkit().library(name);
  const SharedLibrary loaded(path);
  return real_path(path);
}

std::string try_cache(const CacheSettings& cache) {
  if (cache.folder.empty()) fail(Status::environment_error, {}, "there is no home folder");
  const std::string path = path_in(cache.folder, kiln::format("kernels/probe-{}", getpid()));
  write_file(path, {"probe"});
  unlink(path.c_str());
  return kiln::format("{}, up to {}", cache.folder, format_bytes(cache.max_bytes));
}

std::string try_program(const std::string& name) {
  if (const auto path = find_toolkit().program(name)) return *path;
  fail(Status::environment_error, {}, "it is not in the toolkit or on the PATH");
}

}  // namespace

DoctorResult run_doctor(Compiler& compiler, const CacheSettings& cache) {
  DoctorResult result;
  const auto examine = [&](const std::string& name, std::string_view remedy, const auto& probe) {
    DoctorResult::Finding& finding = result.findings.emplace_back(DoctorResult::Finding{name});
    const auto failure = attempt([&] { finding.detail = probe(); });
    if (failure) finding = {name, false, failure->what(), std::string(remedy)};
    return finding.ok = !failure;
  };

  const bool compiles = examine("nvrtc", kiln::format("only bundles can run; {}", get_toolkit), [&] {
    build_probe(compiler, nominal_target(default_arch));
    return real_path(find_toolkit().library("nvrtc"));
  });
  const DeviceList list = list_devices();
  bool runs = false;
  examine("driver", "kernels run only on the host device, untimed; for an NVIDIA GPU, install its driver", [&] {
    if (!list.why_no_gpu.empty()) throw Error(Status::environment_error, list.why_no_gpu);
    return count_of(std::ssize(list.devices) - 1, "GPU");
  });
  for (const DeviceInfo& device : compiles ? list.devices : std::vector<DeviceInfo>{}) {
    const char* remedy =
        device.target.on_host
            ? "nothing runs without a GPU"
            : "the driver must be of the toolkit's major version or later, and both must know this GPU";
    runs = examine(device.id, remedy, [&] { return try_device(compiler, device.id); }) || runs;
  }
  for (const char* name : {"cublas", "cusolver"}) {
    examine(name,
            kiln::format("library steps cannot run on a GPU; install the whole toolkit, or conda-forge's lib{}", name),
            [&] { return try_library(name); });
  }
  examine("cache", "every run compiles again; set KILN_CACHE_DIR to a folder that you can write",
          [&] { return try_cache(cache); });
  examine("nvdisasm", "only --emit sass needs it; install conda-forge's cuda-nvdisasm",
          [] { return try_program("nvdisasm"); });
  examine("cupti", "only profile's counters need it; install conda-forge's cuda-cupti",
          [] { return try_library("cupti"); });
  examine("sanitizer", "only check --sanitize needs it; install conda-forge's cuda-sanitizer-api",
          [] { return try_program("compute-sanitizer"); });

  if (!runs) result.error = Error(Status::environment_error, "no kernel can be compiled and run on this machine");
  return result;
}

}  // namespace kiln
