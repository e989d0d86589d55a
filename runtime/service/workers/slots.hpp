#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "service/workers/supervisor.hpp"

namespace kiln {

/// A supervisor, and the device that its workers use.
struct WorkerSlot {
  std::optional<DeviceInfo> device;  ///< unset for a slot that only compiles
  std::unique_ptr<Supervisor> supervisor;
  bool is_taken = false;
};

/// Hands lanes to threads, first come first served.
class WorkerSlots {
 public:
  using Filter = std::function<bool(const WorkerSlot&)>;

  /// Only before any is taken.
  void add(WorkerSlot slot) { slots_.push_back(std::move(slot)); }
  [[nodiscard]] const std::list<WorkerSlot>& all() const { return slots_; }

  /// The first that suits and is free, or else the first to become so, unless the job is cancelled.
  Handle<WorkerSlot*> take(const Filter& suits, const Control& control);

 private:
  struct Waiter {
    const Filter& suits;
    std::condition_variable served;
    WorkerSlot* slot = nullptr;
  };

  WorkerSlot* find_free(const Filter& suits);
  Handle<WorkerSlot*> hold(WorkerSlot* slot);

  std::list<WorkerSlot> slots_;
  std::mutex mutex_;
  std::list<Waiter*> waiters_;
};

}  // namespace kiln
