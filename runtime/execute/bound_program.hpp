#pragma once

#include <set>

#include "execute/arguments.hpp"
#include "execute/program.hpp"

namespace kiln {

/// A kernel on a device. Any number of programs may share it.
struct LoadedKernel : KernelInterface {
  LoadedKernel(const BuiltKernel& built, Device& device);

  std::unique_ptr<Kernel> kernel;
};

using LoadedKernels = std::vector<std::shared_ptr<const LoadedKernel>>;

LoadedKernels load_kernels(std::span<const BuiltKernel> kernels, Device& device);

/// A program that is loaded on a device and tied to memory. The one executor: variants and references both run here.
class BoundProgram {
 public:
  /// `regions` has one entry for each of the plan's tensors. The plan must outlive this.
  BoundProgram(const Plan& plan, LoadedKernels kernels, Device& device, std::vector<Region> regions);
  BoundProgram(const BoundProgram&) = delete;
  BoundProgram& operator=(const BoundProgram&) = delete;
  ~BoundProgram() = default;

  /// Points a tensor at other memory. For copies, and kernels with no tables, that only patches their arguments.
  void rebind(size_t tensor, Address address);

  /// Enqueues every step. It never compiles, allocates or waits.
  void enqueue(const Stream& stream);

  void enqueue_step(size_t step, const Stream& stream);
  /// Runs one step and waits for it, so that a fault names that step.
  void run_step(size_t step, const Stream& stream);

  /// Zeroes the plan's error flags, as it expects before a launch.
  void clear_errors(const Stream& stream);

  /// Throws the first error that a finished launch has raised, with this status.
  void check_errors(Status status) const;

  [[nodiscard]] int64_t operation_count() const;
  /// Whether it is at most one kernel or copy. A library step may be any number.
  [[nodiscard]] bool is_single_launch() const;
  [[nodiscard]] int64_t workspace_bytes() const;

 private:
  using Operations = std::vector<std::unique_ptr<Operation>>;

  Operations prepare(const Step& step);
  Operations prepare_launch(const Launch& launch, size_t step);
  void fill_slot(std::span<std::byte> bytes, const AddressSlot& slot) const;
  void place_tables(PackedArguments& packed, size_t step);

  /// The device memory that a launch's arguments point to, and all that the launch may then reach.
  struct Tables {
    std::vector<Buffer> memory;
    std::vector<Region> regions;
  };

  struct BoundAddress {
    std::span<std::byte> arguments;
    AddressSlot slot;
  };

  const Plan& plan_;
  Device& device_;
  std::vector<Region> regions_;
  LoadedKernels kernels_;
  std::vector<Tables> tables_;  ///< for each step
  std::vector<Operations> steps_;
  // For each tensor.
  std::vector<std::vector<BoundAddress>> addresses_;
  std::vector<std::set<size_t>> fixed_steps_;  ///< that must be prepared again if it moves
};

}  // namespace kiln
