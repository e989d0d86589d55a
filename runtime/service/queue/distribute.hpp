#pragma once

#include "service/queue/producer.hpp"

namespace kiln {

/// Does a job as many that run side by side: a check's trials in stretches, a bench by cases, and a search's points a
/// few at a time. Whatever is compared is timed within one job, and so on one card. Tuning records are read from
/// `tuning`, and saved there.
Reply distribute(const Job& job, Executor& executor, const TuningStore& tuning, const Control& control);

/// The workers of a queue, as one machine.
class QueueExecutor final : public SharedExecutor {
 public:
  QueueExecutor(const RedisAddress& address, const std::string& arch, TuningStore tuning)
      : producer_(address, arch), tuning_(std::move(tuning)) {}

  Reply perform(const Job& job, const Control& control) override {
    return distribute(job, producer_, tuning_, control);
  }
  [[nodiscard]] DeviceList devices() override;

 private:
  Producer producer_;
  TuningStore tuning_;
};

}  // namespace kiln
