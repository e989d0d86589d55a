// What runs a plan's steps: a GPU, or its emulation on the CPU.
#pragma once

#include <functional>
#include <span>

#include "base/fields.hpp"
#include "base/watchdog.hpp"
#include "compile/builder.hpp"
#include "device/access_checks.hpp"
#include "device/counters.hpp"

namespace kiln {

using Address = uint64_t;
using Buffer = Handle<Address>;

/// Memory with no other near it, so that an access beyond either end faults.
struct Mapping {
  Buffer memory;
  int64_t bytes = 0;
};

/// A tensor's memory on a device.
struct Region {
  std::string name;
  Address address = 0;
  int64_t bytes = 0;
};

/// The memory of each of a plan's tensors. It must outlive the operations that are prepared on it.
using Regions = std::span<const Region>;

inline Address address_of(const View& view, Regions regions) {
  return regions[view.tensor].address + view.byte_offset();
}

inline Address address_of(const Matrices& matrices, DType dtype, Regions regions, int64_t index = 0) {
  return regions[matrices.tensor].address + (matrices.offset + index * matrices.batch_stride) * size_of(dtype);
}

/// The order in which an emulated block's warps get their turns.
enum class ThreadOrder { ascending, descending, shuffled };

/// What a launch is held to.
struct LaunchRules {
  TimeLimit limit;
  bool allows_early_returns = false;
};

/// A CUDA stream, or its emulation, and the deadline for the work on it.
struct Stream {
  void* handle = nullptr;  ///< a CUstream; the device's own if null
  Deadline deadline = Deadline::never();
  ThreadOrder order = ThreadOrder::ascending;
  RaceCheck* races = nullptr;
  UnsetReadCheck* unset_reads = nullptr;
  bool allows_early_returns = false;  ///< so that __syncthreads does not wait for threads that have returned
};

/// A step with everything decided and allocated, so that enqueueing it is cheap and can be captured in a graph.
class Operation {
 public:
  Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  virtual void enqueue(const Stream& stream) = 0;
  /// For a kernel's launch, its arguments. A change to them holds from the next enqueue on.
  virtual std::span<std::byte> arguments() { return {}; }
  /// The device memory that it holds beyond the plan's tensors.
  [[nodiscard]] virtual int64_t workspace_bytes() const { return 0; }
};

/// An operation that needs no state but what a function captures.
std::unique_ptr<Operation> make_operation(std::function<void(const Stream&)> enqueue, int64_t workspace_bytes = 0);

/// For `Kernel::launch`.
inline constexpr size_t most_direct_arguments = 128;

/// A kernel that is loaded on a device. It must outlive its operations. Thread-safe.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  /// `arguments` are laid out as parse_signature says.
  virtual std::unique_ptr<Operation> prepare(const Geometry& geometry, std::vector<std::byte> arguments,
                                             Regions regions) = 0;
  /// The same at once, with nothing kept or allocated. The host device then cannot check accesses.
  virtual void launch(const Geometry& geometry, std::span<std::byte> arguments, const Stream& stream) = 0;
  /// The memory of one of the `__constant__` variables that the kernel was built with.
  virtual Region symbol(size_t index) = 0;
  /// Its `__device__` and static variables, whose values outlive a launch.
  virtual std::vector<Region> variables() { return {}; }
};

/// Times repeated launches of one piece of work.
class Timer {
 public:
  Timer() = default;
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  virtual ~Timer() = default;

  /// The microseconds that one launch takes, after what is already enqueued.
  virtual double time_once(bool clear_l2, const Stream& stream) = 0;
  /// The kernels and copies in the work, libraries' included. Unknown unless it runs as a graph.
  [[nodiscard]] virtual std::optional<int64_t> graph_nodes() const = 0;
};

struct DeviceInfo {
  std::string id;  ///< as --device takes it
  std::string name;
  Target target;
  int64_t memory_bytes = 0;
  std::string uuid;  ///< the same in every process, whatever their numbering; empty for the host

