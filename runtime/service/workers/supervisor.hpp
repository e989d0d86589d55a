#pragma once

#include <atomic>

#include "service/workers/worker.hpp"

namespace kiln {

/// Does one job at a time in a worker process. A fault, a hang or a kill ends that job with its status, and the next
/// job gets another worker.
class Supervisor final : public Executor {
 public:
  /// If workers warm up, one starts now, with a spare behind it. Otherwise each starts when a job needs it.
  Supervisor(std::string program, WorkerSetup setup);
  ~Supervisor() override;

  Reply perform(const Job& job, const Control& control) override;

  [[nodiscard]] int64_t workers_lost() const { return workers_lost_; }

 private:
  class Process;

  Reply perform_or_throw(const Job& job, const Control& control);
  void start_workers();
  void retire_worker();

  std::string program_;
  WorkerSetup setup_;
  std::unique_ptr<Process> worker_;
  std::unique_ptr<Process> spare_;
  std::unique_ptr<Process> dying_;  ///< killed, and waited for only before the next job, which needs its GPU memory
  std::atomic<int64_t> workers_lost_ = 0;
};

}  // namespace kiln
