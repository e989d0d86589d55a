// Which of a warp's lanes run next. Lanes that have diverged take turns, the earliest in the code first.
#include <algorithm>
#include <utility>

#include "device/host/ptx/transfers.hpp"

namespace kiln::ptx {
namespace {

/// A read that finds what it found before is probably a wait, and uses up much of a warp's patience.
constexpr int32_t full_patience = 4096;
constexpr int32_t repeated_poll = 1024;
constexpr uint32_t loops_per_deadline_check = 1 << 8;
constexpr uint32_t loops_per_turn = 1 << 16;

/// The first slots of the 32-bit file, which the decoder leaves free.
constexpr Slots scratch_slots{0, 1, 2, 3, 4, 5};
constexpr size_t collective_results = 2;
constexpr size_t collective_mask = 5;

Lanes members_of(const Grid& grid, uint32_t index) {
  const uint64_t left = grid.geometry.block.volume() - index * warp_size;
  return left >= warp_size ? all_lanes : lane_bit(left) - 1;
}

}  // namespace

Warp::Warp(Grid& launch, Block& parent, uint32_t place_in_block)
    : grid(launch),
      block(parent),
      index(place_in_block),
      members(members_of(launch, place_in_block)),
      narrow(launch.code.narrow_slots),
      wide(launch.code.wide_slots) {
  recent_areas_.fill(&grid.parameters);
  for (const auto& [value, slot] : grid.code.narrow_constants) narrow[slot].fill(value);
  for (const auto& [value, slot] : grid.code.wide_constants) wide[slot].fill(value);
  for (const auto& [slot, special] : grid.code.specials) {
    for (const uint32_t lane : each(special.of_thread ? members : 0))
      narrow[slot][lane] = special.of_thread(*this, lane);
  }
}

void Warp::start() {
  const Callee& kernel = grid.code.functions[0];
  live = members;
  paths_ = {{kernel.start, live}};
  patience_ = full_patience;
  failed_wait.reset();
  for (const auto& [slot, special] : grid.code.specials) {
    if (special.of_block) narrow[slot].fill(special.of_block(block));
  }
  if (kernel.frame_bytes > 0 || grid.code.functions.size() > 1) {
    wide[kernel.frame].fill(local_window);
    stacks.reset(kernel.frame_bytes);
    for (auto& calls : frames) calls.clear();
  }
  products.results.clear();
  products.reads.clear();
  products.group_ends.clear();
  products.first = 0;
  if (grid.races) order = {};
}

void Warp::fault(uint32_t lane, const std::string& what, Status status) const {
  fail(status, grid.code.locate(pc()), "{} in {}", what, grid.name_of(block.position, thread(lane)));
}

bool Warp::run() {
  for (Path& path : paths_) {
    if (path.state == State::yielded) path.state = State::ready;
  }
  const Instruction* const instructions = grid.code.instructions.data();
  bool has_run = false;
  while (select() || (complete_collectives() && select())) {
    has_run = true;
    while (next_ < stop_) {
      const Instruction& instruction = instructions[next_++];
      Lanes lanes = active_;
      if (instruction.guard != no_slot) [[unlikely]] {
        lanes = true_lanes(narrow[instruction.guard], lanes, instruction.guard_flip);
        if (lanes == 0) continue;
      }
      instruction.run[lane_count_of(lanes)](*this, instruction, lanes);
    }
    park({next_, std::exchange(active_, 0)});
  }
  return has_run;
}

bool Warp::select() {
  const Path* earliest = nullptr;
  next_ = stop_ = UINT32_MAX;
  for (const Path& path : paths_) {
    const uint32_t at = path.state == State::ready ? path.pc : UINT32_MAX;
    stop_ = std::min(stop_, std::max(next_, at));
    earliest = at < next_ ? &path : earliest;
    next_ = std::min(next_, at);
  }
  if (earliest == nullptr) return false;
  active_ = earliest->lanes;
  paths_.erase(paths_.begin() + (earliest - paths_.data()));
  return true;
}

void Warp::park(const Path& path) {
  if (path.lanes == 0) return;
  for (Path& other : paths_) {
    if (other.pc != path.pc || other.state != path.state || other.barrier != path.barrier) continue;
    other.lanes |= path.lanes;
    return;
  }
  paths_.push_back(path);
}

void Warp::leave(Lanes lanes) {
  active_ &= ~lanes;
  stop_ = 0;
}

void Warp::count_loop(Lanes lanes) {
  if (++loops_ % loops_per_deadline_check != 0) return;
  if (grid.races) grid.races->count_loops(loops_per_deadline_check);
  if (grid.must_stop()) fault(first_lane(lanes), "the kernel was still running", Status::timeout);
}

void Warp::jump(Lanes lanes, uint32_t target) {
  if (target < next_) {
    count_loop(lanes);
    if (patience_ <= 0 || loops_ % loops_per_turn == 0) {
      patience_ = full_patience;
      block.cluster->has_progressed = true;
      park({target, lanes, State::yielded});
      return leave(lanes);
    }
  }
  if (lanes == active_) {
    next_ = target;
    return;
  }
  park({target, lanes});
  active_ &= ~lanes;
  stop_ = std::min(stop_, target);
}

void Warp::exit(Lanes lanes) {
  live &= ~lanes;
  block.cluster->has_progressed = true;
  leave(lanes);
  // They would land by themselves, and a bulk store need not be waited for.
  for (AsyncGroups* groups : {&copies, &bulk_stores}) land_groups(*this, *groups, lanes, -1);
}

void Warp::yield(Lanes lanes, bool repeats) {
  count_loop(lanes);
  park({repeats ? pc() : next_, lanes, State::yielded});
  leave(lanes);
}

void Warp::poll(const Place& place, uint64_t value) {
  const std::pair<const std::byte*, uint64_t> found{place.data, value};
  if (patience_ > 0) patience_ -= std::exchange(last_poll_, found) == found ? repeated_poll : 1;
  if (patience_ <= 0 && (place.area == nullptr || place.area->block == nullptr)) {
    block.cluster->has_polled_global = true;
  }
}

void Warp::wait_at(Lanes lanes, const Barrier& barrier) {
  park({next_, lanes, State::at_barrier, &barrier});
  leave(lanes);
}

Lanes Warp::wake(const Barrier& barrier) {
  Lanes woken = 0;
  for (Path& path : paths_) {
    if (path.barrier != &barrier) continue;
    // Not ready yet, or the last warp to arrive would go first, out of its turn.
    path = {path.pc, path.lanes, State::yielded};
    woken |= path.lanes;
  }
  return woken;
}

bool Warp::converge(Lanes lanes) {
  if (lanes != all_lanes) {
    if (live != all_lanes)
      fault(first_lane(lanes), "this instruction needs all 32 lanes of a warp, and some are absent,");
    park({pc(), lanes, State::converging});
    leave(lanes);
    const auto whole = std::ranges::find(paths_, all_lanes, &Path::lanes);
    if (whole != paths_.end()) whole->state = State::ready;
    return false;
  }
  if (grid.races) Races::sync_lanes(*this, lanes);
  return true;
}

void Warp::run_collective(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const Row<uint32_t>& masks = warp.narrow[instruction.slots[collective_mask]];
  while (lanes != 0) {
    const Lanes mask = masks[first_lane(lanes)];
    const Lanes group = lanes & lanes_holding(masks, mask);
    if ((group & ~mask) != 0) {
      warp.fault(first_lane(group & ~mask), "a warp operation's mask leaves out the lane that calls it,");
    }
    lanes &= ~group;
    if (group == (mask & warp.live)) {
      if (warp.grid.races) Races::sync_lanes(warp, group);
      instruction.inner(warp, instruction, group);
    } else {
      warp.park({warp.pc(), group, State::converging});
      warp.leave(group);
    }
  }
  if (warp.stop_ == 0) warp.complete_collectives();
}

bool Warp::complete_collectives() {
  const auto waits_in = [&](const Path& path) {
    const Instruction* instruction = grid.code.instructions.data() + path.pc;
    return path.state == State::converging && instruction->run == run_collective ? instruction : nullptr;
  };
  for (const Path& path : paths_) {
    const Instruction* model = waits_in(path);
    for (const uint32_t lane : each(model != nullptr ? path.lanes : 0)) {
      const Lanes mask = narrow[model->slots[collective_mask]][lane];
      Lanes group = 0;
      for (const Path& other : paths_) {
        const Instruction* like = waits_in(other);
        if (like == nullptr || like->inner != model->inner || like->mode != model->mode) continue;
        group |= other.lanes & lanes_holding(narrow[like->slots[collective_mask]], mask);
      }
      if (group != (mask & live)) continue;
      complete_collective(*model, group);
      complete_collectives();
      return true;
    }
  }
  return false;
}

void Warp::complete_collective(const Instruction& model, Lanes group) {
  std::vector<Path> parts;
  for (Path& path : paths_) {
    if ((path.lanes & group) != 0) parts.push_back({path.pc, path.lanes & group});
    path.lanes &= ~group;
  }
  std::erase_if(paths_, [](const Path& path) { return path.lanes == 0; });

  // The lanes may be at different instructions, whose operands are in different registers.
  const auto slot_of = [&](const Path& part, size_t i) { return grid.code.instructions[part.pc].slots[i]; };
  for (const Path& part : parts) {
    for (size_t i = collective_results; i < scratch_slots.size(); ++i) {
      for (const uint32_t lane : each(part.lanes)) narrow[scratch_slots[i]][lane] = narrow[slot_of(part, i)][lane];
    }
  }
  if (grid.races) Races::sync_lanes(*this, group);
  model.inner(*this, {.slots = scratch_slots, .mode = model.mode}, group);
  for (const Path& part : parts) {
    for (size_t i = 0; i < collective_results; ++i) {
      for (const uint32_t lane : each(part.lanes)) narrow[slot_of(part, i)][lane] = narrow[scratch_slots[i]][lane];
    }
    park({part.pc + 1, part.lanes});
  }
}

std::optional<uint32_t> Warp::barrier_pc(uint32_t lane) const {
  for (const Path& path : paths_) {
    if (path.state == State::at_barrier && has_lane(path.lanes, lane)) return path.pc - 1;
  }
  return std::nullopt;
}

void Warp::refuse_to_converge() const {
  for (const Path& path : paths_) {
    if (path.state != State::converging) continue;
    const Instruction& instruction = grid.code.instructions[path.pc];
    const uint32_t lane = first_lane(path.lanes);
    fail(Status::runtime_error, grid.code.locate(path.pc),
         "some lanes in the mask {:#010x} never reach this warp operation, or reach it with another mask; it is waited "
         "on in {}",
         instruction.run == run_collective ? narrow[instruction.slots[collective_mask]][lane] : all_lanes,
         grid.name_of(block.position, thread(lane)));
  }
}

}  // namespace kiln::ptx
