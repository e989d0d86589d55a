#pragma once

#include <chrono>
#include <limits>

namespace kiln {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

class Deadline {
 public:
  explicit Deadline(double seconds) : seconds_(seconds) {}
  static Deadline never() { return Deadline(std::numeric_limits<double>::infinity()); }

  [[nodiscard]] double seconds_left() const { return seconds_ - watch_.seconds(); }
  [[nodiscard]] bool passed() const { return seconds_left() <= 0; }

 private:
  Stopwatch watch_;
  double seconds_;
};

}  // namespace kiln
