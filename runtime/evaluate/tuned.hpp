// Between a task and its tuning records.
#pragma once

#include "evaluate/choice.hpp"

namespace kiln {

/// A value as -D would take it.
std::string to_setting(const Value& value);

/// The point that gives a configuration's tuned params their values.
Point point_of(const Configuration& configuration);

/// Nothing if the spec has no such variant, or if its `when` does not hold there.
std::optional<Configuration> configuration_at(const Task& task, const Point& point);

/// A record for this task's device, source and shape, with no trials yet.
TuningRecord blank_record(const Task& task);

struct Tuned {
  Configuration configuration;
  std::string path;  ///< of the record
};

/// The best of these variants in each record that applies, the nearest shape first. A record applies where the spec's
/// own choice is what it was for the record's shape: where that changes, the author expects another winner.
std::vector<Tuned> find_tuned(const Task& task, const Variants& variants, Answer& answer);

}  // namespace kiln
