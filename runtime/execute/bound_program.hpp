#pragma once

#include "device/device.hpp"
#include "execute/program.hpp"

namespace kiln {

/// A program that is loaded on a device and tied to memory. The one executor: variants and references both run here.
class BoundProgram {
 public:
  /// `regions` has one entry for each of the plan's tensors. The program must outlive this.
  BoundProgram(const Program& program, Device& device, std::vector<Region> regions);
  BoundProgram(const BoundProgram&) = delete;
  BoundProgram& operator=(const BoundProgram&) = delete;
  ~BoundProgram() = default;

  /// Enqueues every step. It never compiles, allocates or waits.
  void enqueue(const Queue& queue);

  /// Runs one step and waits for it, so that a fault is laid at that step's door.
  void run_step(size_t step, const Queue& queue);

  /// Zeroes the plan's error flags, as it expects before a launch.
  void clear_errors(const Queue& queue);

  /// Throws the first error that a finished launch has raised, with this status.
  void check_errors(Status status) const;

  [[nodiscard]] int64_t operation_count() const;
  /// Whether it is at most one kernel or copy. A library step may be any number.
  [[nodiscard]] bool is_single_launch() const;
  [[nodiscard]] int64_t workspace_bytes() const;

 private:
  using Operations = std::vector<std::unique_ptr<Operation>>;

  Operations prepare(const Step& step);
  Operations prepare_launch(const Launch& launch);
  std::unique_ptr<Operation> prepare_copy(Address to, const View& from);

  const Program& program_;
  Device& device_;
  std::vector<Region> regions_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::vector<Operations> steps_;
};

}  // namespace kiln
