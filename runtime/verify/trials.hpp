// The shapes and values that `check` tries.
#pragma once

#include "select/workload.hpp"

namespace kiln {

/// What one trial sets, on top of the request.
struct TrialValues {
  std::vector<Named<int64_t>> dims;  ///< each that is free to vary
  std::vector<Named<double>> scalars;
  double input_scale = 1;
  uint64_t seed = 0;
  bool is_varied = false;
  std::string pattern;
  bool is_large = false;  ///< a step towards the top of a range
};

/// Shapes that grow about fourfold at each step, up to the top of the ranges or to just over 2^31 elements.
struct Ramp {
  std::vector<std::string> dims;  ///< that grow
  std::vector<TrialValues> steps;
  bool raises_all = false;  ///< of the dims that have a range, which is the shortest way to 2^31 elements
};

/// The workload's choices with these values in them.
InstanceOptions choices_with(const Workload& workload, const TrialValues& values);

/// The trials of one variant, each of which depends only on the seed and its number.
class TrialSource {
 public:
  /// `workload` must be specialised. `first` has the seed, the input scale and the pattern, and `jitter` is how far
  /// dims stray.
  TrialSource(const Workload& workload, const VariantSpec& variant, const TrialValues& first, double jitter);

  /// The first is the request as it stands. Nothing if no values were found that the spec and the variant allow.
  [[nodiscard]] std::optional<TrialValues> draw(int64_t number) const;
  /// What takes the place of some of those trials. It has no steps for the others.
  [[nodiscard]] Ramp ramp(int64_t number) const;
  /// The same trial with its dims halved, the longest first, until it is small enough to emulate or they can go no
  /// lower.
  [[nodiscard]] TrialValues reduced(TrialValues values) const;
  /// The elements in the largest input or output.
  [[nodiscard]] double elements(const TrialValues& values) const;
  /// Those, and the FLOPs if the problem states them.
  [[nodiscard]] double work(const TrialValues& values) const;
  [[nodiscard]] bool allows(const TrialValues& values) const;
  /// The nearest value at or above this one that the dim's `range` and `multiple_of` allow, or else its greatest.
  [[nodiscard]] int64_t fit(const std::string& dim, int64_t value) const;

 private:
  struct FreeDim {
    std::string name;
    int64_t low;
    int64_t high;
    int64_t unit;
  };

  /// With the dims at these positions multiplied by `growth` between them, but not past their tops.
  [[nodiscard]] TrialValues grown(TrialValues values, const std::vector<size_t>& raised, double growth) const;
  void draw_dims(int64_t number, int attempt, uint64_t stream, TrialValues& values) const;
  void draw_values(int64_t number, uint64_t stream, TrialValues& values) const;

  const Workload& workload_;
  const VariantSpec& variant_;
  TrialValues first_;
  double jitter_;
  std::vector<FreeDim> dims_;
};

}  // namespace kiln
