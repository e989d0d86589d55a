#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace kiln {

/// Threads that leave nothing behind when they end, and that have all ended once this has gone.
class ThreadGroup {
 public:
  ThreadGroup() = default;
  ThreadGroup(const ThreadGroup&) = delete;
  ThreadGroup& operator=(const ThreadGroup&) = delete;
  ~ThreadGroup() {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [&] { return size_ == 0; });
  }

  /// `work` must not throw.
  void start(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    std::thread([this, work = std::move(work)]() mutable {
      work();
      work = nullptr;
      const std::scoped_lock ending(mutex_);
      --size_;
      ended_.notify_all();
    }).detach();
    ++size_;
  }

  [[nodiscard]] int64_t size() const {
    const std::scoped_lock lock(mutex_);
    return size_;
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable ended_;
  int64_t size_ = 0;
};

}  // namespace kiln
