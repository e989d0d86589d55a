#pragma once

#include "select/workload.hpp"
#include "verify/guarded_program.hpp"
#include "verify/result.hpp"

namespace kiln {

/// The reference as it is run to widen a default bound. The 16-bit types are computed in float.
Plan plan_at_working_precision(const Workload& workload);

/// The right outputs for one set of inputs. It runs only when they are first asked for, and they stay in main memory,
/// so no kernel under test can have come across them.
class Reference {
 public:
  /// `program` is null if there are only expected files, or only `verify`.
  Reference(const Workload& workload, const Program* program, Builder& builder, Device& device, Arrays inputs)
      : workload_(workload), program_(program), builder_(builder), device_(device), inputs_(std::move(inputs)) {}

  [[nodiscard]] const Arrays& inputs() const { return inputs_; }
  [[nodiscard]] bool computes(const std::string& output) const {
    return program_ != nullptr && !workload_.expected.contains(output);
  }
  const Arrays& expected();
  [[nodiscard]] bool has_failed() const { return was_run_ && !expected_; }

  /// How far the reference itself strays in float, once rounded to the output's dtype; infinite if its arithmetic
  /// breaks down there, and nothing if it cannot be run so.
  std::optional<Comparison> working_error(const std::string& output, Tolerance tolerance, VerifyResult& result);
  /// Its largest such error on inputs that are a few roundings away. A handful of elements is a poor sample without it.
  double working_error_nearby(const std::string& output);

  /// What it makes of other inputs, and perhaps another value of one scalar.
  [[nodiscard]] Arrays outputs_for(const Arrays& inputs, const std::optional<Named<double>>& scalar) const;

 private:
  [[nodiscard]] Arrays run(const Program& program, const Arrays& inputs) const;
  [[nodiscard]] Comparison error_of(const std::string& output, const Arrays& got, const Arrays& exact,
                                    Tolerance tolerance) const;

  const Workload& workload_;
  const Program* program_;
  Builder& builder_;
  Device& device_;
  Arrays inputs_;
  std::optional<Arrays> expected_;
  std::optional<Program> working_program_;
  std::optional<Arrays> working_outputs_;
  bool was_run_ = false;
  bool breaks_down_ = false;
};

}  // namespace kiln
