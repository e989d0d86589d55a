#pragma once

#include <functional>

#include "base/files.hpp"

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

}  // namespace kiln
