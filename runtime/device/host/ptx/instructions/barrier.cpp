// The barriers of blocks and clusters, and mbarriers.
#include "device/host/ptx/decoder.hpp"

namespace kiln::ptx {
namespace {

enum class BarrierVote { count, all, any };

void emit_cluster_barrier(Decoder& d) {
  d.ignore("aligned release relaxed acquire");
  if (d.require_one("arrive wait") == 0) {
    d.emit([](Warp& warp, Lanes lanes) { warp.block.cluster->barrier.arrive(warp, lanes, false); });
    return;
  }
  d.emit([](Warp& warp, Lanes lanes) {
    const Barrier& barrier = warp.block.cluster->barrier;
    const Lanes early = lanes & barrier.arrived[&warp - barrier.warps.data()];
    if (early != 0) warp.wait_at(early, barrier);
    Races::acquire(warp, lanes & ~early, barrier.completed);
  });
}

void emit_barrier_result(Decoder& d, BarrierVote vote) {
  d.emit([vote, result = d.destination(d.operand(0))](Warp& warp, Lanes lanes) {
    const uint32_t votes = warp.barrier_votes;
    for (const uint32_t lane : each(lanes)) {
      warp.narrow[result][lane] =
          vote == BarrierVote::count ? votes : to_word((votes == 0) == (vote == BarrierVote::all));
    }
  });
}

void decode_barrier(Decoder& d) {
  if (d.take("cluster")) return emit_cluster_barrier(d);
  const bool is_for_warp = d.take("warp");
  d.ignore("cta aligned u32 pred");
  const size_t kind = d.require_one("arrive sync red");
  if (is_for_warp) return emit_warp_barrier(d);

  const bool waits = kind != 0;
  const bool votes = kind == 2;
  const auto vote = static_cast<BarrierVote>(votes ? d.require_one("popc and or") : 0);
  const size_t first = votes ? 1 : 0;
  const bool has_count = d.operand_count() == (votes ? 4 : 2);
  const Slot name = d.source(d.operand(first));
  const Slot count = d.source(has_count ? d.operand(first + 1) : number(0));
  const Slot predicate = votes ? d.source(d.operand(d.operand_count() - 1)) : no_slot;
  d.emit([=](Warp& warp, Lanes all) {
    // The lanes of a warp may name different barriers.
    for (Lanes rest = all, lanes = 0; rest != 0; rest &= ~lanes) {
      const uint32_t lane = first_lane(rest);
      const uint32_t id = warp.narrow[name][lane];
      const uint32_t threads = warp.narrow[count][lane];
      lanes = rest & lanes_holding(warp.narrow[name], id);
      if (id >= warp.block.barriers.size() || threads % warp_size != 0) {
        warp.fault(lane,
                   kiln::format("barrier {} is asked for {} threads, and there are barriers 0 to 15, for whole warps,",
                                id, threads));
      }
      Barrier& barrier = warp.block.barriers[id];
      if (!barrier.is_in_use) {
        barrier.expected_warps = threads / warp_size;
        barrier.is_for_block = !has_count;
      }
      // For `all` it is the noes that are counted.
      const Lanes ayes = votes ? true_lanes(warp.narrow[predicate], lanes) : 0;
      barrier.votes += std::popcount(vote == BarrierVote::all ? lanes & ~ayes : ayes);
      barrier.arrive(warp, lanes, waits);
    }
  });
  if (votes) emit_barrier_result(d, vote);
}

void emit_mbarrier_init(Decoder& d, Address window, bool is_valid) {
  const Reference reference = d.reference(d.operand(0), window);
  d.emit([=, count = d.source(d.operand_or(1, number(0)))](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(lanes)) {
      const Place place = warp.place(lane, warp.address(reference, lane), sizeof(uint64_t), sizeof(uint64_t), true);
      const uint32_t expected = warp.narrow[count][lane];
      if (is_valid) {
        warp.block.mbarriers[place.data] = {.expected = expected, .pending = expected};
      } else {
        warp.block.mbarriers.erase(place.data);
      }
    }
  });
}

/// The state that it gives is the phase, and above that the arrivals that were pending.
void emit_mbarrier_arrive(Decoder& d, Address window, bool drops) {
  const bool expects = d.take("expect_tx");
  d.ignore("noComplete");
  const Reference reference = d.reference(d.operand(1), window);
  const Slot given = d.source(d.operand_or(2, number(1)));
  d.emit([=, state = d.destination(d.operand(0), 8)](Warp& warp, Lanes lanes) {
    MBarrier* previous = nullptr;
    Clock clock;
    for (const uint32_t lane : each(lanes)) {
      MBarrier& barrier = mbarrier_at(warp, lane, warp.address(reference, lane));
      const int64_t amount = warp.narrow[given][lane];
      const int64_t threads = expects ? 1 : amount;
      // A phase that has had all its arrivals was only waiting for copies, which a GPU may have finished.
      if (barrier.pending == 0) barrier.land_copies();
      if (threads > barrier.pending) warp.fault(lane, "an mbarrier gets more arrivals than it expects,");
      warp.wide[state][lane] = barrier.phase | barrier.pending << 32;
      if (drops) barrier.expected -= threads;
      if (warp.grid.races && std::exchange(previous, &barrier) != &barrier)
        clock = warp.grid.races->release(warp, lanes);
      barrier.count(threads, expects ? amount : 0, clock);
    }
    warp.block.cluster->has_progressed = true;
  });
}

void emit_mbarrier_bytes(Decoder& d, Address window, int64_t sign) {
  const Reference reference = d.reference(d.operand(0), window);
  d.emit([=, bytes = d.source(d.operand(1))](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(lanes)) {
      mbarrier_at(warp, lane, warp.address(reference, lane)).count(0, sign * warp.narrow[bytes][lane], {});
    }
    warp.block.cluster->has_progressed = true;
  });
}

