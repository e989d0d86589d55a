// NVML's header is not part of every toolkit, so the few functions that Kiln calls are typed here. Each returns 0 for
// success.
#include "device/cuda/nvml.hpp"

#include <array>

namespace kiln {
namespace {

constexpr int nvml_sm_clock = 1;
constexpr int nvml_memory_clock = 2;

constexpr auto throttle_reasons = std::to_array<std::pair<uint64_t, const char*>>({
    {0x02, "a clock setting"},
    {0x04, "the power limit"},
    {0x08 | 0x80, "a hardware slowdown"},
    {0x20 | 0x40, "the temperature"},
});

}  // namespace

Nvml::Nvml(const DeviceInfo& gpu) {
  if (library_.function<int()>("nvmlInit_v2")() != 0) return;
  session_ = {library_.function<int()>("nvmlShutdown"), [](int (*shut_down)()) { shut_down(); }};
  std::string uuid = gpu.uuid;
  for (const size_t at : {20, 16, 12, 8}) uuid.insert(at, "-");
  library_.function<int(const char*, void**)>("nvmlDeviceGetHandleByUUID")(("GPU-" + uuid).c_str(), &device_);
}

std::optional<Clocks> Nvml::clocks() const {
  if (device_ == nullptr) return std::nullopt;
  const auto megahertz = [&](const char* query, int clock) {
    unsigned value = 0;
    library_.function<int(void*, int, unsigned*)>(query)(device_, clock, &value);
    return int64_t{value};
  };
  Clocks clocks{megahertz("nvmlDeviceGetClockInfo", nvml_sm_clock),
                megahertz("nvmlDeviceGetMaxClockInfo", nvml_sm_clock),
                megahertz("nvmlDeviceGetClockInfo", nvml_memory_clock)};
  if (clocks.sm_mhz == 0) return std::nullopt;
  uint64_t reasons = 0;
  library_.function<int(void*, uint64_t*)>("nvmlDeviceGetCurrentClocksThrottleReasons")(device_, &reasons);
  for (const auto& [bits, reason] : throttle_reasons) {
    if ((reasons & bits) != 0) clocks.throttled_by.emplace_back(reason);
  }
  return clocks;
}

}  // namespace kiln
