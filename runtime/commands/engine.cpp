#include "commands/engine.hpp"
#include <algorithm>
#include "os/files.hpp"
#include "os/process.hpp"

namespace kiln {

Device& Engine::device(const std::string& id) {
  const std::string& chosen = (id == "auto" || id == "cuda") && !preferred_.empty() ? preferred_ : id;
  if (!devices_.contains(chosen)) devices_.emplace(chosen, open_device(chosen));
  Device& opened = *devices_.at(chosen);
  opened.watchdog = watchdog_;
  return opened;
}

Device& Engine::device_for(Workload& workload, Answer& answer) {
  Device& opened = device(workload.request.device);
  answer.device = opened.info();
  workload.builder = &builder_;
  use_tuning_records(workload, opened.info());
  return opened;
}

void Engine::use_tuning_records(Workload& workload, const DeviceInfo& info) const {
  workload.device_name = info.name;
  workload.tuning = tuning_;
}

std::optional<FileLock> Engine::lock(const DeviceInfo& info, FileLock::Mode mode, Answer& answer) const {
  std::optional<FileLock> held;
  if (info.uuid.empty()) return held;
  // Not TMPDIR, which may differ between the very processes that must meet here.
  const std::string path =
      kiln::format("{}/kiln-gpu-{}.lock", environment("KILN_LOCK_DIR").value_or("/tmp"), info.uuid);
  const auto say_so = [&] {
    progress_(kiln::format("waiting for another Kiln process to finish with {}", info.id), {});
  };
  if (const auto failure = attempt([&] { held.emplace(path, mode, say_so); })) {
    answer.warn(kiln::format("{}; other Kiln processes may disturb the times (set KILN_LOCK_DIR)", failure->what()));
  }
  return held;
}

void Engine::add_device(std::unique_ptr<Device> device) {
  const std::string id = device->info().id;
  devices_[id] = std::move(device);
}

bool Engine::has_lost_a_device() const {
  return std::ranges::any_of(devices_, [](const auto& entry) { return entry.second->is_lost(); });
}

}  // namespace kiln
