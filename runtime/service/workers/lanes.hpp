#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "service/workers/supervisor.hpp"

namespace kiln {

/// A supervisor, and the device that its workers use.
struct Lane {
  std::optional<DeviceInfo> device;  ///< unset for a lane that only compiles
  std::unique_ptr<Supervisor> supervisor;
  bool is_taken = false;
};

/// Hands lanes to threads, first come first served.
class Lanes {
 public:
  using Filter = std::function<bool(const Lane&)>;

  /// Only before any is taken.
  void add(Lane lane) { lanes_.push_back(std::move(lane)); }
  [[nodiscard]] const std::list<Lane>& all() const { return lanes_; }

  /// The first that suits and is free, or else the first to become so, unless the job is cancelled.
  Handle<Lane*> take(const Filter& suits, const Control& control);

 private:
  struct Waiter {
    const Filter& suits;
    std::condition_variable served;
    Lane* lane = nullptr;
  };

  Lane* find_free(const Filter& suits);
  Handle<Lane*> hold(Lane* lane);

  std::list<Lane> lanes_;
  std::mutex mutex_;
  std::list<Waiter*> waiters_;
};

}  // namespace kiln
