#pragma once

#include "verify/output_checker.hpp"
#include "verify/request.hpp"

namespace kiln {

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
    bool is_later = false;  ///< its inputs took the place of the first set's
  };

  /// Fills in the seed, the outputs, the work, and what results are checked against.
  Verifier(const Workload& workload, const VerifyRequest& request, Builder& builder, Device& device,
           VerifyResult& result);

  /// The caller builds these, so that it can do so alongside a variant, and hands them back before any inputs are made.
  [[nodiscard]] const std::vector<Plan>& plans() const { return plans_.all; }
  void adopt(std::vector<Program> programs) { programs_ = std::move(programs); }

  /// For a search, in which a wrong result only rules a candidate out.
  void skip_diagnosis() { diagnoses_ = false; }

  /// Why there is no room for `resident_bytes` of tensors while the verification's plans, and `transient_bytes`, take
  /// turns.
  [[nodiscard]] std::optional<std::string> why_no_room(int64_t resident_bytes, int64_t transient_bytes = 0) const;

  [[nodiscard]] InputSet first_inputs() const { return make_input_set(seed_); }
  /// Timed launches get new values in the same memory, so that a kernel cannot reuse an old answer.
  [[nodiscard]] InputSet second_inputs() const;
  /// False if those would be the values of the first set.
  [[nodiscard]] bool has_new_values() const;

  /// Throws unless the program's last launch was right and left its inputs alone. A wrong result gets a diagnosis.
  void verify(GuardedProgram& guarded, InputSet& input_set, const LaunchSetup& setup, VerifyResult& result) const;

 private:
  void describe_work(VerifyResult& result) const;
  [[nodiscard]] InputSet make_input_set(uint64_t seed) const;
  /// The inputs, and the initial values of the outputs that have them.
  [[nodiscard]] Arrays make_inputs(uint64_t seed) const;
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
};

}  // namespace kiln
