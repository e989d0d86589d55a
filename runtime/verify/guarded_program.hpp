#pragma once

#include "execute/bound_program.hpp"
#include "tensor/array.hpp"
#include "verify/snapshot.hpp"

namespace kiln {

/// How one launch differs from another of the same program.
struct LaunchSetup {
  ThreadOrder order = ThreadOrder::ascending;
  /// Floats are poisoned with NaN. Any integer may be a right answer, so passes differ in what they poison those with.
  uint8_t integer_poison = 0xa5;
  uint8_t float_poison = 0xff;
  RaceCheck* races = nullptr;
  UnsetReadCheck* unset_reads = nullptr;
};

/// For the launches that follow a first one, such as those that are timed.
inline constexpr LaunchSetup later_launch{.integer_poison = 0x5a};

/// The side of each tensor on which unmapped pages take the place of the guard zone, where the device has them.
enum class GuardPage { none, after, before };

/// A program on memory that Kiln owns, arranged so that a wrong kernel cannot look right: guard zones around every
/// tensor, and poison wherever the program is meant to write.
class GuardedProgram {
 public:
  GuardedProgram(const Program& program, Device& device, LaunchRules rules, GuardPage guard_page = GuardPage::none);

  /// The device memory that this plan takes with its guard zones.
  static int64_t footprint(const Plan& plan);

  /// Writes the inputs, and the outputs that have initial values, in place, converting them to the plan's dtypes.
  void load(const Arrays& values);

  /// A tensor's memory, and that which `load` writes for it. They differ for an output.
  [[nodiscard]] Region region(std::string_view tensor) const;
  Region destination(std::string_view tensor);
  /// Takes what these tensors' destinations hold now as their loaded values.
  void read_back(const std::vector<std::string>& tensors);
  [[nodiscard]] const Arrays& loaded() const { return loaded_; }

  /// The kernels' own variables, saved as they were before any launch.
  [[nodiscard]] const Snapshot& variables() const { return *variables_; }

  /// Enqueues what comes before each launch: poison, initial values, and cleared error flags.
  void reset(const LaunchSetup& setup);

  /// Resets, runs step by step, and checks the guard zones and then the plan's errors, which get status `raised`.
  void run(const LaunchSetup& setup, Status raised = Status::runtime_error,
           const std::function<void()>& after_each_step = {});

  /// The checks that follow a launch, for one that `run` did not make.
  void check_guards_and_errors(Status raised) const;
  void check_inputs_unchanged() const;

  [[nodiscard]] Arrays read(Role role) const;

  /// Runs `work` with a stream that has this program's time limit.
  void within_limit(const LaunchSetup& setup, const std::function<void(const Stream&)>& work) const;

  [[nodiscard]] BoundProgram& bound() { return *bound_; }
  [[nodiscard]] const Plan& plan() const { return program_.plan; }
  [[nodiscard]] Device& device() const { return device_; }
  /// The tensors and the libraries' workspaces, without Kiln's own additions.
  [[nodiscard]] int64_t peak_bytes() const;

 private:
  struct Slot {
    const Tensor* tensor;
    Buffer memory;
    Buffer initial;  ///< for an output that is read as well as written
    Address address;
    int64_t guard_before;
    int64_t guard_after;
    std::optional<uint8_t> poison;  ///< that it was last filled with
  };

  [[nodiscard]] Slot place(const Tensor& tensor, GuardPage guard_page) const;
  [[nodiscard]] size_t index_of(std::string_view tensor) const;
  [[nodiscard]] Array read(const Slot& slot) const;
  void check_guards(const Slot& slot) const;

  const Program& program_;
  Device& device_;
  LaunchRules rules_;
  std::vector<Slot> slots_;
  std::unique_ptr<BoundProgram> bound_;
  std::optional<Snapshot> variables_;
  Arrays loaded_;
};

}  // namespace kiln
