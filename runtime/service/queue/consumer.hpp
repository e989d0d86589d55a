#pragma once

#include "service/executor.hpp"
#include "service/queue/store.hpp"

namespace kiln {

inline constexpr double default_lease_seconds = 15;

struct ConsumerSettings {
  RedisAddress address;
  DeviceInfo device;
  double lease_seconds = default_lease_seconds;  ///< of silence, after which a job is taken from its worker
};

/// The name of the stream that has a device's jobs.
inline std::string queue_arch(const Target& target) { return target.on_host ? "host" : target.arch_name; }

/// Does the queue's jobs for one device, one at a time, until `should_stop`. It outlasts a server that is away, and
/// fails if it is refused.
void consume_jobs(const ConsumerSettings& settings, Executor& executor, const std::function<bool()>& should_stop,
                  const Progress& news);

/// The device in a worker's announcement.
DeviceInfo announced_device(std::string_view announcement);

}  // namespace kiln
