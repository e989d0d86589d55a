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

void fill_with(std::byte* to, uint64_t pattern, size_t bytes) {
  for (size_t at = 0; at < bytes; ++at) to[at] = static_cast<std::byte>(pattern >> at % 8 * 8);
}

void move_bytes(Warp& warp, Access access, const Transfer& transfer, uint8_t flags) {
  const auto& [to, from, bytes, fill] = transfer;
  std::array<std::byte, 256> buffer{};
  for (size_t at = 0; at < bytes; at += buffer.size()) {
    const size_t part = std::min<size_t>(buffer.size(), bytes - at);
    if (from.data != nullptr) {
      warp.read(access, from + at, buffer.data(), part);
    } else {
      fill_with(buffer.data(), fill, part);
    }
    warp.write({access.lane, access.pc, flags}, to + at, buffer.data(), part);
  }
}

/// Gives whether every lane's access is aligned and in the area.
KILN_VECTORISED bool resolve_in(const Area& area, const Warp& warp, const Reference& reference, Lanes lanes,
                                uint32_t bytes, Row<Address>& pointers) {
  const Address start = reference.window - area.address;
  const uint64_t added = reference.offset;
  if (reference.is_wide) {
    const Row<uint64_t>& bases = warp.wide[reference.base];
    KILN_INDEPENDENT_ITERATIONS
    for (size_t lane = 0; lane < warp_size; ++lane) pointers[lane] = start + bases[lane] + added;
  } else {
    const Row<uint32_t>& bases = warp.narrow[reference.base];
    KILN_INDEPENDENT_ITERATIONS
    for (size_t lane = 0; lane < warp_size; ++lane) pointers[lane] = start + static_cast<uint32_t>(bases[lane] + added);
  }
  for (const uint32_t lane : each(~lanes)) pointers[lane] = pointers[first_lane(lanes)];

  const uint64_t last = area.bytes - bytes;
  const auto data = reinterpret_cast<Address>(area.data);
  const Address address = area.address;
  uint64_t signs = 0;
  uint64_t low_bits = 0;
  KILN_INDEPENDENT_ITERATIONS
  for (size_t lane = 0; lane < warp_size; ++lane) {
    signs |= pointers[lane] | (last - pointers[lane]);
    low_bits |= address + pointers[lane];
    pointers[lane] += data;
  }
  return signs >> 63 == 0 && (low_bits & (bytes - 1)) == 0;
}

bool resolve_few_in(const Area& area, const Warp& warp, const Reference& reference, Lanes lanes, uint32_t bytes,
                    Row<Address>& pointers) {
  for (const uint32_t lane : each(lanes)) {
    const Address address = warp.address(reference, lane);
    if (!area.covers(address, bytes) || (address & (bytes - 1)) != 0) return false;
    pointers[lane] = reinterpret_cast<Address>(area.data) + (address - area.address);
  }
  return true;
}

bool resolve_local(const Warp& warp, const Reference& reference, Lanes lanes, uint32_t bytes, Row<Address>& pointers) {
  if (!reference.is_wide) return false;
  const Row<uint64_t>& bases = warp.wide[reference.base];
  const Address start = reference.window + reference.offset - local_window;
  for (const uint32_t lane : each(lanes)) {
    const std::span stack = warp.stacks[lane];
    const uint64_t offset = start + bases[lane];
    if (offset >= stack.size() || offset + bytes > stack.size() || (offset & (bytes - 1)) != 0) return false;
    pointers[lane] = reinterpret_cast<Address>(stack.data()) + offset;
  }
  return true;
}

template <class IsDue>
void land_if(Warp& warp, AsyncGroups& groups, Lanes lanes, const IsDue& is_due) {
  const auto lands = [&](const AsyncWork& work) { return has_lane(lanes, work.lane) && is_due(work); };
  for (const AsyncWork& work : groups.pending) {
    if (!lands(work)) continue;
    if (work.finish) {
      work.finish();
    } else {
      land_transfer(warp, {work.lane, work.pc}, warp.block.order.now, work.transfer);
    }
  }
  std::erase_if(groups.pending, lands);
}

}  // namespace

