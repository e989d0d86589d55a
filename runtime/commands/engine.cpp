#include "commands/engine.hpp"

#include "commands/bench.hpp"
#include "commands/check.hpp"
#include "commands/compile.hpp"
#include "commands/profile.hpp"
#include "commands/run.hpp"
#include "commands/submit.hpp"
#include "commands/tune.hpp"
#include "measure/ceilings.hpp"
#include "select/selection.hpp"

namespace kiln {

Result Engine::run(const Request& request) {
  return run_with(request, FileLock::Mode::shared, [](auto& workload, auto& builder, auto& device, auto& result) {
    run_task(workload, builder, device, result);
  });
}

Result Engine::profile(const Request& request) { return run_with(request, FileLock::Mode::exclusive, profile_task); }

Result Engine::run_with(const Request& request, FileLock::Mode mode,
                        void (*work)(const Workload&, Builder&, Device&, Result&)) {
  Result result;
  answer(result, [&] {
    Workload workload = read_task(request, result);
    Device& chosen = device(request.device);
    result.device = chosen.info();
    if (request.device == "auto" && chosen.info().target.on_host) {
      result.note("no GPU was found, so the kernels ran on the host device");
    }
    place(workload, chosen.info());
    specialise(workload, chosen.info().target, result);
    const auto held = lock(chosen.info(), mode, result);
    work(workload, builder_, chosen, result);
  });
  return result;
}

Result Engine::compile(const Request& request, const std::optional<DeviceInfo>& aim) {
  Result result;
  answer(result, [&] {
    Workload workload = read_task(request, result);
    if (request.device != "auto") result.device = aim ? *aim : device(request.device).info();
    Target target;
    if (request.arch.empty()) {
      const DeviceInfo info = result.device ? *result.device : aim ? *aim : list_devices().devices.front();
      place(workload, info);
      target = info.target;
    } else {
      target = nominal_target(request.arch);
    }
    target.on_host = result.device && result.device->target.on_host;
    specialise(workload, target, result);
    const Chosen chosen = choose_variant(workload, {}, builder_, result);
    if (!request.emit.empty()) emit(chosen.program, request, result);
  });
  return result;
}

Series Engine::check(const Request& request) { return survey(request, FileLock::Mode::shared, check_task); }
Series Engine::bench(const Request& request) { return survey(request, FileLock::Mode::exclusive, bench_task); }
Series Engine::tune(const Request& request) { return survey(request, FileLock::Mode::exclusive, tune_task); }
Series Engine::submit(const Request& request) { return survey(request, FileLock::Mode::exclusive, submit_task); }

Outline Engine::outline(const Request& request) {
  Outline outline;
  answer(outline, [&] {
    const Workload workload = read_task(request, outline);
    outline.device = device(request.device).info();
    outline_task(workload, outline.device->target, outline);
  });
  return outline;
}

BundleReport Engine::bundle(const Request& request) {
  BundleReport report;
  answer(report, [&] { make_bundle(read_task(request, report), builder_, progress_, report); });
  return report;
}

void Engine::add_device(std::unique_ptr<Device> device) {
  const std::string id = device->info().id;
  devices_[id] = std::move(device);
}

Series Engine::survey(const Request& request, FileLock::Mode mode, Survey& work) {
  Series series;
  answer(series, [&] {
    Workload workload = read_task(request, series);
    Device& chosen = device(request.device);
    series.device = chosen.info();
    place(workload, chosen.info());
    const Stopwatch waiting;
    const auto held = lock(chosen.info(), mode, series);
    series.waited_seconds = waiting.seconds();
    work(workload, builder_, chosen, progress_, series);
    if (request.measures_roof) measure_roofs(series.runs, chosen, workload.reference_limit());
  });
  return series;
}

void Engine::answer(Answer& answer, const std::function<void()>& work) {
  if (auto error = attempt(work)) answer.error = std::move(error);
  if (const auto warning = cache_.take_warning()) answer.warn(*warning);
}

void Engine::place(Workload& workload, const DeviceInfo& info) const {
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

Device& Engine::device(const std::string& id) {
  const std::string& chosen = (id == "auto" || id == "cuda") && !preferred_.empty() ? preferred_ : id;
  if (!devices_.contains(chosen)) devices_.emplace(chosen, open_device(chosen));
  Device& opened = *devices_.at(chosen);
  opened.watchdog = watchdog_;
  return opened;
}

bool Engine::has_lost_a_device() const {
  return std::ranges::any_of(devices_, [](const auto& entry) { return entry.second->is_lost(); });
}

}  // namespace kiln
