#include "device/host/native/memory_map.hpp"

#include <algorithm>
#include <cstring>

namespace kiln {
namespace {

/// The region that the address is closest to, if that is less than `reach` away.
const Region* nearest(Regions regions, Address address, int64_t reach) {
  const Region* found = nullptr;
  for (const Region& region : regions) {
    const auto offset = static_cast<int64_t>(address - region.address);
    const int64_t gap = offset < 0 ? -(offset + 1) : std::max<int64_t>(offset - region.bytes, 0);
    if (gap < reach) found = &region;
    reach = std::min(reach, gap);
  }
  return found;
}

}  // namespace

std::optional<Extent> MemoryMap::find(Address address, uint64_t bytes) const {
  for (const Regions regions : {Regions(shared), tensors}) {
    for (const Region& region : regions) {
      const Extent extent{region.address, static_cast<uint64_t>(region.bytes)};
      if (extent.covers(address, bytes)) return extent;
    }
  }
  for (const Extent& segment : module) {
    if (segment.covers(address, bytes)) return segment;
  }
  return std::nullopt;
}

std::string MemoryMap::describe(Address address) const {
  if (address < 4096) return "through a null pointer";
  const Region* in_shared = nearest(shared, address, 256 << 10);
  const Region* region = in_shared != nullptr ? in_shared : nearest(tensors, address, tensor_guard_bytes);
  if (region == nullptr) return kiln::format("at address {:#x}, which is near no tensor", address);
  return kiln::format("at byte {} of {}, which has {} bytes", static_cast<int64_t>(address - region->address),
                      in_shared != nullptr ? region->name : "'" + region->name + "'", region->bytes);
}

void MemoryMap::poison_shared() const {
  for (const Region& region : shared) std::memset(host_pointer(region.address), 0xff, region.bytes);
}

}  // namespace kiln
