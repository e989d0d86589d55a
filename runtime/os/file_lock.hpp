#pragma once

#include <functional>

#include "base/clock.hpp"
#include "os/files.hpp"

namespace kiln {

/// A lock between processes, on a file that holds nothing. The kernel releases it when its holder dies.
class FileLock {
 public:
  enum class Mode { shared, exclusive };

  /// Calls `before_waiting` if another has the lock, and waits for it. Any user may lock a file that another has made.
  FileLock(const std::string& path, Mode mode, const std::function<void()>& before_waiting);

 private:
  Descriptor fd_;
};

/// Locks one byte of a file, which need not be that long, against other threads and processes. One file thus serves any
/// number of locks. Gives the file, open for writing, whose closing unlocks it; nothing if it cannot be opened or
/// locked, or at the deadline.
Descriptor lock_byte(const std::string& path, int64_t offset, const Deadline& deadline);

}  // namespace kiln
