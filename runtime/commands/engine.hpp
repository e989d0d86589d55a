#pragma once

#include <functional>
#include <map>
#include "cache/cache.hpp"
#include "os/file_lock.hpp"
#include "select/workload.hpp"

namespace kiln {

/// Told what a long request is doing, with the share of it that is done. Without a share, the text is news to be kept.
using Progress = std::function<void(const std::string& text, std::optional<double> share)>;

/// What commands work with, and what stays warm between requests: the compiler, the cache and the devices.
class Engine {
 public:
  Engine(Compiler& compiler, const CacheSettings& cache, Progress progress)
      : cache_(cache), builder_(compiler, cache_), tuning_(cache.folder), progress_(std::move(progress)) {}

  /// Calls the command's own `perform`. A failure comes back in the result.
  template <class CommandRequest>
  typename CommandRequest::Result answer(const CommandRequest& request) {
    typename CommandRequest::Result result;
    if (auto error = attempt([&] { perform(request, *this, result); })) result.error = std::move(error);
    if (const auto warning = cache_.take_warning()) result.warn(*warning);
    return result;
  }

  Builder& builder() { return builder_; }
  [[nodiscard]] const Progress& progress() const { return progress_; }

  Device& device(const std::string& id);
  /// Opens the device that a workload asks for, names it in the answer, and gives the workload its tuning records.
  Device& device_for(Workload& workload, Answer& answer);
  [[nodiscard]] const TuningStore& tuning() const { return tuning_; }
  /// Gives a workload the tuning records of this model of card.
  void use_tuning_records(Workload& workload, const DeviceInfo& info) const;
  /// Keeps other Kiln processes off a GPU: all of them, or in shared mode only those that would time.
  std::optional<FileLock> lock(const DeviceInfo& info, FileLock::Mode mode, Answer& answer) const;

  /// From now on, requests that name this device's id get it.
  void add_device(std::unique_ptr<Device> device);
  /// From now on, requests that leave the choice open get the device with this id.
  void prefer_device(const std::string& id) { preferred_ = id; }
  /// If so, it stays lost for the rest of the process.
  [[nodiscard]] bool has_lost_a_device() const;
  /// Of all its devices. Another thread may watch it.
  [[nodiscard]] const Watchdog& watchdog() const { return *watchdog_; }

 private:
  Cache cache_;
  Builder builder_;
  TuningStore tuning_;
  Progress progress_;
  std::string preferred_;
  std::shared_ptr<Watchdog> watchdog_ = std::make_shared<Watchdog>();
  std::map<std::string, std::unique_ptr<Device>> devices_;
};

}  // namespace kiln
