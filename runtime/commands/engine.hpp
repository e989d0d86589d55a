#pragma once

#include "commands/bundle.hpp"
#include "commands/outline.hpp"
#include "os/file_lock.hpp"

namespace kiln {

/// Answers requests, keeping the cache and the devices warm between them. A failure comes back in the answer.
class Engine {
 public:
  Engine(Compiler& compiler, const CacheSettings& cache, Progress progress)
      : cache_(cache), builder_(compiler, cache_), tuning_(cache.folder), progress_(std::move(progress)) {}

  /// Specialises, compiles or reuses, launches, checks and times.
  Result run(const Request& request);

  /// Specialises and compiles. It needs no GPU, and opens none if it is told what to compile for.
  Result compile(const Request& request, const std::optional<DeviceInfo>& aim = {});

  /// Runs each variant on many shapes and values, and shrinks a failure.
  Series check(const Request& request);
  /// These four have the GPU to themselves, as far as other Kiln processes go.
  Series bench(const Request& request);
  Series tune(const Request& request);
  Result profile(const Request& request);
  Series submit(const Request& request);

  Outline outline(const Request& request);

  /// Compiles for many shapes into one file. It needs no GPU.
  BundleReport bundle(const Request& request);

  /// From now on, requests that name this device's id get it.
  void add_device(std::unique_ptr<Device> device);
  /// From now on, requests that leave the choice open get the device with this id.
  void prefer_device(const std::string& id) { preferred_ = id; }
  Device& device(const std::string& id);

  /// If so, it stays lost for the rest of the process.
  [[nodiscard]] bool has_lost_a_device() const;
  /// Of all its devices. Another thread may watch it.
  [[nodiscard]] const Watchdog& watchdog() const { return *watchdog_; }

 private:
  using Survey = void(const Workload&, Builder&, Device&, const Progress&, Series&);

  Series survey(const Request& request, FileLock::Mode mode, Survey& work);
  Result run_with(const Request& request, FileLock::Mode mode,
                  void (*work)(const Workload&, Builder&, Device&, Result&));
  void answer(Answer& answer, const std::function<void()>& work);
  /// Gives the task its device's tuning records.
  void place(Workload& workload, const DeviceInfo& info) const;
  std::optional<FileLock> lock(const DeviceInfo& info, FileLock::Mode mode, Answer& answer) const;

  Cache cache_;
  Builder builder_;
  TuningStore tuning_;
  Progress progress_;
  std::string preferred_;
  std::shared_ptr<Watchdog> watchdog_ = std::make_shared<Watchdog>();
  std::map<std::string, std::unique_ptr<Device>> devices_;
};

}  // namespace kiln
