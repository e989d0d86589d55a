#pragma once

#include "device/host/native/block_runner.hpp"

namespace kiln {

/// While this lives, the calling thread's faults and its ticks go to `runner`. Signals that do not come from a
/// kernel go where they went before.
class Traps {
 public:
  /// Before any tick is sent: one that came in the middle of installing would wait for itself.
  static void install();

  explicit Traps(BlockRunner& runner);
  Traps(const Traps&) = delete;
  Traps& operator=(const Traps&) = delete;
  ~Traps();

 private:
  Pages signal_stack_;
  stack_t previous_stack_{};
};

}  // namespace kiln
