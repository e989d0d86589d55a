#pragma once

#include "device/cuda/context.hpp"

namespace kiln {

/// Reads hardware counters through CUPTI. Construction fails with the reason if they cannot be read here.
class Profiler {
 public:
  explicit Profiler(Context& context);
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// As `Device::count`.
  Counters count(const std::function<void()>& before, const std::function<void()>& work, size_t lead_in);

 private:
  struct Api;
  std::unique_ptr<Api> api_;
};

}  // namespace kiln
