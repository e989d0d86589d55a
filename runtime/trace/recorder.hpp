// A plan that grows as a launcher works. Its tensors have shapes and made-up addresses, and no memory.
#pragma once

#include <map>

#include "plan/plan.hpp"
#include "trace/operations/loop.hpp"

namespace kiln {

/// Fails as PyTorch would throw.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> pattern, const Args&... args) {
  if (!condition) fail(Status::runtime_error, {}, pattern, args...);
}

class Recorder {
 public:
  /// Allocations are numbered in order. `outputs` gives those that are to be one of the plan's own tensors.
  Recorder(Plan plan, const Limits& limits, std::map<size_t, size_t> outputs = {});

  Location where;                    ///< of the call that is being recorded
  std::string purpose;               ///< its name, for the labels of what it makes
  bool makes_on_cpu = false;         ///< whether the launcher takes the tensors that it makes to be in main memory
  std::optional<DType> least_float;  ///< in a reference, what any narrower float becomes

  /// The dtype, or `least_float` if it is a narrower float.
  [[nodiscard]] DType widened(DType dtype) const;
  View allocate(DType dtype, const Shape& shape);
  /// The number of the allocation that a tensor came from, if it came from one.
  [[nodiscard]] std::optional<size_t> allocation_of(size_t tensor) const { return storages_.at(tensor).allocation; }
  [[nodiscard]] bool is_on_cpu(const View& view) const { return storages_.at(view.tensor).on_cpu; }
  [[nodiscard]] int64_t bytes_in(size_t tensor) const { return plan_.tensors.at(tensor).bytes(); }
  /// Fails unless the view has a valid shape and lies inside its tensor.
  void require_inside(const View& view) const;

  uint64_t address_of(size_t tensor);
  /// The tensor that an address lies in or near, and the offset in bytes.
  [[nodiscard]] std::optional<AddressSlot> locate(uint64_t address) const;
  /// What a pointer points to. Fails unless all of that is in one tensor.
  [[nodiscard]] View view_at(uint64_t address, DType dtype, Shape shape, Shape strides) const;
  /// Finds the addresses, and the tensor maps, in some bytes.
  [[nodiscard]] ArgumentBytes argument_of(std::string_view bytes) const;
  int64_t add_tensor_map(const AddressSlot& map);

  void emit(decltype(Step::action) action);
  /// The same for a step that does what this loop does.
  void emit(decltype(Step::action) action, Loop loop);
  /// The index of a kernel in the plan.
  size_t intern(KernelSource source);
  View add_error_flags(const Shape& shape, std::string message);
  /// One flag, shared by all that raise this message at this line.
  View error_flag(const std::string& message);

  void note(std::string text) { plan_.notes.push_back(std::move(text)); }
  void note_device_read() { plan_.reads_values = true; }

  /// Must be called for what a step writes.
  void will_write(const View& view);
  /// A tensor's bytes, if they are known with no step run.
  [[nodiscard]] const std::optional<std::string>& contents_of(size_t tensor) const {
    return storages_.at(tensor).contents;
  }
  void set_contents(size_t tensor, std::string bytes) { storages_.at(tensor).contents = std::move(bytes); }

  /// These two are by step.
  [[nodiscard]] const std::map<size_t, Loop>& loops() const { return loops_; }
  [[nodiscard]] const std::multimap<size_t, View>& writes() const { return writes_; }

  [[nodiscard]] const Plan& plan() const { return plan_; }
  Plan take_plan() && { return std::move(plan_); }

  /// Of a tensor that a launcher reads or writes from the host.
  static constexpr int64_t most_host_bytes = 4 << 20;

 private:
  struct Storage {
    std::optional<size_t> allocation;
    bool on_cpu = false;
    uint64_t address = 0;  ///< 0 until the launcher is told of it
    std::optional<std::string> contents;
  };

  Plan plan_;
  const Limits& limits_;
  std::map<size_t, size_t> outputs_;
  std::vector<Storage> storages_;  ///< for each of the plan's tensors
  size_t allocations_ = 0;
  std::map<size_t, Loop> loops_;
  std::multimap<size_t, View> writes_;
  std::map<uint64_t, size_t> tensor_ending_at_;
  std::vector<AddressSlot> tensor_maps_;
  std::map<std::string, size_t> kernel_indices_;
};

}  // namespace kiln
