#pragma once

#include "verify/output_checker.hpp"

namespace kiln {

/// The plans that prepare and judge a task's inputs, and the position of each that it has.
struct VerificationPlans {
  explicit VerificationPlans(const Workload& workload);

  std::vector<Plan> all;
  std::optional<size_t> prepare;
  std::optional<size_t> reference;
  std::optional<size_t> verify;
};

/// What every variant of a specialised task is held to: the inputs, and the plans that prepare and judge them.
class Verifier {
 public:
  /// One set of inputs, and the judge of what is made from them.
  struct InputSet {
    Arrays inputs;
    OutputChecker judge;
    bool is_later = false;  ///< its inputs took the place of the first round's
  };

  /// Fills in the seed, the outputs, the work, and what results are checked against.
  Verifier(const Workload& workload, Builder& builder, Device& device, Result& result);

  /// The caller builds these, so that it can do so alongside a variant, and hands them back before any round.
  [[nodiscard]] const std::vector<Plan>& plans() const { return plans_.all; }
  void adopt(std::vector<Program> programs) { programs_ = std::move(programs); }

  /// Why there is no room for `staying` bytes of tensors while the exam's plans, and `passing` bytes, take turns.
  [[nodiscard]] std::optional<std::string> shortage(int64_t staying, int64_t passing = 0) const;

  [[nodiscard]] InputSet first_round() const { return make_round(seed_); }
  /// Timed launches get new values in the same memory, so that a kernel cannot coast on an old answer.
  [[nodiscard]] InputSet timed_round() const;
  /// False if those would be the values of the first round.
  [[nodiscard]] bool has_new_values() const;

  /// Throws unless the stage's last launch was right and left its inputs alone. A wrong result gets a diagnosis.
  void give_verdict(GuardedProgram& guarded, InputSet& round, const LaunchSetup& pass, Result& result) const;

 private:
  void describe_work(Result& result) const;
  [[nodiscard]] InputSet make_round(uint64_t seed) const;
  /// The inputs, and the initial values of the outputs that have them.
  [[nodiscard]] Arrays make_inputs(uint64_t seed) const;
  [[nodiscard]] const Program* program(std::optional<size_t> index) const {
    return index ? &programs_[*index] : nullptr;
  }

  const Workload& workload_;
  const Problem& problem_;
  Builder& builder_;
  Device& device_;
  uint64_t seed_;
  VerificationPlans plans_;
  std::vector<Program> programs_;
};

}  // namespace kiln
