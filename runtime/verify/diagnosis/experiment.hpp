// Further launches of a variant that was found wrong, on inputs that are chosen to tell one cause from another.
#pragma once

#include <functional>

#include "base/clock.hpp"
#include "verify/input_source.hpp"
#include "verify/output_checker.hpp"

namespace kiln {

/// What the variant and the reference made of one set of inputs.
struct Observation {
  struct Output {
    std::string name;
    Array got;
    Array expected;
    OutputBound bound;

    [[nodiscard]] double allowed(int64_t at) const { return bound.at(at, expected.at(at)); }
    [[nodiscard]] bool is_wrong(int64_t at) const { return error_at(got, expected, at, bound) > allowed(at); }
  };

  Arrays inputs;
  std::vector<Output> outputs;

  [[nodiscard]] bool passes() const;
};

/// A launch that the checker has just found wrong, and the means to make more.
struct Experiment {
  GuardedProgram& guarded;
  LaunchSetup setup;
  OutputChecker& checker;
  const Arrays& outputs;  ///< that the checker was given
  const InputSource& source;
  VerifyResult& result;

  [[nodiscard]] const Workload& workload() const { return checker.reference.workload(); }
  [[nodiscard]] const Arrays& inputs() const { return checker.reference.inputs(); }
  [[nodiscard]] const WrongOutput& failure() const { return checker.failures()[0]; }
  /// False if only a sample of the tensors is at hand.
  [[nodiscard]] bool can_launch() const { return !checker.sample && !guarded.device().is_lost(); }

  /// Nothing if the launch fails, as it may on inputs that the problem does not allow.
  [[nodiscard]] std::optional<Arrays> launch(const Arrays& inputs, const LaunchSetup& how) const;
  /// The wrong launch itself, with the first wrong output first.
  [[nodiscard]] Observation first() const;
  [[nodiscard]] std::optional<Observation> observe(const Arrays& inputs) const;
  /// The same on the `number`th set of newly drawn inputs.
  [[nodiscard]] std::optional<Observation> observe_new(uint64_t number, const Variation& variation) const;
};

/// The launches that one part of a diagnosis may make. Their number follows from the problem's size, so the diagnosis
/// does not depend on the machine's speed. The deadline is for a problem that is far more work than its spec says.
class LaunchBudget {
 public:
  explicit LaunchBudget(const Experiment& experiment);

  /// Whether there was one left.
  bool take() { return --left_ >= 0 && !deadline_.passed(); }
  [[nodiscard]] bool is_spent() const { return left_ < 0 || deadline_.passed(); }
  /// These take one launch, and see nothing once none is left.
  std::optional<Observation> observe(const Arrays& inputs) {
    return take() ? experiment_->observe(inputs) : std::nullopt;
  }
  bool passes_on(const Arrays& inputs);

 private:
  const Experiment* experiment_;
  int64_t left_;
  Deadline deadline_{60};
};

/// The inputs with `change(array, position)` for each element of the one that is named, if that is of floats.
Arrays with_change(Arrays inputs, std::string_view name, const std::function<double(const Array&, int64_t)>& change);

/// Whether the spec's text has a word that suggests one.
bool has_exponential(const Spec& spec);

}  // namespace kiln
