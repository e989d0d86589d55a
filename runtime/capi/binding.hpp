#pragma once

#include "capi/compiled_spec.hpp"

namespace kiln {

/// Some of the caller's device memory.
struct Memory {
  Address address = 0;
  int64_t bytes = 0;
};

/// A compiled spec on one shape and on the caller's memory. One thread uses it at a time.
class PlanBinding {
 public:
  explicit PlanBinding(std::shared_ptr<CompiledSpec> compiled);

  void set(const std::vector<Named<Value>>& settings);
  void bind(std::string_view name, Memory memory, std::optional<DType> dtype);
  void bind_workspace(Memory memory);
  void refresh(bool wait);

  void launch(const Stream& stream);
  void check(const Stream& stream);

  [[nodiscard]] const ReadyPlan& ready() const { return *ready_; }
  /// An input or an output.
  [[nodiscard]] const Tensor& tensor(std::string_view name) const;
  [[nodiscard]] const DeviceInfo& device_info() const { return device_->info(); }

 private:
  void adopt(std::shared_ptr<const ReadyPlan> ready);
  /// Prepares the plan's steps, if all the memory that they need is there.
  void prepare_steps();
  /// What is missing, if anything.
  [[nodiscard]] std::optional<std::string> missing_memory() const;
  /// Makes one of its own buffers at least this large, and gives whether that took a new one.
  bool reserve(Buffer& buffer, int64_t& capacity, int64_t bytes);
  void zero_flags();

  std::shared_ptr<CompiledSpec> compiled_;
  std::unique_ptr<Device> device_;
  InstanceOptions choices_;
  std::shared_ptr<const ReadyPlan> ready_;
  std::vector<Memory> tensors_;  ///< the inputs, then the outputs
  std::optional<Memory> workspace_;
  Buffer own_workspace_;
  int64_t own_workspace_bytes_ = 0;
  Buffer flags_;
  int64_t flag_bytes_ = 0;
  std::optional<BoundProgram> bound_;
};

}  // namespace kiln
