#include "device/host/ptx/transfers.hpp"

#include <cstring>

namespace kiln::ptx {
namespace {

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

void land_transfer(Warp& warp, const Access& started, uint32_t time, const Transfer& transfer) {
  if (warp.grid.races) return Races::land(warp, started, time, transfer.to, transfer.bytes);
  if (warp.grid.unset_reads || transfer.from.data == nullptr) return move_bytes(warp, started, transfer, 0);
  std::memmove(transfer.to.data, transfer.from.data, transfer.bytes);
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
