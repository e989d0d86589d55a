#include "service/workers/slots.hpp"

namespace kiln {

WorkerSlot* WorkerSlots::find_free(const Filter& suits) {
  for (WorkerSlot& slot : slots_) {
    if (suits(slot) && !std::exchange(slot.is_taken, true)) return &slot;
  }
  return nullptr;
}

Handle<WorkerSlot*> WorkerSlots::hold(WorkerSlot* slot) {
  return {slot, [this](WorkerSlot* held) {
            const std::scoped_lock lock(mutex_);
            const auto next = std::ranges::find_if(waiters_, [&](Waiter* waiter) { return waiter->suits(*held); });
            held->is_taken = next != waiters_.end();
            if (!held->is_taken) return;
            (*next)->slot = held;
            (*next)->served.notify_one();
            waiters_.erase(next);
          }};
}

Handle<WorkerSlot*> WorkerSlots::take(const Filter& suits, const Control& control) {
  std::unique_lock lock(mutex_);
  Waiter waiter{suits, {}, find_free(suits)};
  if (waiter.slot == nullptr) waiters_.push_back(&waiter);
  for (bool is_cancelled = false; waiter.slot == nullptr;) {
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
  return hold(waiter.slot);
}

}  // namespace kiln