  KILN_FIELDS(id, name, target, memory_bytes, uuid)
};

/// It must outlive all that it hands out. Threads may share its memory and kernels, but only one at a time may use its
/// library steps or timers.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] virtual const DeviceInfo& info() const = 0;
  [[nodiscard]] virtual int64_t free_bytes() const = 0;

  /// Another device on the same memory and kernels, whose library steps are independent of this one's.
  [[nodiscard]] virtual std::unique_ptr<Device> sibling() const = 0;
  /// A device that was opened for a guest may be used only on a thread that holds this.
  [[nodiscard]] virtual Handle<const void*> enter() const { return {}; }

  /// Aligned to at least 256 bytes.
  virtual Buffer allocate(int64_t bytes) = 0;
  /// Of at least this size; nothing on a device that cannot, or that checks every access anyway.
  virtual std::optional<Mapping> allocate_with_guard_pages(int64_t /*bytes*/) { return std::nullopt; }
  /// These two have finished when they return.
  virtual void write(Address to, const void* from, int64_t bytes) = 0;
  virtual void read(void* to, Address from, int64_t bytes) = 0;
  virtual void copy(Address to, Address from, int64_t bytes, const Stream& stream) = 0;
  virtual void fill(Address to, uint8_t byte, int64_t bytes, const Stream& stream) = 0;

  virtual std::unique_ptr<Kernel> load(const BuiltKernel& built) = 0;
  virtual std::unique_ptr<Operation> prepare(const LibraryCall& call, Regions regions) = 0;
  /// Writes the CUtensorMap of a tensor at `address`. The map has passed check_tensor_map.
  virtual void encode_tensor_map(const TensorMap& map, Address address,
                                 std::span<std::byte, tensor_map_bytes> to) const;

  /// Waits for all that is enqueued. Throws a kernel's fault, or `timeout` at the stream's deadline.
  virtual void wait(const Stream& stream) = 0;

  /// Whether a fault or a timeout has left it unusable for the rest of the process.
  [[nodiscard]] virtual bool is_lost() const = 0;

  /// False for a device whose times say nothing about a GPU's.
  [[nodiscard]] virtual bool can_time() const = 0;
  /// `work` must have run once already.
  virtual std::unique_ptr<Timer> make_timer(std::function<void(const Stream&)> work, bool as_graph) = 0;
  [[nodiscard]] virtual std::optional<Peaks> peaks() const { return std::nullopt; }
  virtual std::optional<Clocks> clocks() { return std::nullopt; }
  /// The hardware counters for `work`, which is run several times, each after `before`. Both must wait for what they
  /// enqueue. Its first `skipped_kernels` kernels are left out. Fails with the reason if counters cannot be read.
  virtual Counters count(const std::function<void()>& before, const std::function<void()>& work,
                         size_t skipped_kernels);
  /// Loads now what would otherwise be loaded by the first step that needs it.
  virtual void warm_up() {}

  std::shared_ptr<Watchdog> watchdog = std::make_shared<Watchdog>();
};

/// The program is the owner of its process's CUDA context, and libkiln is a guest in its caller's. As a guest, Kiln
/// takes the calling thread's CUDA context if that is on the GPU that is asked for, and leaves every thread's current
/// context as it found it.
enum class ContextUse { owner, guest };

/// Opens "host", "cuda", "cuda:N", or "auto", which is the first GPU if there is one and else the host.
std::unique_ptr<Device> open_device(const std::string& id, ContextUse use = ContextUse::owner);

struct DeviceList {
  std::vector<DeviceInfo> devices;  ///< the GPUs, then the host
  std::string why_no_gpu;
};

/// The stream that CUDA calls the default one, to tell it from null.
void* default_stream();

DeviceList list_devices();

inline constexpr int64_t max_block_threads = 1024;

/// Fails, saying which limit and by how much, if the target cannot launch this.
void check_launch(const Geometry& geometry, const Resources& resources, const Target& target);

}  // namespace kiln
