// The state of a plan under construction, shared by the files that lower each kind of step.
#pragma once

#include "plan/plan.hpp"

namespace kiln {

class Planner {
 public:
  Planner(const PlanSpec& spec, const Instance& instance, const PlanOptions& options, const Limits& limits);

  Plan finish() &&;

 private:
  class LibraryStep;

  void add_steps(const std::vector<StepSpec>& steps);
  void add(const KernelSpec& kernel);
  void add(const LauncherSpec& launcher);
  void add(const MapSpec& map);
  void add(const CallSpec& call);
  void add(const CopySpec& copy);
  void add(const FillSpec& fill);
  void add(const LoopSpec& loop);

  /// A generated kernel that sets each element of `to` from `from`: a view of the same shape, or a number.
  void add_assignment(const View& to, const Argument& from);
  void add_generated(KernelSource source, int64_t elements, std::vector<Argument> arguments);

  /// The index of this kernel in the plan. Each iteration of a loop that specialises it alike shares one.
  size_t intern(KernelSource source);
  void count_step();
  template <class Action>
  void emit(Action action) {
    plan_.steps.push_back({step_->where, std::move(action)});
  }

  [[nodiscard]] View view_of(const Expression& expression) const;
  [[nodiscard]] bool is_writable(size_t tensor) const;
  void require_writable(size_t tensor) const;

  const PlanSpec& spec_;
  const Instance& instance_;
  const PlanOptions& options_;
  const Limits& limits_;
  Scope scope_;
  Plan plan_;
  const StepSpec* step_ = nullptr;
  int64_t steps_seen_ = 0;
  std::optional<size_t> status_tensor_;
  std::map<std::pair<const StepSpec*, std::string>, size_t> kernel_indices_;
};

std::vector<Argument> evaluate_arguments(const std::vector<ArgumentSpec>& specs, const Scope& scope);

/// C++ text with the spec's names replaced by their values. Text that is a whole expression is evaluated.
std::string specialise(const std::string& text, const Location& where, const Scope& scope, const Limits& limits);

}  // namespace kiln
