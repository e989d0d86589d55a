#pragma once

#include "evaluate/stage.hpp"
#include "evaluate/task.hpp"

namespace kiln {

/// The reference as it is run to widen a default bound. The 16-bit types are computed in float.
Plan plan_at_working_precision(const Task& task);

/// Decides whether outputs are right for one set of inputs. The reference runs only when the first verdict is asked
/// for, and its values stay in main memory, so no kernel under test can have come across them.
class Judge {
 public:
  struct Programs {
    const Program* reference = nullptr;
    const Program* verify = nullptr;
  };

  Judge(const Task& task, Programs programs, Builder& builder, Device& device, Arrays inputs)
      : task_(task), programs_(programs), builder_(builder), device_(device), inputs_(std::move(inputs)) {}

  /// Records each output's errors in the result, and throws `wrong_result` if one is out of tolerance.
  void judge(const Arrays& outputs, const Pass& pass, Result& result);

 private:
  [[nodiscard]] Stage stage_for(const Program& program) const;
  const Arrays& expected();
  [[nodiscard]] Arrays run_reference(const Program& program) const;
  /// How far the reference itself strays at the working precision; nothing if it fails there.
  std::optional<double> working_error(const std::string& output, Result& result);
  /// Gives what is wrong, or nothing.
  std::optional<std::string> judge_output(const TensorSpec& spec, const Array& got, const Pass& pass, Result& result);

  const Task& task_;
  Programs programs_;
  Builder& builder_;
  Device& device_;
  Arrays inputs_;
  std::optional<Arrays> expected_;
  std::optional<Arrays> at_working_precision_;
};

}  // namespace kiln
