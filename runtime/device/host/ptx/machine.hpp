// The state of a launch: a grid of clusters of blocks of warps.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "device/host/ptx/code.hpp"
#include "device/host/ptx/races.hpp"
#include "device/host/ptx/unset_reads.hpp"

namespace kiln::ptx {

struct Block;
class Cluster;

/// A tensor or a variable. An access must lie wholly in one.
struct Area {
  std::string name;  ///< as messages give it
  Address address = 0;
  uint64_t bytes = 0;
  std::byte* data = nullptr;
  bool is_read_only = false;
  Block* block = nullptr;  ///< for shared memory
  Shadow shadow;
  UnsetBytes unset;

  [[nodiscard]] bool covers(Address at, uint64_t size) const {
    return at - address < bytes && size <= bytes - (at - address);
  }
};

/// An address that has been checked.
struct Place {
  Area* area = nullptr;  ///< none for local memory
  std::byte* data = nullptr;

  [[nodiscard]] uint64_t offset() const { return data - area->data; }
  Place operator+(uint64_t bytes) const { return {area, data + bytes}; }
};

/// The local memory of a warp's threads. New bytes hold NaN.
class Stacks {
 public:
  void reset(uint64_t bytes);
  void resize(uint32_t lane, uint64_t bytes);

  std::span<std::byte> operator[](uint32_t lane) { return {bytes_.data() + lane * stride_, sizes_[lane]}; }
  [[nodiscard]] uint64_t stride() const { return stride_; }

 private:
  std::vector<std::byte> bytes_;
  uint64_t stride_ = 0;
  std::array<uint64_t, warp_size> sizes_{};
};

/// A run of bytes that an asynchronous copy has yet to move.
struct Transfer {
  Place to;
  Place from;  ///< with no data, `to` is filled with `fill`
  uint32_t bytes = 0;
  uint64_t fill = 0;
};

/// Work that one thread has started, and that happens only when something waits for it.
struct AsyncWork {
  uint32_t lane = 0;
  uint32_t group = 0;
  uint32_t pc = 0;
  uint64_t serial = 0;
  Transfer transfer;
  std::function<void()> finish;  ///< if set, in place of the transfer
};

/// The cp.async, or the bulk stores, of a warp's threads.
struct AsyncGroups {
  std::vector<AsyncWork> pending;
  std::array<uint32_t, warp_size> committed{};
  uint64_t started = 0;

  void add(uint32_t lane, uint32_t pc, const Transfer& transfer, std::function<void()> finish = {}) {
    pending.push_back({lane, committed[lane], pc, started++, transfer, std::move(finish)});
  }
};

/// The results of wgmma that have not been waited for. Until then each accumulator holds a NaN that numbers its result.
struct PendingProducts {
  std::deque<Row<uint32_t>> results;
  uint32_t first = 0;  ///< the number of the first of those
  /// For the race detector, what reads each product's operands again, by the number of its first result.
  std::deque<std::pair<uint32_t, std::function<void()>>> reads;
  std::deque<uint32_t> group_ends;
};

/// A named barrier, or that of a warpgroup or a cluster.
struct Barrier {
  std::span<Warp> warps;
  std::vector<Lanes> arrived;   ///< for each of those
  uint32_t expected_warps = 0;  ///< 0 for all
  bool is_in_use = false;
  bool is_for_block = false;  ///< as __syncthreads is
  uint32_t pc = 0;            ///< of the first to arrive
  uint32_t votes = 0;
  Clock arrivals;
  Clock completed;

  void reset(std::span<Warp> members);
  [[nodiscard]] Lanes awaited_lanes(const Warp& warp) const;
  /// The first to arrive must have set what it is for.
  void arrive(Warp& warp, Lanes lanes, bool waits);
  /// Lets the waiting threads go, if all have arrived. Gives whether it did.
  bool try_release();
};

struct MBarrier {
  int64_t expected = 0;
  int64_t pending = 0;
  int64_t pending_bytes = 0;
  uint32_t phase = 0;
  std::vector<std::function<void()>> copies;  ///< that land, and tell it so, once a thread waits for them
  Clock arrivals;
  Clock completed;

  /// Ends the phase if that leaves nothing pending.
  void count(int64_t threads, int64_t bytes, const Clock& clock);
  void land_copies();
};

/// What all the threads of a launch share.
struct Grid {
  const Code& code;
  const Geometry& geometry;
  const Stream& stream;
  Dim3 cluster;
  int sm_count = 0;
  std::vector<Area> areas;
  Area parameters;
  Address workspace = 0;  ///< for the barrier of a cooperative launch
  std::optional<Races> races;
  std::optional<UnsetReads> unset_reads;
  std::atomic<uint64_t> fences = 0;
  std::atomic<int64_t> print_bytes_left = 1 << 20;  ///< as much as a GPU's printf buffer holds

