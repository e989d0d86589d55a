// A cluster's warps take turns, and each runs until it has to wait. They are thus as far out of step as CUDA allows.
#include <algorithm>
#include <random>
#include <utility>

#include "device/host/ptx/machine.hpp"

namespace kiln::ptx {
namespace {

constexpr int polling_rounds_per_turn = 4;
/// Rounds in which threads only fail to wait on mbarriers, before that counts as for ever.
constexpr int most_idle_rounds = 1000;
constexpr size_t warps_per_group = 4;

void lay_out_shared(Block& block, const Grid& grid) {
  std::vector<Region> regions = grid.code.shared;
  regions.back().bytes = grid.geometry.shared_bytes;
  size_t bytes = 0;
  for (const Region& region : regions) bytes += align_up(region.bytes, 16);
  block.memory.resize(bytes);
  std::byte* data = block.memory.data();
  for (const Region& region : regions) {
    block.shared.push_back({.name = region.name,
                            .address = shared_window + region.address,
                            .bytes = static_cast<uint64_t>(region.bytes),
                            .data = data,
                            .block = &block});
    data += align_up(region.bytes, 16);
  }
}

/// Fails if some of a barrier's threads are waiting, naming one that they wait for.
void refuse_to_release(const Barrier& barrier, const Grid& grid) {
  const auto waits = [&](const Warp& warp) {
    const Lanes arrived = barrier.arrived[&warp - barrier.warps.data()];
    return arrived != 0 && warp.barrier_pc(first_lane(arrived));
  };
  if (!barrier.is_in_use || std::ranges::none_of(barrier.warps, waits)) return;
  const Location where = grid.code.locate(barrier.pc);
  for (size_t i = 0; i < barrier.warps.size() && barrier.expected_warps == 0; ++i) {
    const Warp& warp = barrier.warps[i];
    for (const uint32_t lane : each(barrier.awaited_lanes(warp) & ~barrier.arrived[i])) {
      const std::optional<uint32_t> other = warp.barrier_pc(lane);
      fail(Status::runtime_error, where, "this barrier is never reached by {}: {}",
           grid.name_of(warp.block.position, warp.thread(lane)),
           other                       ? "it waits at another barrier, " + to_string(grid.code.locate(*other))
           : has_lane(warp.live, lane) ? "it waits on an mbarrier"
                                       : "it has already returned; if that is meant, give --allow-early-returns");
    }
  }
  size_t arrived = 0;
  for (const Lanes lanes : barrier.arrived) arrived += std::popcount(lanes);
  fail(Status::runtime_error, where, "this barrier is for {} threads, and only {} of block {} ever reach it",
       barrier.expected_warps * warp_size, arrived, to_string(barrier.warps[0].block.index));
}

}  // namespace

Dim3 index_at(uint64_t position, const Dim3& extent) {
  if (position < extent.x) return {static_cast<uint32_t>(position), 0, 0};
  return {static_cast<uint32_t>(position % extent.x), static_cast<uint32_t>(position / extent.x % extent.y),
          static_cast<uint32_t>(position / extent.x / extent.y)};
}

bool Block::has_exited() const {
  return std::ranges::all_of(warps, [](const Warp& warp) { return warp.live == 0; });
}

void Barrier::reset(std::span<Warp> members) {
  warps = members;
  arrived.assign(members.size(), 0);
  is_in_use = false;
  votes = 0;
  arrivals = completed = nullptr;
}

Lanes Barrier::awaited_lanes(const Warp& warp) const {
  return is_for_block && !warp.grid.stream.allows_early_returns ? warp.members : warp.live;
}

void Barrier::arrive(Warp& warp, Lanes lanes, bool waits) {
  if (!std::exchange(is_in_use, true)) pc = warp.pc();
  arrived[&warp - warps.data()] |= lanes;
  if (warp.grid.races && !is_for_block) arrivals = join(arrivals, warp.grid.races->release(warp, lanes));
  if (waits) warp.wait_at(lanes, *this);
  try_release();
}

bool Barrier::try_release() {
  if (!is_in_use) return false;
  size_t complete = 0;
  for (size_t i = 0; i < warps.size(); ++i) {
    const Lanes needed = awaited_lanes(warps[i]);
    complete += size_t{(needed & ~arrived[i]) == 0 && (arrived[i] != 0 || expected_warps == 0)};
  }
  if (complete < (expected_warps > 0 ? expected_warps : warps.size())) return false;

  Block& block = warps[0].block;
  if (is_for_block && warps[0].grid.races) Races::sync_block(block);
  completed = std::exchange(arrivals, nullptr);
  for (Warp& warp : warps) {
    const Lanes woken = warp.wake(*this);
    if (woken != 0) warp.barrier_votes = votes;
    if (completed) Races::acquire(warp, woken, completed);
  }
  std::ranges::fill(arrived, 0);
  is_in_use = false;
  votes = 0;
  block.cluster->has_progressed = true;
  return true;
}

void MBarrier::count(int64_t threads, int64_t bytes, const Clock& clock) {
  pending -= threads;
  pending_bytes += bytes;
  arrivals = join(arrivals, clock);
  if (pending != 0 || pending_bytes != 0) return;
  ++phase;
  pending = expected;
  completed = arrivals;
}

MBarrier& mbarrier_at(Warp& warp, uint32_t lane, Address address) {
  const Place place = warp.place(lane, address, sizeof(uint64_t), sizeof(uint64_t), true);
  if (place.area == nullptr || place.area->block == nullptr) warp.fault(lane, "an mbarrier is not in shared memory,");
  const auto found = place.area->block->mbarriers.find(place.data);
  if (found != place.area->block->mbarriers.end()) return found->second;
  warp.fault(lane,
             kiln::format("the mbarrier at byte {} of {} is used before mbarrier.init, so a barrier may be missing,",
                          place.offset(), place.area->name));
}

void MBarrier::land_copies() {
  for (const auto& land : std::exchange(copies, {})) land();
}

Cluster::Cluster(Grid& launch) : grid(launch), blocks(launch.cluster.volume()) {
  const size_t per_block = align_up(grid.geometry.block.volume(), warp_size) / warp_size;
  warps.reserve(blocks.size() * per_block);
  for (uint32_t rank = 0; rank < blocks.size(); ++rank) {
    Block& block = blocks[rank];
    block.cluster = this;
    block.rank = rank;
    lay_out_shared(block, grid);
    for (size_t i = 0; i < per_block; ++i) turns_.push_back(&warps.emplace_back(grid, block, i));
    block.warps = std::span(warps).last(per_block);
  }
  if (grid.stream.order == ThreadOrder::descending) std::ranges::reverse(turns_);
  if (grid.stream.order == ThreadOrder::shuffled) std::ranges::shuffle(turns_, std::minstd_rand(turns_.size() + 12345));
}

void Cluster::start(uint64_t cluster_position) {
  const Dim3& size = grid.cluster;
  const Dim3& extent = grid.geometry.grid;
  position = cluster_position;
  index = index_at(position, {extent.x / size.x, extent.y / size.y, extent.z / size.z});
  barrier.reset(warps);
  releases.clear();
  idle_rounds_ = 0;
  for (Block& block : blocks) {
    const Dim3 within = index_at(block.rank, size);
    block.index = {index.x * size.x + within.x, index.y * size.y + within.y, index.z * size.z + within.z};
    block.position = block.index.x + extent.x * (block.index.y + uint64_t{extent.y} * block.index.z);
    block.order = {};
    block.mbarriers.clear();
    std::ranges::fill(block.memory, std::byte{grid.poison()});
    for (Area& area : block.shared) {
      area.shadow.clear();
      if (grid.unset_reads) area.unset.is_unset.assign(area.bytes, true);
    }
    for (Barrier& named : block.barriers) named.reset(block.warps);
    for (size_t first = 0; first < block.warps.size(); first += warps_per_group) {
      const std::span<Warp> rest = block.warps.subspan(first);
      block.warpgroups[first / warps_per_group].reset(rest.first(std::min(rest.size(), warps_per_group)));
    }
  }
  for (Warp& warp : warps) warp.start();
}

bool Cluster::run_round() {
  bool has_run = false;
  for (Warp* warp : turns_) has_run = warp->run() || has_run;
  // Threads that have returned since may be all that a barrier was waiting for.
  for (Block& block : blocks) {
    for (Barrier& named : block.barriers) has_run = named.try_release() || has_run;
    for (Barrier& group : block.warpgroups) has_run = group.try_release() || has_run;
  }
  return barrier.try_release() || has_run;
}

bool Cluster::run() {
  for (int polling_rounds = 0; polling_rounds < polling_rounds_per_turn;) {
    has_progressed = has_polled_global = false;
    const bool has_run = run_round();
    if (std::ranges::all_of(blocks, &Block::has_exited)) return true;
    idle_rounds_ = has_progressed ? 0 : idle_rounds_ + 1;
    if (!has_run || idle_rounds_ > most_idle_rounds) report_deadlock();
    polling_rounds += int{has_polled_global};
  }
  return false;
}

void Cluster::report_deadlock() const {
  for (const Warp& warp : warps) {
    if (!warp.failed_wait || warp.live == 0) continue;
    const auto [pc, lane] = *warp.failed_wait;
    fail(Status::runtime_error, grid.code.locate(pc),
         "this mbarrier's phase never ends, since arrivals or bytes that it expects never come; it is waited on in {}",
         grid.name_of(warp.block.position, warp.thread(lane)));
  }
  for (const Warp& warp : warps) warp.refuse_to_converge();
  for (const Block& block : blocks) {
    for (const Barrier& named : block.barriers) refuse_to_release(named, grid);
    for (const Barrier& group : block.warpgroups) refuse_to_release(group, grid);
  }
  refuse_to_release(barrier, grid);
  fail(Status::runtime_error, {}, "the threads of block {} wait for each other for ever", to_string(blocks[0].index));
}

}  // namespace kiln::ptx
