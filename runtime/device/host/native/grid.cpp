#include "device/host/native/grid.hpp"

#include <algorithm>
#include <condition_variable>
#include <thread>
#include <tuple>

#include "device/host/native/traps.hpp"

namespace kiln {
namespace {

class GridRun {
 public:
  GridRun(const HostLaunch& launch, const Stream& stream) : launch_(launch), stream_(stream) {}

  void run(HostThreads& host_threads) {
    std::vector<std::jthread> threads;
    std::unique_lock lock(mutex_);
    running_ = std::min<uint64_t>(blocks_, host_threads.stacks.size());
    for (size_t i = 0; i < running_; ++i)
      threads.emplace_back([this, &stacks = host_threads.stacks[i]] { work(stacks); });

    while (!finished_.wait_for(lock, std::chrono::milliseconds(1), [&] { return running_ == 0; })) {
      // After a fault the blocks under way get a moment to finish, so that the same block is blamed every time.
      signals_.stop = stream_.deadline.passed() || grace_.passed();
      for (std::jthread& thread : threads) pthread_kill(thread.native_handle(), tick_signal);
    }
    if (failure_) throw Error(*failure_);
  }

 private:
  void work(Stacks& stacks) {
    uint64_t block = 0;
    std::optional<Error> failure;
    try {
      BlockRunner runner(launch_, stream_.order, stacks, signals_);
      const Traps traps(runner);
      while ((block = next_block_++) < blocks_) runner.run(block);
    } catch (const Error& error) {
      failure = error;
    } catch (const std::exception& error) {
      failure = Error(Status::runtime_error, error.what());
    }

    const std::scoped_lock lock(mutex_);
    if (failure) {
      next_block_ = blocks_;
      if (!failure_) grace_ = Deadline(0.25);
      // A block that was only stopped says less than one that faulted.
      const std::pair rank{failure->status == Status::timeout, block};
      if (!failure_ || rank < failure_rank_) std::tie(failure_, failure_rank_) = std::tie(failure, rank);
    }
    --running_;
    finished_.notify_one();
  }

  const HostLaunch& launch_;
  const Stream& stream_;
  const uint64_t blocks_ = launch_.geometry.grid.volume();
  std::atomic<uint64_t> next_block_ = 0;
  Signals signals_;

  std::mutex mutex_;
  std::condition_variable finished_;
  size_t running_ = 0;
  Deadline grace_ = Deadline::never();
  std::optional<Error> failure_;
  std::pair<bool, uint64_t> failure_rank_;
};

}  // namespace

void run_grid(const HostLaunch& launch, const Stream& stream, HostThreads& host_threads) {
  const std::scoped_lock lock(host_threads.in_use);
  Traps::install();
  GridRun(launch, stream).run(host_threads);
}

}  // namespace kiln