  /// Passes soon after another block has failed.
  mutable std::mutex mutex;
  Deadline grace = Deadline::never();

  [[nodiscard]] bool is_watched() const { return (races && !races->has_stopped()) || unset_reads; }
  [[nodiscard]] bool watches(const Area* area) const {
    return is_watched() && area != nullptr && !area->shadow.is_ignored;
  }
  [[nodiscard]] bool must_stop() const;
  /// What unset shared memory holds. It changes with the order, since `fmaxf` would pass over a NaN.
  [[nodiscard]] uint8_t poison() const;
  /// "thread (1, 0, 0) of block (2, 0, 0)".
  [[nodiscard]] std::string name_of(uint64_t block, uint32_t thread) const;
};

Dim3 index_at(uint64_t position, const Dim3& extent);

struct Block {
  Cluster* cluster = nullptr;
  uint32_t rank = 0;
  uint64_t position = 0;  ///< in the grid, with x fastest
  Dim3 index;
  std::span<Warp> warps;
  std::vector<std::byte> memory;
  std::vector<Area> shared;
  std::array<Barrier, 16> barriers;
  std::array<Barrier, 8> warpgroups;
  std::map<const std::byte*, MBarrier> mbarriers;
  BlockOrder order;

  [[nodiscard]] bool has_exited() const;
};

class Warp {
 public:
  Warp(Grid& launch, Block& parent, uint32_t place_in_block);

  /// Readies it for the block that `block` now is.
  void start();
  /// Runs until every lane has to wait. Gives whether any could run.
  bool run();

  template <class T>
  Row<Word<T>>& row(Slot slot) {
    if constexpr (sizeof(T) == 8) {
      return wide[slot];
    } else {
      return narrow[slot];
    }
  }
  /// A lane's value of a register that holds this many bytes.
  [[nodiscard]] uint64_t word(Slot slot, uint32_t bytes, uint32_t lane) const {
    return bytes == 8 ? wide[slot][lane] : narrow[slot][lane];
  }
  /// The instruction that is running.
  [[nodiscard]] uint32_t pc() const { return next_ - 1; }
  [[nodiscard]] uint32_t thread(uint32_t lane) const { return index * warp_size + lane; }
  [[noreturn]] void fault(uint32_t lane, const std::string& what, Status status = Status::runtime_error) const;

  // Control. Each of these is about lanes that are running.

  /// Ends the handler of an instruction that leaves control alone. As a tail call it costs much less than a return.
  KILN_INLINED void go_on(const Instruction& done, Lanes lanes, LaneCount count) {
    if (!done.is_chained) return;
    ++next_;
    const Instruction& next = (&done)[1];
    next.run[count](*this, next, lanes);
  }
  void jump(Lanes lanes, uint32_t target);
  void exit(Lanes lanes);
  /// They go on in the warp's next turn, with the next instruction or else with this one again.
  void yield(Lanes lanes, bool repeats = false);
  void wait_at(Lanes lanes, const Barrier& barrier);
  /// Gives the lanes that were waiting.
  Lanes wake(const Barrier& barrier);
  /// For an instruction that the whole warp must be at. If this is false they wait for the rest, who will run it.
  bool converge(Lanes lanes);
  /// The handler of an instruction that the lanes of a mask run together. Its slots are two results, three operands
  /// and the mask. Its `inner` is called for each set of lanes that have all come, from wherever in the code.
  static void run_collective(Warp& warp, const Instruction& instruction, Lanes lanes);
  /// Notes a read that may be waiting for another thread, which must then have its turn.
  void poll(const Place& place, uint64_t value);
  /// Fails if some lanes are waiting for others of this warp.
  void refuse_to_converge() const;
  /// The instruction at which a lane waits for a barrier, if it does.
  [[nodiscard]] std::optional<uint32_t> barrier_pc(uint32_t lane) const;

  // Memory.