/// Lanes whose phase has not ended give up their turn.
void emit_mbarrier_wait(Decoder& d, Address window) {
  d.ignore("parity");
  const Reference reference = d.reference(d.operand(1), window);
  const Slot phase = d.source(d.operand(2));
  d.emit([=, result = d.destination(d.operand(0))](Warp& warp, Lanes lanes) {
    Lanes failed = 0;
    for (Lanes rest = lanes, group = 0; rest != 0; rest &= ~group) {
      const uint32_t first = first_lane(rest);
      const uint32_t awaited = warp.narrow[phase][first];
      const Address address = warp.address(reference, first);
      group = 0;
      for (const uint32_t lane : each(rest & lanes_holding(warp.narrow[phase], awaited))) {
        if (warp.address(reference, lane) == address) group |= lane_bit(lane);
      }
      MBarrier& barrier = mbarrier_at(warp, first, address);
      const auto has_ended = [&] { return (barrier.phase ^ awaited) % 2 == 1; };
      if (!has_ended() && !barrier.copies.empty()) {
        barrier.land_copies();
        warp.block.cluster->has_progressed = true;
      }
      has_ended() ? Races::acquire(warp, group, barrier.completed) : void(failed |= group);
    }
    for (const uint32_t lane : each(lanes)) warp.narrow[result][lane] = to_word(!has_lane(failed, lane));
    warp.failed_wait.reset();
    if (failed == 0) return;
    warp.failed_wait = {warp.pc(), first_lane(failed)};
    warp.yield(failed);
  });
}

void decode_mbarrier(Decoder& d) {
  const Address window = d.take_window();
  d.ignore("b64 release acquire relaxed cta cluster");
  if (const auto is_valid = d.take_one("inval init")) return emit_mbarrier_init(d, window, *is_valid == 1);
  if (const auto drops = d.take_one("arrive arrive_drop")) return emit_mbarrier_arrive(d, window, *drops == 1);
  if (const auto expects = d.take_one("complete_tx expect_tx"))
    return emit_mbarrier_bytes(d, window, *expects == 1 ? 1 : -1);
  if (d.take_one("test_wait try_wait")) return emit_mbarrier_wait(d, window);
  d.require_one("pending_count");
  d.compute([](uint64_t state) { return static_cast<uint32_t>(state >> 32); });
}

}  // namespace

void add_barrier_instructions(InstructionTable& table) {
  table["bar"] = table["barrier"] = decode_barrier;
  table["mbarrier"] = decode_mbarrier;
}

}  // namespace kiln::ptx
