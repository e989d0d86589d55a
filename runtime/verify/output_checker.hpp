#pragma once

#include "verify/guarded_program.hpp"
#include "verify/reference.hpp"
#include "verify/result.hpp"

namespace kiln {

/// Decides whether outputs are right for one set of inputs.
class OutputChecker {
 public:
  struct Programs {
    const Program* reference = nullptr;
    const Program* verify = nullptr;
  };

  OutputChecker(const Workload& workload, Programs programs, Builder& builder, Device& device, Arrays inputs)
      : reference(workload, programs.reference, builder, device, std::move(inputs)),
        workload_(workload),
        verify_(programs.verify),
        device_(device) {}

  /// Records each output's errors in the result, and throws `wrong_result` if one is out of tolerance.
  void check(const Arrays& outputs, const LaunchSetup& setup, VerifyResult& result);
  /// The outputs that were out of tolerance in the last verdict.
  [[nodiscard]] const std::vector<WrongOutput>& failures() const { return failures_; }

  /// After a failure, why a right kernel might have failed on these inputs too, if there is a reason. `raised_error`
  /// says that the plan raised one of its own errors.
  std::optional<std::string> why_unusable(bool raised_error, VerifyResult& result);

  Reference reference;

 private:
  [[nodiscard]] Tolerance plain_tolerance(const TensorSpec& spec, DType dtype, const Summary& expected) const;
  [[nodiscard]] bool has_default_bound(const TensorSpec& spec, DType dtype) const;
  /// Allows for the reference's own error, and gives whether that is more than can be allowed.
  bool widen(const std::string& name, const Array& got, Tolerance& tolerance, Comparison& comparison,
             VerifyResult& result);
  /// Gives what is wrong, or nothing.
  std::optional<std::string> check_output(const TensorSpec& spec, const Array& got, const LaunchSetup& setup,
                                          VerifyResult& result);

  std::optional<std::string> range_objection();
  bool is_as_good_as_reference(const WrongOutput& failure, VerifyResult& result);

  const Workload& workload_;
  const Program* verify_;
  Device& device_;
  std::vector<WrongOutput> failures_;
};

}  // namespace kiln
