#pragma once

#include "base/file_lock.hpp"
#include "evaluate/bundling.hpp"

namespace kiln {

/// Answers requests, keeping the cache and the devices warm between them. A failure comes back in the answer.
class Engine {
 public:
  Engine(Compiler& compiler, const CacheSettings& cache, Progress progress)
      : cache_(cache), builder_(compiler, cache_), tuning_(cache.folder), progress_(std::move(progress)) {}

  /// Specialises, compiles or reuses, launches, checks and times.
  Result run(const Request& request);

  /// Specialises and compiles. It needs no GPU.
  Result compile(const Request& request);

  /// Runs each variant on many shapes and values, and shrinks a failure.
  Series check(const Request& request);
  /// These three have the GPU to themselves, as far as other Kiln processes go.
  Series bench(const Request& request);
  Series tune(const Request& request);
  Result profile(const Request& request);

  /// Compiles for many shapes into one file. It needs no GPU.
  BundleReport bundle(const Request& request);

  /// From now on, requests that name this device's id get it.
  void add_device(std::unique_ptr<Device> device);

 private:
  using Survey = void(const Task&, Builder&, Device&, const Progress&, Series&);

  Series survey(const Request& request, FileLock::Mode mode, Survey& work);
  Result run_with(const Request& request, FileLock::Mode mode, void (*work)(const Task&, Builder&, Device&, Result&));
  void answer(Answer& answer, const std::function<void()>& work);
  /// Gives the task its device's tuning records.
  void place(Task& task, const DeviceInfo& info) const;
  std::optional<FileLock> lock(const DeviceInfo& info, FileLock::Mode mode, Answer& answer) const;
  Device& device(const std::string& id);

  Cache cache_;
  Builder builder_;
  TuningStore tuning_;
  Progress progress_;
  std::map<std::string, std::unique_ptr<Device>> devices_;
};

}  // namespace kiln
