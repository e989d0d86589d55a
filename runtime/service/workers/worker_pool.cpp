#include "service/workers/worker_pool.hpp"

#include "base/text.hpp"
#include "device/host/host_device.hpp"
#include "os/confine.hpp"
#include "os/parallel.hpp"
#include "service/workers/recovery.hpp"

namespace kiln {
namespace {

constexpr int most_compile_workers = 8;
constexpr int most_default_host_workers = 4;
constexpr std::string_view host_rule =
    "the host device can run native code, so a service uses it only with --allow-host";

bool answers_to(const DeviceInfo& device, const std::string& id) {
  return id == "auto" || id == device.id || (id == "cuda" && !device.target.on_host);
}

DeviceList devices_under(const Policy& policy) {
  if (policy.device == "host" && !policy.allows_host) reject({}, "{}", host_rule);
  DeviceList list = policy.device == "host" ? DeviceList{{host_device_info()}} : list_devices();
  const auto is_named = [&](const DeviceInfo& device) { return answers_to(device, policy.device); };
  if (std::ranges::none_of(list.devices, is_named)) {
    fail(Status::environment_error, {}, "there is no device '{}'; see `kiln devices`", policy.device);
  }
  std::erase_if(list.devices, [&](const DeviceInfo& device) {
    return device.target.on_host ? !policy.allows_host : !is_named(device);
  });
  return list;
}

/// To its owner, a kernel that was compiled while its job waited was compiled by that job.
void credit_compiles(const CompileResult& compiled, Reply& reply) {
  auto* result = part_of<CompileResult>(reply.result);
  for (const KernelReport& early : compiled.kernels) {
    KernelReport* kernel = result != nullptr ? find_named(result->kernels, early.name) : nullptr;
    if (kernel != nullptr && kernel->origin == Origin::disk) *kernel = early;
  }
}

}  // namespace

WorkerPool::WorkerPool(const std::string& program, Policy policy)
    : policy_(std::move(policy)), devices_(devices_under(policy_)) {
  const auto add = [&](const std::optional<DeviceInfo>& device, bool warms_up) {
    const WorkerSetup setup{device ? device->id : "", warms_up, why_no_confinement().empty(), policy_.cache_bytes};
    slots_.add({device, std::make_unique<Supervisor>(program, setup)});
  };
  const int64_t host_workers = policy_.host_workers.value_or(std::min(core_count(), most_default_host_workers));
  for (const DeviceInfo& device : devices_.devices) {
    const bool on_host = device.target.on_host;
    for (int i = 0; i < (on_host ? host_workers : 1); ++i) add(device, !on_host || devices_.devices.size() == 1);
  }
  for (int i = 0; i < std::min(core_count(), most_compile_workers); ++i) add(std::nullopt, i == 0);
}

int64_t WorkerPool::workers_lost() const {
  int64_t lost = 0;
  for (const WorkerSlot& slot : slots_.all()) lost += slot.supervisor->workers_lost();
  return lost;
}

std::vector<DeviceInfo> WorkerPool::automatic_devices() const {
  const bool on_host = resolve({}).target.on_host;
  std::vector<DeviceInfo> found;
  for (const WorkerSlot& slot : slots_.all()) {
    if (slot.device && slot.device->target.on_host == on_host) found.push_back(*slot.device);
  }
  return found;
}

DeviceInfo WorkerPool::resolve(const Job& job) const {
  const std::string& id = request_of(job).device;
  for (const DeviceInfo& device : devices_.devices) {
    if (answers_to(device, id)) return device;
  }
  if (id == "auto" && std::holds_alternative<CompileRequest>(job)) return host_device_info();
  if (id == "host") fail(Status::unsupported, {}, "{}", host_rule);
  if (id == "auto") fail(Status::environment_error, {}, "the service has no GPU, and {}", host_rule);
  fail(Status::environment_error, {}, "the service has no device '{}'", id);
}

Reply WorkerPool::perform_on(WorkerSlot& slot, const Job& job, const Control& control) const {
  const Deadline deadline(policy_.job_seconds);
  Control bounded = control;
  bounded.is_cancelled = [&] { return deadline.passed() || control.is_cancelled(); };
  try {
    return perform_with_recovery(job, *slot.supervisor, bounded);
  } catch (const Cancelled&) {
    if (!deadline.passed()) throw;
    const std::string message =
        kiln::format("the job took more than {} s (the service's --job-timeout)", policy_.job_seconds);
    return failed_reply(job, {Status::timeout, message});
  }
}

Reply WorkerPool::compile(CompileRequest request, const DeviceInfo& device, const Control& control) {
  const Handle<WorkerSlot*> slot = slots_.take([](const WorkerSlot& one) { return !one.device; }, control);
  control.started();
  request.compile_for = device;
  return perform_on(*slot.get(), request, control);
}

Reply WorkerPool::evaluate(const Job& job, const DeviceInfo& device, const Control& control) {
  const WorkerSlots::Filter suits = [&](const WorkerSlot& slot) {
    return slot.device && slot.device->target.on_host == device.target.on_host &&
           answers_to(*slot.device, request_of(job).device);
  };
  // A job that must wait compiles meanwhile, into the cache, so that the device does not stand idle for it.
  const bool compiles_early = part_of<CasesRequest>(job) == nullptr && !std::holds_alternative<OutlineRequest>(job);
  Handle<WorkerSlot*> slot =
      slots_.take([&](const WorkerSlot& one) { return one.device ? suits(one) : compiles_early; }, control);
  CompileResult compiled;
  if (!slot.get()->device) {
    CompileRequest compiling{request_of(job)};
    compiling.device = device.id;
    compiling.compile_for = device;
    compiled = std::get<CompileResult>(perform_on(*std::exchange(slot, {}).get(), compiling, control).result);
    const bool is_final = compiled.status() == Status::compile_error || compiled.status() == Status::timeout;
    Reply ended{blank_result(job)};
    if (auto* single = part_of<CompileResult>(ended.result); is_final && single != nullptr) {
      *single = std::move(compiled);
      return ended;
    }
    slot = slots_.take(suits, control);
  }
  control.started();
  Reply reply = perform_on(*slot.get(), job, control);
  credit_compiles(compiled, reply);
  return reply;
}

Reply WorkerPool::perform(const Job& asked, const Control& control) {
  Reply reply;
  const auto failure = attempt([&] {
    const DeviceInfo device = resolve(asked);
    Job job = asked;
    const std::vector<std::string> notes = apply_policy(policy_, device.target, job);
    const auto* compiling = std::get_if<CompileRequest>(&job);
    reply = compiling != nullptr ? compile(*compiling, device, control) : evaluate(job, device, control);
    for (const std::string& note : notes) reply.answer().note(note);
  });
  return failure ? failed_reply(asked, *failure) : std::move(reply);
}

}  // namespace kiln
