#include "service/queue/producer.hpp"

#include <set>
#include <thread>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "service/queue/consumer.hpp"
#include "service/wire.hpp"

namespace kiln {
namespace {

constexpr double outage_seconds = 60;
/// Workers announce themselves each second.
constexpr double announcement_seconds = 3;

/// Repeats `work` while the server is away, for as long as a restart may take.
void retry_during_outage(const Control& control, const std::function<void()>& work) {
  const Deadline patience(outage_seconds);
  while (const auto failure = attempt(work)) {
    if (failure->status != Status::timeout || patience.passed())
      throw Error(Status::environment_error, failure->what());
    control.throw_if_cancelled();
    std::this_thread::sleep_for(std::chrono::duration<double>(2 * poll_seconds));
  }
}

}  // namespace

Producer::Producer(RedisAddress address, std::string arch) : address_(std::move(address)), arch_(std::move(arch)) {
  if (!arch_.empty() && arch_ != "host") arch_ = kiln::format("sm_{}", nominal_target(arch_).arch);
  if (const auto failure = attempt([&] { devices(); })) throw Error(Status::environment_error, failure->what());
}

Handle<QueueStore*> Producer::borrow() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(std::make_unique<QueueStore>(address_));
  QueueStore* store = idle_.back().release();
  idle_.pop_back();
  return {store, [this](QueueStore* used) {
            const std::scoped_lock returning(mutex_);
            idle_.emplace_back(used);
          }};
}

std::vector<DeviceInfo> Producer::devices() {
  std::vector<DeviceInfo> found;
  for (const std::string& announcement : borrow().get()->workers())
    attempt([&] { found.push_back(announced_device(announcement)); });
  return found;
}

void Producer::forget(const std::string& id, QueueStore& store) {
  std::unique_lock lock(mutex_);
  std::vector<std::string> ids = std::exchange(left_on_server_, {});
  lock.unlock();
  for (ids.push_back(id); !ids.empty() && !attempt([&] { store.forget(ids.back()); });) ids.pop_back();
  lock.lock();
  left_on_server_.insert(left_on_server_.end(), ids.begin(), ids.end());
}

std::string Producer::arch_for(const Job& job, const Control& control) {
  if (request_of(job).device == "host") return "host";
  if (!arch_.empty()) return arch_;
  if (const std::scoped_lock lock(mutex_); !found_until_.passed()) return found_arch_;

  std::set<std::string> archs;
  for (const Stopwatch watch; archs.empty() && watch.seconds() < announcement_seconds;) {
    retry_during_outage(control, [&] {
      for (const DeviceInfo& device : devices()) archs.insert(queue_arch(device.target));
    });
    if (archs.empty()) std::this_thread::sleep_for(std::chrono::duration<double>(poll_seconds));
  }
  if (archs.size() > 1) archs.erase("host");
  if (archs.size() > 1)
    reject({}, "the queue has workers for {}; choose with --arch", join({archs.begin(), archs.end()}));

  const std::scoped_lock lock(mutex_);
  if (!archs.empty()) found_arch_ = *archs.begin();
  if (found_arch_.empty())
    fail(Status::environment_error, {}, "no worker is on the queue; start one, or give --arch to wait for one");
  found_until_ = Deadline(announcement_seconds);
  return found_arch_;
}

std::string Producer::result_of(const Job& job, int version, const Control& control) {
  const Handle<QueueStore*> borrowed = borrow();
  QueueStore& store = *borrowed.get();
  const std::string id = random_id();
  const Handle<int> forgetting(0, [&](int) { forget(id, store); });
  const std::string arch = arch_for(job, control);
  const std::string packed = pack_job(job, version);
  Deadline quiet(announcement_seconds);
  for (QueueStore::JobState state;; control.throw_if_cancelled()) {
    retry_during_outage(control, [&] {
      // Again, if the server had no room, or has been restarted and keeps nothing on disk.
      if (!state.exists) store.submit(arch, id, packed);
      state = store.await(id);
    });
    if (state.result) return std::move(*state.result);
    if (state.attempts > 0) control.started();
    if (state.attempts == 0 && std::holds_alternative<OutlineRequest>(job) && quiet.passed()) {
      control.progress(kiln::format("waiting for a worker for {}", arch), {});
      quiet = Deadline::never();
    }
  }
}

Reply Producer::perform(const Job& job, const Control& control) {
  control.throw_if_cancelled();
  Reply reply;
  const auto failure = attempt([&] {
    std::string bytes = result_of(job, wire_version, control);
    // A worker of an earlier release could not read it. Every worker reads version 1.
    if (wire_version_of(bytes) == 1) bytes = result_of(job, 1, control);
    reply = unpack_reply(job, bytes);
  });
  return failure ? failed_reply(job, *failure) : std::move(reply);
}

}  // namespace kiln
