// Which addresses a thread may touch, and how to describe one that it may not.
#include <algorithm>
#include <cstring>

#include "device/host/host_memory.hpp"
#include "device/host/ptx/machine.hpp"

namespace kiln::ptx {
namespace {

constexpr Address first_page_end = 4096;

/// The area that the address is closest to, if that is less than `reach` away.
const Area* nearest(const std::vector<Area>& areas, Address address, int64_t reach) {
  const Area* found = nullptr;
  for (const Area& area : areas) {
    const auto offset = static_cast<int64_t>(address - area.address);
    const int64_t gap = offset < 0 ? -(offset + 1) : std::max<int64_t>(offset - static_cast<int64_t>(area.bytes), 0);
    if (gap < reach) found = &area;
    reach = std::min(reach, gap);
  }
  return found;
}

/// The block whose shared memory an address is in, and the address as that block has it.
std::pair<Block*, Address> shared_owner(Block& own, Address address) {
  const uint64_t rank = ((address - shared_window) >> shared_address_bits) - 1;
  if (rank >= own.cluster->blocks.size()) return {&own, address};
  return {&own.cluster->blocks[rank], address - ((rank + 1) << shared_address_bits)};
}

/// An array that accesses must stay in. Each lane has its own copy of one in local memory.
struct Extent {
  Address address = 0;
  uint64_t bytes = 0;
  std::byte* data = nullptr;  ///< of lane 0
  uint32_t lane_stride = 0;
};

/// The local array that a pointer was made from, or failing that as much of their stacks as all these lanes have.
Extent local_extent(Warp& warp, Lanes lanes, Address address) {
  const std::vector<Region>& arrays = warp.grid.code.local_arrays;
  const auto stride = static_cast<uint32_t>(warp.stacks.stride());
  // Rounded, so that an underrun stays with its array.
  const uint64_t number = (address - local_window + (Address{1} << (local_address_bits - 1))) >> local_address_bits;
  if (number - 1 < arrays.size()) {
    const Region& array = arrays[number - 1];
    return {local_window + (number << local_address_bits) + array.address, static_cast<uint64_t>(array.bytes),
            warp.stacks[0].data() + array.address, stride};
  }
  uint64_t bytes = stride;
  for (const uint32_t lane : each(lanes)) bytes = std::min(bytes, warp.stacks[lane].size());
  return {local_window, bytes, warp.stacks[0].data(), stride};
}

/// Gives whether every lane's access is aligned and in the extent.
template <class Base>
KILN_VECTORISED bool resolve_in(const Extent extent, const Row<Base>& bases, const Reference& reference, Lanes lanes,
                                uint32_t bytes, Row<Address>& pointers) {
  const auto added = static_cast<Base>(reference.offset);
  const Address start = reference.window - extent.address;
  const uint64_t last = extent.bytes - bytes;
  auto own = reinterpret_cast<Address>(extent.data);
  uint64_t wrong = 0;
  KILN_INDEPENDENT_ITERATIONS
  for (size_t lane = 0; lane < warp_size; ++lane, own += extent.lane_stride) {
    const uint64_t offset = start + static_cast<Base>(bases[lane] + added);
    const uint64_t faults = (offset | (last - offset)) >> 63 | ((offset + extent.address) & (bytes - 1));
    wrong |= faults & lane_mask<uint64_t>(lanes, lane);
    pointers[lane] = own + offset;
  }
  return wrong == 0;
}

}  // namespace

void Stacks::reset(uint64_t bytes) {
  sizes_.fill(0);
  for (uint32_t lane = 0; lane < warp_size; ++lane) resize(lane, bytes);
}

void Stacks::resize(uint32_t lane, uint64_t bytes) {
  if (bytes > stride_) {
    // An odd number of cache lines, so that the lanes do not all use one set of the cache.
    const uint64_t stride = align_up(std::max(bytes, 2 * stride_), 128) + 64;
    std::vector<std::byte> larger(stride * warp_size);
    for (uint32_t other = 0; other < warp_size; ++other) std::ranges::copy((*this)[other], &larger[other * stride]);
    bytes_ = std::move(larger);
    stride_ = stride;
  }
  const uint64_t before = std::exchange(sizes_[lane], bytes);
  if (bytes > before) std::ranges::fill((*this)[lane].subspan(before), std::byte{0xff});
}

bool Warp::resolve(const Reference& reference, Lanes lanes, uint32_t bytes, bool writes, Row<Address>& pointers) {
  const Address first = address(reference, first_lane(lanes));
  Extent extent;
  if (window_of(first) == local_window) {
    extent = local_extent(*this, lanes, first);
  } else if (const Area* area = find_area(first, bytes);
             area && !(writes && area->is_read_only) && !grid.watches(area)) {
    extent = {area->address, area->bytes, area->data};
  } else {
    return false;
  }
  return reference.is_wide ? resolve_in(extent, wide[reference.base], reference, lanes, bytes, pointers)
                           : resolve_in(extent, narrow[reference.base], reference, lanes, bytes, pointers);
}

Area* Warp::find_area(Address address, uint64_t bytes) {
  if (grid.parameters.covers(address, bytes)) return &grid.parameters;
  for (Area& area : window_of(address) == shared_window ? block.shared : grid.areas) {
    if (area.covers(address, bytes)) return &area;
  }
  return nullptr;
}

Place Warp::find_place(uint32_t lane, Address address, uint64_t bytes, uint64_t alignment, bool writes) {
  Place found;
  if (window_of(address) == local_window) {
    const Extent array = local_extent(*this, lane_bit(lane), address);
    const uint64_t offset = address - array.address;
    if (offset < array.bytes && bytes <= array.bytes - offset)
      found.data = array.data + lane * stacks.stride() + offset;
  } else if (Area* own = find_area(address, bytes)) {
    recent_area() = own;
    found = {own, own->data + (address - own->address)};
  } else if (window_of(address) == shared_window) {
    const auto [owner, local] = shared_owner(block, address);
    if (owner != &block && owner->has_exited()) {
      fault(lane,
            kiln::format("the shared memory of block {} is used after that block has ended,", to_string(owner->index)));
    }
    if (Area* theirs = owner->warps[0].find_area(local, bytes)) {
      found = {theirs, theirs->data + (local - theirs->address)};
    }
  }
  const char* verb = writes ? "write" : "read";
  if (found.data == nullptr) refuse_access(lane, address, kiln::format("out-of-bounds {} of {} bytes", verb, bytes));
  if ((address & (alignment - 1)) != 0) {
    refuse_access(lane, address,
                  kiln::format("misaligned access: a {} that needs {}-byte alignment is", verb, alignment));
  }
  if (writes && found.area != nullptr && found.area->is_read_only) {
    refuse_access(lane, address, kiln::format("write of {} bytes to read-only memory", bytes));
  }
  return found;
}

void Warp::refuse_access(uint32_t lane, Address address, const std::string& what) {
  const auto within = [&](const std::string& name, Address start, uint64_t bytes) {
    fault(lane, kiln::format("{} at byte {} of {}, which has {} bytes,", what, static_cast<int64_t>(address - start),
                             name, bytes));
  };
  const Address window = window_of(address);
  if (address < first_page_end) fault(lane, what + " through a null pointer,");
  if (window == local_window) {
    const Extent array = local_extent(*this, lane_bit(lane), address);
    within(array.address == window ? "the thread's local memory" : "a local array", array.address, array.bytes);
  }
  if (window == parameter_window) within(grid.parameters.name, window, grid.parameters.bytes);
  if (window == shared_window) {
    address = shared_owner(block, address).second;
    // An index that is far below zero wraps around.
    address = shared_window + static_cast<int32_t>(address - shared_window);
  }
  const Area* area = window == shared_window ? nearest(block.shared, address, INT64_MAX)
                                             : nearest(grid.areas, address, tensor_guard_bytes);
  if (area != nullptr) within(area->name, area->address, area->bytes);
  fault(lane, kiln::format("{} at address {:#x}, which is near no tensor,", what, address));
}

void Warp::read(const Access& access, const Place& from, void* to, uint64_t bytes) {
  std::memcpy(to, from.data, bytes);
  if (from.area == nullptr) return;
  if (grid.races) grid.races->access(*this, access, from, bytes, nullptr);
  if (grid.unset_reads) grid.unset_reads->read(*this, access, from, {static_cast<std::byte*>(to), bytes});
}

void Warp::write(const Access& access, const Place& to, const void* from, uint64_t bytes) {
  if (to.area != nullptr && grid.races)
    grid.races->access(*this, access, to, bytes, static_cast<const std::byte*>(from));
  if (to.area != nullptr && grid.unset_reads) UnsetReads::mark(to, bytes, false);
  std::memcpy(to.data, from, bytes);
}

}  // namespace kiln::ptx
