#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "device/counters.hpp"

namespace kiln {

class Context;

/// Reads hardware counters through CUPTI. Construction fails with the reason if they cannot be read here.
class Profiler {
 public:
  static bool is_built_in();
  /// The metrics that would be read on a chip such as "GA100". It takes no GPU.
  static std::vector<std::string> metrics_on(const std::string& chip);

  explicit Profiler(Context& context);
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// As `Device::count`.
  Counters count(const std::function<void()>& before, const std::function<void()>& work, size_t skipped_kernels);

 private:
  struct Api;
  Context& context_;
  std::unique_ptr<Api> api_;
};

}  // namespace kiln
