#pragma once

#include <mutex>

#include "service/executor.hpp"
#include "service/queue/store.hpp"

namespace kiln {

/// Has each job done, whole, by one of the queue's workers. Thread-safe.
class Producer final : public Executor {
 public:
  /// With no `arch`, jobs go to the one that the workers have. Fails if the server cannot be reached.
  Producer(RedisAddress address, std::string arch);

  Reply perform(const Job& job, const Control& control) override;

  /// One for each worker that is alive.
  std::vector<DeviceInfo> devices();

 private:
  /// A connection, which is kept for another job afterwards.
  Handle<QueueStore*> borrow();
  /// Removes a job from the server, and any that could not be removed while it was away.
  void forget(const std::string& id, QueueStore& store);
  std::string arch_for(const Job& job, const Control& control);
  std::string result_of(const Job& job, int version, const Control& control);

  RedisAddress address_;
  std::string arch_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<QueueStore>> idle_;
  std::vector<std::string> left_on_server_;
  std::string found_arch_;
  Deadline found_until_{0};
};

}  // namespace kiln
