#include "service/queue/consumer.hpp"

#include <thread>

#include "base/hash.hpp"
#include "service/wire.hpp"

namespace kiln {
namespace {

/// The first worker, and two more that claim the job from one that has died.
constexpr int64_t most_attempts = 3;
constexpr std::chrono::milliseconds reconnect_pause{200};

class Consumer {
 public:
  Consumer(const ConsumerSettings& settings, Executor& executor, const std::function<bool()>& should_stop,
           const Progress& news)
      : settings_(settings),
        self_{queue_arch(settings.device.target), random_id(), settings.lease_seconds},
        announcement_(self_.name + ":" + pack_device(settings.device)),
        executor_(executor),
        should_stop_(should_stop),
        news_(news),
        store_(settings.address) {}

  void run() {
    while (!should_stop_()) {
      std::optional<QueueStore::Delivery> delivery;
      if (try_request([&] { delivery = next_delivery(); }) && delivery) run_job(*delivery);
    }
    attempt([&] { store_.withdraw(self_, announcement_); });
  }

 private:
  /// Gives whether `work` got through to the server.
  bool try_request(const std::function<void()>& work) {
    const auto failure = attempt(work);
    if (failure && failure->status != Status::timeout) throw Error(*failure);
    if (std::exchange(is_cut_off_, failure.has_value()) != failure.has_value()) {
      news_(failure ? kiln::format("{}; trying again", failure->what()) : "the queue is back", {});
    }
    if (!failure) return true;
    // Leases ran on while the server was away, and their holders have yet to renew them.
    next_claim_ = Deadline(self_.lease_seconds);
    next_heartbeat_ = Deadline(0);
    std::this_thread::sleep_for(reconnect_pause);
    return false;
  }

  bool is_heartbeat_due() {
    if (!next_heartbeat_.passed()) return false;
    next_heartbeat_ = Deadline(std::min(1.0, self_.lease_seconds / 4));
    return true;
  }

  std::optional<QueueStore::Delivery> next_delivery() {
    if (is_heartbeat_due()) store_.announce(self_, announcement_);
    if (next_claim_.passed()) {
      if (auto delivery = store_.take_abandoned(self_)) return delivery;
      next_claim_ = Deadline(std::min(1.0, self_.lease_seconds / 4));
    }
    return store_.take_new(self_);
  }

  /// Empty if the job ceased to be wanted.
  std::string result_of(const QueueStore::Delivery& delivery, int64_t attempts, const std::string& packed) {
    Job job;
    const auto in_its_version = [&](const Reply& reply) { return pack_reply(job, reply, wire_version_of(packed)); };
    if (const auto failure = attempt([&] { job = unpack_job(packed); }))
      return in_its_version(failed_reply(job, *failure));
    if (attempts > most_attempts) {
      const std::string message =
          kiln::format("{} workers died with this job, so it is not tried again", most_attempts);
      return in_its_version(failed_reply(job, {Status::environment_error, message}));
    }
    request_of(job).device = settings_.device.id;
    const auto is_cancelled = [&] {
      bool is_wanted = true;
      if (!is_heartbeat_due()) return false;
      attempt([&] {
        is_wanted = store_.renew(self_, delivery);
        store_.announce(self_, announcement_);
      });
      return !is_wanted;
    };
    try {
      return in_its_version(executor_.perform(job, {is_cancelled}));
    } catch (const Cancelled&) {
      return "";
    }
  }

  /// A delivery that is dropped here stays pending, and is claimed in time.
  void run_job(const QueueStore::Delivery& delivery) {
    std::optional<std::pair<int64_t, std::string>> begun;
    const auto retry = [&](const std::function<void()>& work) {
      while (!try_request(work)) {
        if (should_stop_()) return false;
      }
      return true;
    };
    if (!retry([&] { begun = store_.begin(delivery); })) return;
    const std::string result = begun ? result_of(delivery, begun->first, begun->second) : "";
    retry([&] { store_.finish(self_, delivery, result); });
  }

  const ConsumerSettings& settings_;
  QueueStore::Consumer self_;
  std::string announcement_;
  Executor& executor_;
  const std::function<bool()>& should_stop_;
  const Progress& news_;
  QueueStore store_;
  bool is_cut_off_ = false;
  Deadline next_heartbeat_{0};
  Deadline next_claim_{0};  ///< before which it claims no other's job
};

}  // namespace

void consume_jobs(const ConsumerSettings& settings, Executor& executor, const std::function<bool()>& should_stop,
                  const Progress& news) {
  Consumer(settings, executor, should_stop, news).run();
}

DeviceInfo announced_device(std::string_view announcement) {
  return unpack_device(announcement.substr(announcement.find(':') + 1));
}

}  // namespace kiln
