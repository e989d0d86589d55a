// The queue's state in Redis, and each change to it as one atomic script. Every key starts with `kiln:queue:` and the
// wire version. None has an expiry, so that a `volatile-` eviction policy takes only cached kernels.
//
//   jobs:ARCH   a stream of job ids, read by the consumer group `workers`
//   job:ID      a hash: `job`, `attempts`, and in the end `result`. Its client deletes it, to collect or to cancel.
//   done:ID     a list that gets one item when the result is stored, to wake the client
//   ended       the ids of results, by time, so that those which nobody collects can be removed
//   workers     each worker's name and device, by the time that it was last heard from
#pragma once

#include "cache/redis.hpp"

namespace kiln {

/// With the password in KILN_QUEUE_PASSWORD, if the URL has none.
RedisAddress parse_queue_address(const std::string& url);

/// One connection's view of the queue. Its calls fail as `Redis::call` does, and each may safely be repeated.
class QueueStore {
 public:
  explicit QueueStore(const RedisAddress& address) : redis_(address) {}

  struct JobState {
    bool exists = false;
    int64_t attempts = 0;
    std::optional<std::string> result;
  };

  /// Does nothing if the job is there already, or if the server is full and holds other jobs, whose end will make room.
  void submit(const std::string& arch, const std::string& id, std::string_view job);
  /// Waits a short while for the result.
  JobState await(const std::string& id);
  void forget(const std::string& id);
  /// What each worker that is alive has announced.
  std::vector<std::string> workers();

  struct Consumer {
    std::string arch;
    std::string name;
    double lease_seconds;
  };
  struct Delivery {
    std::string entry;  ///< in the stream
    std::string id;
  };

  /// Also makes the consumer group, and removes results that have lain for a day.
  void announce(const Consumer& consumer, std::string_view announcement);
  void withdraw(const Consumer& consumer, std::string_view announcement);
  /// Waits a short while for a new job.
  std::optional<Delivery> take_new(const Consumer& consumer);
  /// A job whose worker has not been heard from for a lease.
  std::optional<Delivery> take_abandoned(const Consumer& consumer);
  /// Counts an attempt, and gives its number and the job. Nothing if the job is no longer wanted.
  std::optional<std::pair<int64_t, std::string>> begin(const Delivery& delivery);
  /// Gives whether the job is still wanted.
  bool renew(const Consumer& consumer, const Delivery& delivery);
  /// Stores the result, unless there is one or the job has gone, and acknowledges the entry.
  void finish(const Consumer& consumer, const Delivery& delivery, std::string_view result);

 private:
  RedisValue run(std::string_view script, const std::vector<std::string>& keys,
                 const std::vector<std::string_view>& arguments);

  Redis redis_;
};

}  // namespace kiln
