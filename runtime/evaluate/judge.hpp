#pragma once

#include "evaluate/reference.hpp"

namespace kiln {

/// Decides whether outputs are right for one set of inputs.
class Judge {
 public:
  struct Programs {
    const Program* reference = nullptr;
    const Program* verify = nullptr;
  };

  Judge(const Task& task, Programs programs, Builder& builder, Device& device, Arrays inputs)
      : reference(task, programs.reference, builder, device, std::move(inputs)),
        task_(task),
        verify_(programs.verify),
        device_(device) {}

  /// Records each output's errors in the result, and throws `wrong_result` if one is out of tolerance.
  void judge(const Arrays& outputs, const Pass& pass, Result& result);
  /// The outputs that were out of tolerance in the last verdict.
  [[nodiscard]] const std::vector<Evidence>& failures() const { return failures_; }

  /// After a failure, why a right kernel might have failed on these inputs too, if there is a reason. `raised_error`
  /// says that the plan raised one of its own errors.
  std::optional<std::string> objection(bool raised_error, Result& result);

  Reference reference;

 private:
  [[nodiscard]] Tolerance plain_tolerance(const TensorSpec& spec, DType dtype, const Summary& expected) const;
  [[nodiscard]] bool has_default_bound(const TensorSpec& spec, DType dtype) const;
  /// Allows for the reference's own error, and gives whether that is more than can be allowed.
  bool widen(const std::string& name, const Array& got, Tolerance& tolerance, Comparison& comparison, Result& result);
  /// Gives what is wrong, or nothing.
  std::optional<std::string> judge_output(const TensorSpec& spec, const Array& got, const Pass& pass, Result& result);

  std::optional<std::string> range_objection();
  bool is_as_good_as_reference(const Evidence& failure, Result& result);

  const Task& task_;
  const Program* verify_;
  Device& device_;
  std::vector<Evidence> failures_;
};

}  // namespace kiln
