#pragma once

#include "verify/bounds.hpp"
#include "verify/subset.hpp"

namespace kiln {

/// Part of a problem that is too large to check whole, and the reference for that part.
struct Sample {
  Subset subset;
  Program reference;
};

/// Decides whether outputs are right for one set of inputs.
class OutputChecker {
 public:
  struct Programs {
    const Program* reference = nullptr;
    const Program* verify = nullptr;
  };

  OutputChecker(const Workload& workload, Programs programs, Builder& builder, Device& device, Arrays inputs)
      : reference(workload, programs.reference, builder, device, std::move(inputs)), verify_(programs.verify) {}
  /// `inputs`, and the outputs that it is given, are the sample's.
  OutputChecker(std::shared_ptr<const Sample> part, Builder& builder, Device& device, Arrays inputs)
      : sample(std::move(part)),
        reference(sample->subset.workload(), &sample->reference, builder, device, std::move(inputs)) {}

  /// Records each output's errors in the result, and throws `wrong_result` if one is out of tolerance.
  void check(const Arrays& outputs, const LaunchSetup& setup, VerifyResult& result);
  /// The outputs that were out of tolerance in the last verdict.
  [[nodiscard]] const std::vector<WrongOutput>& failures() const { return failures_; }

  /// The spec's bound for an output, or the default one as it is before any widening.
  [[nodiscard]] const OutputBound& plain_bound(const std::string& output) const { return bounds_.at(output); }
  /// Whether a kernel has far more elements beyond `bound` than the reference has errors that would widen it. A few of
  /// those, as at a rounding edge, do not excuse many.
  bool is_off_far_more_often(const std::string& name, int64_t wrong, DType stored_as, const Bound& bound,
                             VerifyResult& result);

  std::shared_ptr<const Sample> sample;  ///< null if the whole problem is checked
  Reference reference;
  /// Inputs that are drawn as the reference's were, from other seeds. Unset if there are none.
  std::function<Arrays(int64_t draw)> other_inputs;

 private:
  const OutputBound& bound_of(const TensorSpec& spec, VerifyResult& result);
  /// A few values may all be near zero by chance, which makes their errors no smaller. This gives the default atol for
  /// the values that other seeds give.
  double atol_of_other_draws(const TensorSpec& spec, DType dtype);
  /// Allows for the reference's own error. Gives true if that is over the cap, and is enough to explain `got`.
  bool widen(const std::string& name, const Array& got, OutputBound& bound, Comparison& comparison,
             VerifyResult& result);
  void check_output(const TensorSpec& spec, const Array& got, const LaunchSetup& setup, VerifyResult& result);

  const Program* verify_ = nullptr;
  std::map<std::string, OutputBound> bounds_;
  std::map<std::string, double> other_atols_;
  Arrays right_outputs_;  ///< since the next launch will mostly give the same bytes
  std::vector<WrongOutput> failures_;
};

/// A right kernel may have this many times the error that the reference has at the working precision.
inline constexpr double working_error_factor = 8;

/// Fails if an output that nothing is compared with has NaN in it, and is not allowed to.
void check_written(const TensorSpec& spec, const Array& got);

}  // namespace kiln