Area* Warp::resolve(const Reference& reference, Lanes lanes, uint32_t bytes, bool writes, Row<Address>& pointers) {
  const Address first = address(reference, first_lane(lanes));
  Area* const area = find_area(first, bytes);
  if (area != nullptr && !(writes && area->is_read_only)) {
    const bool fits = are_few(lanes) ? resolve_few_in(*area, *this, reference, lanes, bytes, pointers)
                                     : resolve_in(*area, *this, reference, lanes, bytes, pointers);
    if (fits) return area;
  }
  if (window_of(first) == local_window && resolve_local(*this, reference, lanes, bytes, pointers)) return nullptr;
  for (const uint32_t lane : each(lanes)) {
    pointers[lane] = reinterpret_cast<Address>(place(lane, address(reference, lane), bytes, bytes, writes).data);
  }
  return nullptr;
}

Area* Warp::find_area(Address address, uint64_t bytes) {
  std::vector<Area>* areas = &grid.areas;
  if (window_of(address) == parameter_window)
    return grid.parameters.covers(address, bytes) ? &grid.parameters : nullptr;
  if (window_of(address) == local_window) return nullptr;
  if (window_of(address) == shared_window) areas = &block.shared;
  for (Area& area : *areas) {
    if (area.covers(address, bytes)) return &area;
  }
  return nullptr;
}

Place Warp::place(uint32_t lane, Address address, uint64_t bytes, uint64_t alignment, bool writes) {
  Place found;
  if (Area* own = find_area(address, bytes)) {
    found = {own, own->data + (address - own->address)};
  } else if (window_of(address) == shared_window) {
    const auto [owner, local] = shared_owner(block, address);
    if (owner != &block && owner->has_exited()) {
      fault(lane,
            kiln::format("the shared memory of block {} is used after that block has ended,", to_string(owner->index)));
    }
    if (Area* theirs = owner->warps[0].find_area(local, bytes))
      found = {theirs, theirs->data + (local - theirs->address)};
  } else if (const uint64_t offset = address - local_window; offset < stacks[lane].size()) {
    if (bytes <= stacks[lane].size() - offset) found.data = stacks[lane].data() + offset;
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
  if (window == local_window) within("the thread's local memory", window, stacks[lane].size());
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

void start_transfer(Warp& warp, uint32_t lane, const Transfer& transfer) {
  if (transfer.to.area == nullptr || (transfer.from.data != nullptr && transfer.from.area == nullptr)) {
    warp.fault(lane, "an asynchronous copy is given local memory,");
  }
  // The race detector itself refuses any access before the landing, and needs the values to see which are equal.
  if (warp.grid.races) return move_bytes(warp, warp.access(lane), transfer, Access::in_flight);
  if (transfer.to.area->block == nullptr) return;
  std::memset(transfer.to.data, warp.grid.poison(), transfer.bytes);
  if (warp.grid.unset_reads) UnsetReads::mark(transfer.to, transfer.bytes, true);
}

void land_transfer(Warp& warp, const Access& started, uint32_t time, const Transfer& transfer) {
  if (warp.grid.races) return Races::land(warp, started, time, transfer.to, transfer.bytes);
  if (warp.grid.unset_reads || transfer.from.data == nullptr) return move_bytes(warp, started, transfer, 0);
  std::memmove(transfer.to.data, transfer.from.data, transfer.bytes);
}

void start_counted(Warp& warp, uint32_t lane, std::vector<Transfer> transfers, Address mbarrier) {
  MBarrier& barrier = mbarrier_at(warp, lane, mbarrier);
  for (const Transfer& transfer : transfers) start_transfer(warp, lane, transfer);
  const uint32_t time = warp.block.order.now;
  const Clock clock = warp.grid.races ? warp.grid.races->release(warp, lane_bit(lane)) : nullptr;
  barrier.copies.emplace_back(
      [&warp, &barrier, time, clock, started = warp.access(lane), parts = std::move(transfers)] {
        int64_t bytes = 0;
        for (const Transfer& part : parts) {
          land_transfer(warp, started, time, part);
          bytes += part.bytes;
        }
        barrier.count(0, -bytes, clock);
      });
  warp.block.cluster->has_progressed = true;
}

void land_earlier(Warp& warp, AsyncGroups& groups, Lanes lanes, uint64_t serial) {
  land_if(warp, groups, lanes, [&](const AsyncWork& work) { return work.serial < serial; });
}

void land_groups(Warp& warp, AsyncGroups& groups, Lanes lanes, int64_t newest) {
  land_if(warp, groups, lanes,
          [&](const AsyncWork& work) { return work.group + newest < groups.committed[work.lane]; });
}

}  // namespace kiln::ptx
