#pragma once

#include <array>
#include <atomic>
#include <csignal>

#include "device/host/native/fibre.hpp"
#include "device/host/native/module.hpp"
#include "os/memory.hpp"

namespace kiln {

struct HostLaunch {
  const HostModule& module;
  Geometry geometry;
  std::vector<std::byte> arguments;
  Regions regions;
};

/// Memory for the stacks of one OS thread's fibres, kept from launch to launch.
struct Stacks {
  Pages pages;
  int64_t bytes = 0;
};

/// What all the runners of one launch share.
struct Signals {
  std::atomic<bool> stop = false;                   ///< takes effect at a runner's next tick
  std::atomic<int64_t> print_bytes_left = 1 << 20;  ///< as much as a GPU's printf buffer holds
};

/// Runs blocks one after another on the thread that made it. A block's threads are fibres, and each runs until it has
/// to wait: the threads are thus as far out of step as CUDA allows, which is what exposes a missing barrier.
class BlockRunner final : public kiln_host::Runtime {
 public:
  BlockRunner(const HostLaunch& launch, ThreadOrder order, Stacks& stacks, Signals& signals);
  BlockRunner(const BlockRunner&) = delete;
  BlockRunner& operator=(const BlockRunner&) = delete;
  ~BlockRunner() = default;

  /// Throws if a thread faults or is interrupted, or the block deadlocks; the runner is then of no further use.
  void run(uint64_t block);

  /// For a signal handler on this thread. A fault in kernel code abandons that code, and this does not return.
  void interrupt(int signal, Address address, Address code);

  void access(Address address, uint64_t bytes, bool write, const void* caller) override;
  kiln_host::BarrierResult barrier(bool predicate, kiln_host::Site site) override;
  kiln_host::WarpResult warp(kiln_host::WarpOp op, unsigned mask, uint64_t value, unsigned source,
                             kiln_host::Site site) override;
  void yield() override;
  void print(const char* text) override;
  void fault(const char* what, Address address, kiln_host::Site site) override;

 private:
  /// Plain data, because it is filled in where nothing may allocate.
  struct Fault {
    const char* what = nullptr;
    uint64_t access_bytes = 0;
    std::optional<Address> address;
    kiln_host::Site site{};
    Address code = 0;
    Status status = Status::runtime_error;
  };

  static void fibre_main(boost::context::detail::transfer_t from);
  void check_access(Address address, uint64_t bytes, bool write, const void* caller);
  void tick(Address code);
  void resume(Fibre& fibre);
  void suspend(Fibre::State state);
  void abandon(const Fault& fault);
  void run_warp(std::span<Fibre> warp);
  /// With no thread able to run: lets the barrier go, or says why it never will. False when the block is done.
  bool release_barrier();
  [[noreturn]] void raise(const Fault& fault, const Fibre& fibre) const;
  [[nodiscard]] std::string name_of(const Fibre& fibre) const;

  const HostLaunch& launch_;
  Signals& signals_;
  bool prints_;
  kiln_host::Variables variables_;
  MemoryMap memory_;
  std::vector<Fibre> fibres_;
  std::vector<size_t> warp_order_;
  std::vector<size_t> lane_order_;
  Dim3 block_;

  boost::context::detail::fcontext_t scheduler_ = nullptr;
  Fibre* current_ = nullptr;
  std::atomic<bool> in_kernel_ = false;
  std::optional<Fault> fault_;
  kiln_host::BarrierResult barrier_result_{};
  std::array<Extent, 2> recent_{};
  int64_t accesses_until_yield_ = 0;
  bool ticked_ = false;  ///< during this turn
};

/// Sent to runners at intervals, to reach a thread that never calls out. It does nothing by default, so one that comes
/// late is harmless.
inline constexpr int tick_signal = SIGURG;

}  // namespace kiln
