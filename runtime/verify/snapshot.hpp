#pragma once

#include "device/device.hpp"

namespace kiln {

/// A copy of some of a device's memory, which stays on the device. Saving and restoring are only enqueued.
class Snapshot {
 public:
  Snapshot(Device& device, const std::vector<Region>& regions) : device_(device) {
    for (const Region& region : regions) copies_.emplace_back(region, device.allocate(region.bytes));
  }

  void save() const {
    for (const auto& [region, copy] : copies_) device_.copy(copy.get(), region.address, region.bytes, {});
  }

  void restore() const {
    for (const auto& [region, copy] : copies_) device_.copy(region.address, copy.get(), region.bytes, {});
  }

  /// Whether the memory no longer holds what was saved.
  [[nodiscard]] bool has_changed() const {
    const auto read = [&](Address address, int64_t count) {
      std::vector<std::byte> bytes(count);
      device_.read(bytes.data(), address, count);
      return bytes;
    };
    return std::ranges::any_of(copies_, [&](const auto& saved) {
      return read(saved.first.address, saved.first.bytes) != read(saved.second.get(), saved.first.bytes);
    });
  }

 private:
  Device& device_;
  std::vector<std::pair<Region, Buffer>> copies_;
};

}  // namespace kiln
