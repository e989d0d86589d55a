#pragma once

#include <mutex>
#include <optional>
#include <string_view>

#include "base/clock.hpp"
#include "base/handle.hpp"

namespace kiln {

/// A time limit and the flag that changes it.
struct TimeLimit {
  double seconds;
  std::string_view flag;
};

/// Lets another thread see that work has outlasted a limit that it should have stopped itself at.
class Watchdog {
 public:
  /// The limit holds until the handle goes.
  [[nodiscard]] Handle<int> arm(TimeLimit limit) {
    set(Armed{limit, {}});
    return {0, [this](int) { set(std::nullopt); }};
  }

  [[nodiscard]] std::optional<TimeLimit> overdue_by(double seconds) const {
    const std::scoped_lock lock(mutex_);
    if (!armed_ || armed_->since.seconds() < armed_->limit.seconds + seconds) return std::nullopt;
    return armed_->limit;
  }

 private:
  struct Armed {
    TimeLimit limit;
    Stopwatch since;
  };

  void set(std::optional<Armed> armed) {
    const std::scoped_lock lock(mutex_);
    armed_ = armed;
  }

  mutable std::mutex mutex_;
  std::optional<Armed> armed_;
};

}  // namespace kiln
