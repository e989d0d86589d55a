#pragma once

#include <cmath>

#include "select/workload.hpp"
#include "verify/guarded_program.hpp"
#include "verify/result.hpp"

namespace kiln {

/// The reference as it is run to widen a default bound. The 16-bit types are computed in float.
Plan plan_at_working_precision(const Workload& workload);

/// Each floating-point tensor with `change(value, position)` for its elements, in float64.
Arrays change_floats(Arrays inputs, const std::function<double(double, int64_t)>& change);

/// The right outputs for one set of inputs. It runs only when they are first asked for, and they stay in main memory,
/// so no kernel under test can have come across them.
class Reference {
 public:
  /// `program` is null if there are only expected files, or only `verify`.
  Reference(const Workload& workload, const Program* program, Builder& builder, Device& device, Arrays inputs)
      : workload_(workload), program_(program), builder_(builder), device_(device), inputs_(std::move(inputs)) {}

  [[nodiscard]] const Workload& workload() const { return workload_; }
  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] const Plan& plan() const { return program_->plan; }
  [[nodiscard]] const Arrays& inputs() const { return inputs_; }
  [[nodiscard]] bool computes(const std::string& output) const {
    return program_ != nullptr && !workload_.expected.contains(output);
  }
  const Arrays& expected();
  [[nodiscard]] bool has_failed() const { return was_run_ && !expected_; }

  /// Which of the reference's own errors count.
  struct Counted {
    DType stored_as;            ///< its results are rounded to this
    double largest = HUGE_VAL;  ///< expected value
    int64_t left_out = 0;       ///< how many of the largest errors are ignored
  };
  /// How far the reference itself strays at the working precision: infinite if its arithmetic breaks down there, and
  /// nothing if it cannot be run so. For f64 it is how far a rounding of the inputs moves it.
  std::optional<double> working_error(const std::string& output, const Counted& counted, VerifyResult& result);
  /// The same on inputs that are a few roundings away. A handful of elements is a poor sample without it.
  double working_error_nearby(const std::string& output, const Counted& counted);

  /// How far each element moves when the inputs move by this share. Equal inputs stay equal unless `parts_equals` is
  /// set, and zeros stay zeros unless `moves_zeros` is set.
  [[nodiscard]] Array sensitivity(const std::string& output, double share, bool moves_zeros, bool parts_equals);

  /// What it makes of other inputs.
  [[nodiscard]] Arrays outputs_for(const Arrays& inputs) const { return run(*program_, inputs); }
  /// The same with other dims or scalars.
  [[nodiscard]] Arrays outputs_for(const Arrays& inputs, const Instance& instance) const;
  /// A plan in float64, as the reference is.
  [[nodiscard]] Program build(const PlanSpec& plan, const Instance& instance) const;

 private:
  [[nodiscard]] Arrays run(const Program& program, const Arrays& inputs) const;
  [[nodiscard]] bool works_in_double(const std::string& output) const;
  [[nodiscard]] Arrays run_at_working_precision(const Arrays& inputs) const;

  const Workload& workload_;
  const Program* program_;
  Builder& builder_;
  Device& device_;
  Arrays inputs_;
  std::optional<Arrays> expected_;
  std::optional<Program> working_program_;
  std::optional<Arrays> working_outputs_;
  std::optional<Arrays> nudged_outputs_;
  bool was_run_ = false;
  bool breaks_down_ = false;
};

}  // namespace kiln
