#include "device/host/ptx/races.hpp"

#include <algorithm>
#include <cstring>

#include "device/host/ptx/machine.hpp"

namespace kiln::ptx {
namespace {

constexpr int thread_bits = 10;
constexpr int lane_bit_count = 5;
constexpr int largest_piece_bits = 4;
/// A shadow of less than this is allocated without asking how much memory is free.
constexpr int64_t small_shadow = 64 << 20;

/// A thread's clock has three parts: all that it is ordered after, how much of that a fence has made ready to pass on
/// in the cluster, and how much in the grid.
enum Part : size_t { seen, fenced_for_cluster, fenced_for_grid };

Clock part_of(const Clock& clock, Part part) { return clock ? clock->children[part] : nullptr; }

/// A clock in which `times` is each part up to `last`.
Clock as_parts(const Clock& times, Part last) {
  if (!times) return nullptr;
  ClockNode node{std::vector<Clock>(fenced_for_grid + 1)};
  std::fill_n(node.children.begin(), last + 1, times);
  return std::make_shared<const ClockNode>(std::move(node));
}

Clock known_to(const Warp& warp, Lanes lanes) {
  Clock all;
  const ClockNode* previous = nullptr;
  for (const uint32_t lane : each(lanes)) {
    const Clock& known = warp.order.known[lane];
    if (std::exchange(previous, known.get()) != known.get()) all = join(all, known);
  }
  return all;
}

void teach(Warp& warp, Lanes lanes, const Clock& clock) {
  for (const uint32_t lane : each(clock ? lanes : 0)) warp.order.known[lane] = clock;
}

/// For each lane of the warp, up to when one of `lanes` is ordered after it.
std::array<uint32_t, warp_size> lane_times(const Warp& warp, Lanes lanes) {
  std::array<uint32_t, warp_size> times{};
  times.fill(lanes == warp.live ? warp.block.order.now : warp.order.sync_time);
  for (const uint32_t lane : each(lanes == warp.live ? 0 : lanes)) {
    for (size_t other = 0; other < warp_size; ++other)
      times[other] = std::max(times[other], warp.order.met[lane][other]);
    times[lane] = warp.block.order.now;
  }
  return times;
}

Stamp stamp_of(const Warp& warp, const Access& access, uint32_t time) {
  const auto thread = static_cast<uint32_t>(warp.block.position << thread_bits) | warp.thread(access.lane);
  return {thread, time, access.pc & 0xffffff, access.flags};
}

bool share_warp(const Stamp& a, const Stamp& b) { return (a.thread ^ b.thread) >> lane_bit_count == 0; }
bool share_block(const Stamp& a, const Stamp& b) { return (a.thread ^ b.thread) >> thread_bits == 0; }

/// Whether it is no access, or one that the whole of this block is ordered after.
bool is_settled(const Stamp& earlier, const Stamp& now, const Warp& warp) {
  return earlier.time == 0 || (share_block(earlier, now) && earlier.time <= warp.block.order.barrier_time &&
                               !(earlier.flags & Access::in_flight));
}

void remember(Shadow::Cell& cell, const Stamp& now, const Warp& warp) {
  // The further away a thread is, the less likely that whatever orders `now` orders it too.
  const auto worth = [&](const Stamp& stamp) {
    if (is_settled(stamp, now, warp)) return 0;
    const int distance = !share_block(stamp, now) ? 3 : !share_warp(stamp, now) ? 2 : int{stamp.thread != now.thread};
    return distance + ((stamp.flags & ~now.flags & Access::writes) != 0 ? 4 : 0);
  };
  if (worth(cell.others[0]) >= worth(cell.others[1])) cell.others[1] = cell.others[0];
  cell.others[0] = now;
}

/// Whether an access may meet a store with nothing to order them, since both are made for that. A volatile load of data
/// may watch an atomic, but not a volatile store, and neither may another volatile store.
bool may_meet(const Stamp& access, const Stamp& store) {
  if (!(store.flags & Access::writes) || !(store.flags & Access::is_strong)) return false;
  if (!(store.flags & Access::is_volatile)) return access.flags & (Access::is_strong | Access::is_volatile);
  constexpr uint8_t volatile_store = Access::is_volatile | Access::writes;
  return (access.flags & Access::is_strong) && (access.flags & volatile_store) != volatile_store;
}

/// Such a read comes after the writes whose value it sees. So the last block to take a ticket may reset the counter
/// with a plain store.
void forget_observed(Shadow::Cell& cell, const Stamp& read) {
  for (Stamp* stamp : {&cell.write, &cell.others[0], &cell.others[1]}) {
    if (may_meet(read, *stamp)) *stamp = {};
  }
}

/// Who may read a value that has been written again, without being ordered after that.
uint8_t readers_of_repeat(const Stamp& earlier, const Stamp& now, const Warp& warp) {
  const uint8_t before = earlier.flags & (Access::known_to_warp | Access::known_to_all);
  if (is_settled(earlier, now, warp) || !share_warp(earlier, now)) return Access::known_to_all;
  return earlier.thread == now.thread ? before : before | Access::known_to_warp;
}

Shadow::Cell* cells_of(const Shadow& shadow) { return reinterpret_cast<Shadow::Cell*>(shadow.pages.get()); }

}  // namespace

void Shadow::clear() { std::fill_n(cells_of(*this), count, Cell{}); }

Races::Races(const Grid& grid, RaceCheck& check)
    : grid_(grid), check_(check), levels_(clock_levels(grid.geometry.grid.volume())) {}

void Races::sync_block(Block& block) {
  block.order.barrier_time = block.order.now++;
  Clock all;
  for (const Warp& warp : block.warps) all = join(all, known_to(warp, warp.members));
  for (Warp& warp : block.warps) teach(warp, warp.members, all);
}

void Races::sync_lanes(Warp& warp, Lanes lanes) {
  if (lanes == warp.live) {
    warp.order.sync_time = warp.block.order.now;
  } else {
    const std::array<uint32_t, warp_size> times = lane_times(warp, lanes);
    for (const uint32_t lane : each(lanes)) warp.order.met[lane] = times;
  }
  ++warp.block.order.now;
  teach(warp, lanes, known_to(warp, lanes));
}

Clock Races::release(Warp& warp, Lanes lanes) const {
  BlockOrder& order = warp.block.order;
  std::vector<uint32_t> times(warp.block.warps.size() * warp_size, order.barrier_time);
  const std::array<uint32_t, warp_size> own = lane_times(warp, lanes);
  for (uint32_t lane = 0; lane < warp_size; ++lane) times[warp.thread(lane)] = std::max(order.barrier_time, own[lane]);
  ++order.now;
  return join(known_to(warp, lanes), as_parts(clock_of_block(levels_, warp.block.position, std::move(times)), seen));
}

void Races::acquire(Warp& warp, Lanes lanes, const Clock& clock) {
  Clock before;
  Clock after = clock;
  for (const uint32_t lane : each(clock ? lanes : 0)) {
    Clock& known = warp.order.known[lane];
    if (known != before) after = join(before = known, clock);
    known = after;
  }
}

void Races::fence(Warp& warp, Lanes lanes, bool reaches_grid) const {
  const Clock ready =
      as_parts(part_of(release(warp, lanes), seen), reaches_grid ? fenced_for_grid : fenced_for_cluster);
  acquire(warp, lanes, ready);
}

void Races::synchronise(Warp& warp, const Stamp& now, const Place& place) {
  const uint32_t lane = now.thread % warp_size;
  for (const Part part : {fenced_for_cluster, fenced_for_grid}) {
    Releases& releases = part == fenced_for_cluster ? warp.block.cluster->releases : releases_;
    if (part == fenced_for_grid && place.area->block != nullptr) continue;
    const auto found = releases.find(place.data);
    if (!(now.flags & Access::writes)) {
      if (found != releases.end()) acquire(warp, lane_bit(lane), found->second);
      continue;
    }
    // An update carries on what earlier writes released, and a store starts again.
    const Clock own = as_parts(part_of(warp.order.known[lane], part), part);
    if (found != releases.end()) {
      found->second = now.flags & Access::is_update ? join(found->second, own) : own;
    } else if (own) {
      releases.emplace(place.data, own);
    }
  }
}

// A block that is slow to see one barrier end must not learn from those that have already come to the next.
void Races::pass_grid_barrier(Warp& warp, const Stamp& now, const Place& place, const std::byte* value) {
  if (value == nullptr) return acquire(warp, lane_bit(now.thread % warp_size), last_grid_barrier_);
  synchronise(warp, now, place);
  // The last arrival flips the counter's top bit.
  if ((value[3] ^ place.data[3]) >= std::byte{0x80}) last_grid_barrier_ = releases_[place.data];
}

bool Races::is_ordered(const Stamp& earlier, const Stamp& now, const Warp& warp) const {
  if (earlier.flags & Access::in_flight) return false;
  if (earlier.thread == now.thread) return true;
  const uint32_t lane = now.thread % warp_size;
  if (share_warp(earlier, now)) {
    // A warp that is together runs its volatile accesses in order, which old reductions rely on.
    if ((earlier.flags | now.flags) & Access::is_volatile) return true;
    if (earlier.time <= std::max(warp.order.sync_time, warp.order.met[lane][earlier.thread % warp_size])) return true;
  }
  const Clock& known = warp.order.known[lane];
  return known && earlier.time <= time_in(known->children[seen], levels_, earlier.thread >> thread_bits,
                                          earlier.thread % (1 << thread_bits));
}

bool Races::conflicts(const Stamp& earlier, const Stamp& now, const Warp& warp) const {
  if (!((earlier.flags | now.flags) & Access::writes) || is_settled(earlier, now, warp)) return false;
  return !may_meet(earlier, now) && !may_meet(now, earlier) && !is_ordered(earlier, now, warp);
}

Shadow::Cell* Races::cells_for(const Place& place, uint64_t bytes) {
  Shadow& shadow = place.area->shadow;
  const int piece_bits = std::min(std::countr_zero(place.offset() | bytes), largest_piece_bits);
  if (shadow.count == 0 || piece_bits < shadow.piece_bits) {
    Shadow finer{.piece_bits = piece_bits, .count = ((place.area->bytes - 1) >> piece_bits) + 1};
    const auto needed = static_cast<int64_t>(finer.count * sizeof(Shadow::Cell));
    if (needed > small_shadow && needed > available_memory() / 2) {
      check_.too_large.insert(place.area->name);
      shadow = {.is_ignored = true};
      return nullptr;
    }
    finer.pages = map_pages(needed);
    for (size_t i = 0; i < finer.count && shadow.count > 0; ++i) {
      const Shadow::Cell& cell = cells_of(shadow)[i >> (shadow.piece_bits - piece_bits)];
      if (cell.write.time != 0 || cell.others[0].time != 0) cells_of(finer)[i] = cell;
    }
    shadow = std::move(finer);
  }
  return cells_of(shadow) + (place.offset() >> shadow.piece_bits);
}

void Races::access(Warp& warp, const Access& access, const Place& place, uint64_t bytes, const std::byte* value) {
  if (has_stopped() || place.area->shadow.is_ignored || (access.flags & Access::is_deferred)) return;
  ++accesses_;
  Shadow::Cell* cell = cells_for(place, bytes);
  Stamp now = stamp_of(warp, access, warp.block.order.now);
  if (value != nullptr) now.flags |= Access::writes;
  if (place.area->address == grid_.workspace) {
    pass_grid_barrier(warp, now, place, value);
  } else if (now.flags & (Access::is_strong | Access::is_volatile)) {
    synchronise(warp, now, place);
  }

  const uint64_t piece = uint64_t{1} << place.area->shadow.piece_bits;
  for (uint64_t at = 0; at < bytes && cell != nullptr; at += piece, ++cell) {
    const Stamp write = cell->write;
    const bool stores = value != nullptr && !(now.flags & Access::is_update);
    const bool repeats = stores && write.time != 0 && std::memcmp(value + at, place.data + at, piece) == 0;
    const bool is_own_value =
        value == nullptr && !(write.flags & Access::in_flight) &&
        ((write.flags & Access::known_to_all) || ((write.flags & Access::known_to_warp) && share_warp(write, now)));
    if (!repeats && !is_own_value && conflicts(write, now, warp)) report(write, now, place + at);
    for (const Stamp& other : cell->others) {
      if ((!repeats || (other.flags & Access::writes)) && conflicts(other, now, warp)) report(other, now, place + at);
    }
    if (value == nullptr && (now.flags & (Access::is_strong | Access::is_volatile))) forget_observed(*cell, now);
    if (!stores) {
      // An update is remembered by its write.
      if (value != nullptr || !(now.flags & Access::is_update)) remember(*cell, now, warp);
      continue;
    }
    cell->write = now;
    if (repeats) cell->write.flags |= readers_of_repeat(write, now, warp);
    if (!repeats && !(now.flags & Access::is_strong)) cell->others = {};
  }
}

void Races::land(const Warp& warp, const Access& started, uint32_t time, const Place& place, uint64_t bytes) {
  const Shadow& shadow = place.area->shadow;
  if (shadow.is_ignored) return;
  const Stamp landed = stamp_of(warp, started, time);
  for (Shadow::Cell& cell :
       std::span(cells_of(shadow) + (place.offset() >> shadow.piece_bits), bytes >> shadow.piece_bits)) {
    if (!(cell.write.flags & Access::in_flight)) continue;
    cell.write.thread = landed.thread;
    cell.write.time = time;
    cell.write.flags &= ~Access::in_flight;
  }
}

void Races::report(const Stamp& earlier, const Stamp& now, const Place& place) const {
  const auto name_of = [&](const Stamp& stamp) {
    return grid_.name_of(stamp.thread >> thread_bits, stamp.thread % (1 << thread_bits));
  };
  check_.has_found_race = true;
  const char* does = now.flags & Access::is_update ? "updates" : now.flags & Access::writes ? "writes" : "reads";
  const char* did = earlier.flags & Access::in_flight   ? "started a copy to"
                    : earlier.flags & Access::is_update ? "updated"
                    : earlier.flags & Access::writes    ? "wrote"
                                                        : "read";
  const char* lacking = earlier.flags & Access::in_flight ? "which has not been waited for"
                        : share_warp(earlier, now)        ? "with no __syncwarp or barrier between them"
                        : share_block(earlier, now)
                            ? "with no barrier between them"
                            : "and nothing orders the two blocks, as a flag does only after a fence or a release";
  fail(Status::runtime_error, grid_.code.locate(now.pc),
       "race on byte {} of {}: {} {} it here, after {} {} it at {}, {}", place.offset(), place.area->name, name_of(now),
       does, name_of(earlier), did, to_string(grid_.code.locate(earlier.pc)), lacking);
}

}  // namespace kiln::ptx
