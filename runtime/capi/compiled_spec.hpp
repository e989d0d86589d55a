#pragma once

#include <future>
#include <set>

#include "capi/layout.hpp"
#include "capi/loaded_spec.hpp"
#include "plan/ranges.hpp"
#include "select/selection.hpp"

namespace kiln {

/// A plan for one shape, with its kernels loaded. It has no memory yet.
struct ReadyPlan {
  std::string variant;
  Plan plan;
  LoadedKernels kernels;
  Layout layout{plan};
  /// Set for a stand-in: whether the build of what it stands in for has succeeded.
  std::shared_future<bool> awaited;
};

struct Specialisation {
  InstanceOptions choices;
  std::vector<DimRange> bounds;
  std::string variant;
  bool background = false;
};

/// A spec for one dtype and for the shapes within some bounds. It keeps every kernel that it has handed out, since a
/// caller's graph may refer to any of them. Thread-safe.
class CompiledSpec {
 public:
  CompiledSpec(std::shared_ptr<LoadedSpec> loaded, Specialisation wanted);

  /// `choices` are the initial ones, with other values for some dims and scalars.
  std::shared_ptr<const ReadyPlan> plan_for(const InstanceOptions& choices, bool may_stand_in);

  /// The largest shape, and a setting for each of its bounded dims and its scalars.
  [[nodiscard]] const InstanceOptions& initial_choices() const { return wanted_.choices; }
  [[nodiscard]] const std::shared_ptr<const ReadyPlan>& initial_plan() const { return initial_; }
  /// Fails unless a binding may give the name this value.
  void check_setting(const Named<Value>& setting) const;

  [[nodiscard]] int64_t workspace_bytes() const { return workspace_bytes_; }
  [[nodiscard]] int64_t flag_bytes() const { return flag_bytes_; }
  [[nodiscard]] Session& session() const { return loaded_->session(); }

 private:
  void start_from(const Instance& largest);
  void compile_ahead(const std::vector<Instance>& shapes);
  void make_room(const Layout& layout);
  void choose_for(const Instance& instance, const std::function<void(const Configuration&)>& build) const;
  [[nodiscard]] Plan plan_of(const Configuration& configuration, const Instance& instance) const;
  /// The variants that could stand in, each with its own params.
  [[nodiscard]] std::vector<Configuration> stand_ins_for(const Instance& instance) const;
  std::shared_ptr<ReadyPlan> make_ready(const Configuration& configuration, const Instance& instance, bool may_compile);
  std::shared_ptr<ReadyPlan> without_compiling(const Configuration& configuration, const Instance& instance);
  std::shared_future<bool> build_later(std::vector<KernelSource> sources);
  LoadedKernels keep(std::span<const KernelSource> sources, bool may_compile);

  std::shared_ptr<LoadedSpec> loaded_;
  Specialisation wanted_;
  Variants variants_;
  std::vector<Named<TuningRecord>> records_;
  int64_t workspace_bytes_ = 0;
  int64_t flag_bytes_ = 0;

  std::mutex mutex_;
  std::set<std::shared_ptr<const LoadedKernel>> kept_;
  // Last, so that the builds have ended before anything that they use goes.
  std::map<std::string, std::shared_future<bool>> builds_;
  std::shared_ptr<const ReadyPlan> initial_;
};

}  // namespace kiln
