#pragma once

#include <mutex>

#include "device/host/native/block_runner.hpp"
#include "os/parallel.hpp"

namespace kiln {

/// What the OS threads that run blocks keep between launches.
struct HostThreads {
  std::mutex in_use;  ///< one grid has all the cores, so others wait
  std::vector<Stacks> stacks{static_cast<size_t>(core_count())};
};

/// Runs every block, spread over the cores, starting them in order. Throws the fault of the lowest block that has one.
void run_grid(const HostLaunch& launch, const Stream& stream, HostThreads& host_threads);

}  // namespace kiln
