#include "service/workers/lanes.hpp"

namespace kiln {

Lane* Lanes::find_free(const Filter& suits) {
  for (Lane& lane : lanes_) {
    if (suits(lane) && !std::exchange(lane.is_taken, true)) return &lane;
  }
  return nullptr;
}

Handle<Lane*> Lanes::hold(Lane* lane) {
  return {lane, [this](Lane* held) {
            const std::scoped_lock lock(mutex_);
            const auto next = std::ranges::find_if(waiters_, [&](Waiter* waiter) { return waiter->suits(*held); });
            held->is_taken = next != waiters_.end();
            if (!held->is_taken) return;
            (*next)->lane = held;
            (*next)->served.notify_one();
            waiters_.erase(next);
          }};
}

Handle<Lane*> Lanes::take(const Filter& suits, const Control& control) {
  std::unique_lock lock(mutex_);
  Waiter waiter{suits, {}, find_free(suits)};
  if (waiter.lane == nullptr) waiters_.push_back(&waiter);
  for (bool is_cancelled = false; waiter.lane == nullptr;) {
    if (is_cancelled) {
      waiters_.remove(&waiter);
      throw Cancelled{};
    }
    if (waiter.served.wait_for(lock, std::chrono::duration<double>(poll_seconds)) == std::cv_status::no_timeout)
      continue;
    lock.unlock();
    is_cancelled = control.is_cancelled();
    lock.lock();
  }
  return hold(waiter.lane);
}

}  // namespace kiln
