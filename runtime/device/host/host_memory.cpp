#include "device/host/host_memory.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace kiln {

std::array<Extent, 3> MemoryMap::shared_parts() const {
  const Address after = dynamic_buffer.start + dynamic_buffer.bytes;
  return {{{dynamic_buffer.start, dynamic_bytes},
           {shared.start, dynamic_buffer.start - shared.start},
           {after, shared.start + shared.bytes - after}}};
}

std::optional<Extent> MemoryMap::find(Address address, uint64_t bytes) const {
  for (const Extent& part : shared_parts()) {
    if (part.covers(address, bytes)) return part;
  }
  for (const Region& tensor : tensors) {
    if (const Extent extent{tensor.address, static_cast<uint64_t>(tensor.bytes)}; extent.covers(address, bytes)) {
      return extent;
    }
  }
  for (const Extent& segment : module) {
    if (segment.covers(address, bytes)) return segment;
  }
  return std::nullopt;
}

std::string MemoryMap::describe(Address address) const {
  if (address < 4096) return "through a null pointer";
  constexpr uint64_t near = 64 << 10;
  if (dynamic_buffer.covers(address, 1) && dynamic_bytes > 0) {
    return kiln::format("at byte {} of dynamic shared memory, which has {} bytes", address - dynamic_buffer.start,
                        dynamic_bytes);
  }
  if (address == dynamic_buffer.start) return "in shared memory (the step's 'shared' is 0 bytes)";
  if (Extent{shared.start - near, shared.bytes + 2 * near}.covers(address, 1)) return "in shared memory";

  const Region* nearest = nullptr;
  int64_t least = tensor_moat_bytes;
  for (const Region& tensor : tensors) {
    const auto offset = static_cast<int64_t>(address - tensor.address);
    const int64_t gap = offset < 0 ? -(offset + 1) : std::max<int64_t>(offset - tensor.bytes, 0);
    if (gap < least) nearest = &tensor;
    least = std::min(least, gap);
  }
  if (nearest == nullptr) return kiln::format("at address {:#x}, which is near no tensor", address);
  return kiln::format("at byte {} of '{}', which has {} bytes", static_cast<int64_t>(address - nearest->address),
                      nearest->name, nearest->bytes);
}

void MemoryMap::poison_shared() const {
  for (const Extent& part : shared_parts()) std::memset(host_pointer(part.start), 0xff, part.bytes);
}

}  // namespace kiln
