#pragma once

#include "verify/input_source.hpp"
#include "verify/output_checker.hpp"

namespace kiln {

/// What ends the message of a failure that only the second set of inputs showed.
inline constexpr std::string_view on_new_inputs = "; this was on new inputs, after the first had passed";

/// The plans that prepare and check a workload's inputs, and the position of each that it has.
struct VerificationPlans {
  /// Without `checks`, it has only the plan that prepares.
  VerificationPlans(const Workload& workload, bool checks);

  std::vector<Plan> all;
  std::optional<size_t> prepare;
  std::optional<size_t> reference;
  std::optional<size_t> verify;
};

/// What every variant of a specialised workload is held to: the inputs, and the plans that prepare and check them.
class Verifier {
 public:
  /// One set of inputs, and the checker of what is made from them.
  struct InputSet {
    Arrays inputs;
    OutputChecker checker;
    bool is_later = false;         ///< its inputs took the place of the first set's
    bool stays_on_device = false;  ///< only the checker's sample of the tensors is ever in main memory
  };

  /// Fills in the seed, the outputs, the work, and what results are checked against.
  Verifier(const Workload& workload, const VerifyRequest& request, Builder& builder, Device& device,
           VerifyResult& result);

  /// The caller builds these, so that it can do so alongside a variant, and hands them back before any inputs are made.
  [[nodiscard]] const std::vector<Plan>& plans() const { return plans_.all; }
  void adopt(std::vector<Program> programs);

  /// For a search, in which a wrong result only rules a candidate out.
  void skip_diagnosis() { diagnoses_ = false; }

  /// Why there is no room for `resident_bytes` of tensors while the verification's plans, and `transient_bytes`, take
  /// turns. If only the reference lacks room, it is from then on run on a sample, where the problem allows that.
  [[nodiscard]] std::optional<std::string> why_no_room(int64_t resident_bytes, int64_t transient_bytes = 0);

  [[nodiscard]] InputSource& source() { return *source_; }
  [[nodiscard]] InputSet first_inputs() { return input_set(source_->make(seed_), false); }
  /// New values for the same memory, on which a kernel that reuses an old answer fails.
  [[nodiscard]] InputSet second_inputs() { return input_set(source_->make(~seed_), true); }
  /// False if there is nothing to learn from those.
  [[nodiscard]] bool has_new_values() const { return request_.check && source_->can_vary(); }

  /// Draws the first inputs straight into a program, for a check of a few entries that is quick at any size. Nothing if
  /// the device cannot draw them, or if the problem has no independent entries.
  [[nodiscard]] std::optional<InputSet> inputs_on_device(GuardedProgram& guarded);

  /// Those of the timed launch that a program was left with.
  [[nodiscard]] InputSet timed_inputs(const GuardedProgram& guarded) {
    return input_set(guarded.loaded(), source_->can_vary());
  }

  /// Throws unless the program's last launch was right and left its inputs alone. A wrong result gets a diagnosis.
  void verify(GuardedProgram& guarded, InputSet& input_set, const LaunchSetup& setup, VerifyResult& result);

  /// What the checker's inputs would be with no scale and no pattern.
  [[nodiscard]] Arrays ordinary_inputs(const InputSet& input_set) const;

  /// Called for outputs that are out of tolerance. It may throw another error, and so spare their diagnosis.
  std::function<void(GuardedProgram&, InputSet&)> before_diagnosis;

 private:
  void describe_work(VerifyResult& result) const;
  [[nodiscard]] InputSet input_set(const Arrays& inputs, bool is_later);
  [[nodiscard]] Arrays outputs_to_check(GuardedProgram& guarded, const InputSet& input_set) const;
  [[nodiscard]] OutputChecker checker_for(const Arrays& inputs);
  [[nodiscard]] std::optional<std::string> lack_of_room(int64_t resident_bytes, int64_t transient_bytes,
                                                        bool with_reference) const;
  [[nodiscard]] const Program* program(std::optional<size_t> index) const {
    return index ? &programs_[*index] : nullptr;
  }

  const Workload& workload_;
  const VerifyRequest& request_;
  bool diagnoses_ = true;
  const Problem& problem_;
  Builder& builder_;
  Device& device_;
  uint64_t seed_;
  VerificationPlans plans_;
  std::vector<Program> programs_;
  std::optional<InputSource> source_;

  bool may_be_slow_ = false;
  std::optional<std::string> reference_lacks_room_;
  std::optional<std::vector<std::string>> sampled_dims_;  ///< none if the whole is checked; unset until that is known
  uint64_t samples_drawn_ = 0;
};

}  // namespace kiln
