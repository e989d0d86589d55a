#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace kiln {

/// What a service has done, in Prometheus's text format. Thread-safe.
class Metrics {
 public:
  struct Load {
    int64_t queued = 0;
    int64_t running = 0;
  };

  void count_job(std::string_view operation, std::string_view status, double seconds);
  void count_response(int code);

  [[nodiscard]] std::string text(const Load& load, int64_t workers_lost) const;

 private:
  static constexpr std::array<double, 10> bounds{0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300};

  mutable std::mutex mutex_;
  std::map<std::string, int64_t> jobs_;  ///< by their labels
  std::map<int, int64_t> responses_;
  std::array<int64_t, bounds.size()> within_{};
  int64_t job_count_ = 0;
  double job_seconds_ = 0;
};

}  // namespace kiln