  [[nodiscard]] Address address(const Reference& reference, uint32_t lane) const {
    const uint64_t base = reference.is_wide ? wide[reference.base][lane] : narrow[reference.base][lane];
    return reference.window + (reference.is_wide ? base + reference.offset : uint32_t(base + reference.offset));
  }
  /// The area that holds the whole access, if there is one.
  Area* find_area(Address address, uint64_t bytes);
  /// Faults unless the access is allowed.
  Place place(uint32_t lane, Address address, uint64_t bytes, uint64_t alignment, bool writes) {
    Area& area = *recent_area();
    if (!area.covers(address, bytes) || (address & (alignment - 1)) != 0 || (writes && area.is_read_only)) {
      return find_place(lane, address, bytes, alignment, writes);
    }
    return {&area, area.data + (address - area.address)};
  }
  /// Gives where each lane's bytes are in this process, if all are allowed, in one array, and not watched.
  bool resolve(const Reference& reference, Lanes lanes, uint32_t bytes, bool writes, Row<Address>& pointers);
  void read(const Access& access, const Place& from, void* to, uint64_t bytes);
  void write(const Access& access, const Place& to, const void* from, uint64_t bytes);
  /// An access by the instruction that is running.
  [[nodiscard]] Access access(uint32_t lane, uint8_t flags = 0) const { return {lane, pc(), flags}; }

  /// A call that has not returned.
  struct Frame {
    const Callee* callee = nullptr;
    uint32_t return_pc = 0;
    uint64_t start = 0;  ///< in the stack
    uint64_t caller_end = 0;
    std::span<const Region> results;  ///< in the caller's frame
    std::vector<uint64_t> saved;      ///< the callee's registers, if an outer call of it is using them
  };

  [[nodiscard]] uint64_t frame_start(uint32_t lane) const {
    return frames[lane].empty() ? 0 : frames[lane].back().start;
  }

  Grid& grid;
  Block& block;
  const uint32_t index;
  const Lanes members;
  Lanes live = 0;
  std::vector<Row<uint32_t>> narrow;
  std::vector<Row<uint64_t>> wide;
  Stacks stacks;
  std::array<std::vector<Frame>, warp_size> frames;
  uint32_t barrier_votes = 0;
  std::optional<std::pair<uint32_t, uint32_t>> failed_wait;  ///< the pc and lane, until a wait on an mbarrier succeeds
  AsyncGroups copies;
  AsyncGroups bulk_stores;
  PendingProducts products;
  WarpOrder order;

 private:
  enum class State { ready, yielded, converging, at_barrier };

  /// Lanes that are at the same instruction.
  struct Path {
    uint32_t pc = 0;
    Lanes lanes = 0;
    State state = State::ready;
    const Barrier* barrier = nullptr;
  };

  void park(const Path& path);
  void leave(Lanes lanes);
  void count_loop(Lanes lanes);
  bool select();
  bool complete_collectives();
  void complete_collective(const Instruction& model, Lanes group);
  /// The one that the running instruction is likely to have used last.
  Area*& recent_area() { return recent_areas_[next_ % recent_areas_.size()]; }
  Place find_place(uint32_t lane, Address address, uint64_t bytes, uint64_t alignment, bool writes);
  [[noreturn]] void refuse_access(uint32_t lane, Address address, const std::string& what);

  std::vector<Path> paths_;  ///< of the lanes that are not running
  std::array<Area*, 32> recent_areas_{};
  Lanes active_ = 0;
  uint32_t next_ = 0;
  uint32_t stop_ = 0;  ///< where other ready lanes are, which the running ones must not pass
  uint32_t loops_ = 0;
  int32_t patience_ = 0;
  std::pair<const std::byte*, uint64_t> last_poll_;
};

/// The blocks that run together: one, unless the launch has clusters. It can be used for one cluster after another.
class Cluster {
 public:
  explicit Cluster(Grid& launch);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster() = default;

  void start(uint64_t cluster_position);
  /// Runs until all its threads have returned, or until they seem to be waiting for other blocks. Gives which.
  bool run();

  Grid& grid;
  uint64_t position = 0;
  Dim3 index;
  std::vector<Block> blocks;
  std::vector<Warp> warps;
  Barrier barrier;
  Releases releases;
  std::array<std::vector<double>, 3> matrices;  ///< room for a product's operands
  bool has_progressed = false;                  ///< in this round, in any way that could end a wait on an mbarrier
  bool has_polled_global = false;               ///< likewise

 private:
  bool run_round();
  [[noreturn]] void report_deadlock() const;

  std::vector<Warp*> turns_;
  int idle_rounds_ = 0;
};

/// Fails unless mbarrier.init has been run on it.
MBarrier& mbarrier_at(Warp& warp, uint32_t lane, Address address);

/// The address in a cluster's block of this rank that corresponds to one in shared memory.
constexpr Address map_to_rank(Address address, uint32_t rank) {
  return (address & ~(Address{0xff} << shared_address_bits)) | Address{(rank + 1) & 0xff} << shared_address_bits;
}

}  // namespace kiln::ptx
