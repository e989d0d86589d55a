// Finds two accesses to the same bytes, one of them a write, of which neither happens before the other.
//
// Each access is stamped with its thread and its block's time, which advances at each synchronisation. What a thread
// is ordered after is held in three places, cheapest first: the time of its block's last __syncthreads, the times at
// which it last met each lane of its warp, and a vector clock for all else.
#pragma once

#include <unordered_map>

#include "device/access_checks.hpp"
#include "device/host/ptx/clock.hpp"
#include "device/host/ptx/lanes.hpp"
#include "os/memory.hpp"

namespace kiln::ptx {

class Warp;
struct Block;
struct Grid;
struct Place;

struct Access {
  enum Flag : uint8_t {
    is_strong = 1,    ///< an atomic, or a load or store that is made for use between threads
    is_volatile = 2,  ///< a store, or a load of a flag, is strong too
    is_update = 4,
    in_flight = 8,     ///< an asynchronous copy that has not been waited for
    is_deferred = 16,  ///< a load that the detector is told of again, if its value is used
    // The rest are the detector's own.
    writes = 32,
    known_to_warp = 64,  ///< other lanes wrote the same value, so those that read it may be reading their own
    known_to_all = 128,  ///< likewise for other warps, or the value was there already
  };

  uint32_t lane = 0;
  uint32_t pc = 0;
  uint8_t flags = 0;
};

struct Stamp {
  uint32_t thread;  ///< the block's position, and then 10 bits
  uint32_t time;    ///< 0 for no access
  uint32_t pc : 24;
  uint32_t flags : 8;
};

/// The history of an area: a cell for each piece of it, where a piece is as large as its smallest access.
struct Shadow {
  struct Cell {
    Stamp write;
    std::array<Stamp, 2> others;  ///< reads and atomics since then: the latest, and the one most likely to conflict
  };

  void clear();

  bool is_ignored = false;
  int piece_bits = 0;
  size_t count = 0;
  Pages pages;
};

struct BlockOrder {
  uint32_t now = 1;
  uint32_t barrier_time = 0;
};

struct WarpOrder {
  uint32_t sync_time = 0;                                        ///< of the whole warp
  std::array<std::array<uint32_t, warp_size>, warp_size> met{};  ///< when part of it last met
  std::array<Clock, warp_size> known;
};

/// What a thread that reads a flag learns from those that wrote it, by the flag's address.
using Releases = std::unordered_map<const std::byte*, Clock>;

/// Only one OS thread may use it.
class Races {
 public:
  /// A stamp has no room for more.
  static constexpr uint64_t most_blocks = 1 << 22;

  Races(const Grid& grid, RaceCheck& check);

  /// Fails if it races with an earlier access. `value` is what a write is about to store, and null for a read.
  void access(Warp& warp, const Access& access, const Place& place, uint64_t bytes, const std::byte* value);
  /// The copy that was in flight to these bytes now counts as a write at this time.
  static void land(const Warp& warp, const Access& started, uint32_t time, const Place& place, uint64_t bytes);

  /// A pass through a loop keeps the other cores idle for about as long as four watched accesses do.
  void count_loops(int64_t passes) { accesses_ += 4 * passes; }
  /// If so, no further block is watched.
  [[nodiscard]] bool has_seen_enough() const { return accesses_ >= check_.most_accesses; }
  /// If so, not even the blocks that are running are watched.
  [[nodiscard]] bool has_stopped() const { return accesses_ / 8 >= check_.most_accesses; }

  static void sync_block(Block& block);
  static void sync_lanes(Warp& warp, Lanes lanes);
  /// All that these lanes have done or are ordered after, for others to acquire.
  Clock release(Warp& warp, Lanes lanes) const;
  static void acquire(Warp& warp, Lanes lanes, const Clock& clock);
  /// From now on their strong writes release what came before: to the cluster, and perhaps to the whole grid.
  void fence(Warp& warp, Lanes lanes, bool reaches_grid) const;

 private:
  Shadow::Cell* cells_for(const Place& place, uint64_t bytes);
  [[nodiscard]] bool is_ordered(const Stamp& earlier, const Stamp& now, const Warp& warp) const;
  [[nodiscard]] bool conflicts(const Stamp& earlier, const Stamp& now, const Warp& warp) const;
  void synchronise(Warp& warp, const Stamp& now, const Place& place);
  void pass_grid_barrier(Warp& warp, const Stamp& now, const Place& place, const std::byte* value);
  [[noreturn]] void report(const Stamp& earlier, const Stamp& now, const Place& place) const;

  const Grid& grid_;
  RaceCheck& check_;
  int levels_;
  Releases releases_;
  Clock last_grid_barrier_;
  int64_t accesses_ = 0;
};

}  // namespace kiln::ptx
