// Between a task and its tuning records.
#pragma once

#include "evaluate/choice.hpp"

namespace kiln {

/// A value as -D would take it.
std::string to_setting(const Value& value);

/// The point that gives a configuration's tuned params their values.
Point point_of(const Configuration& configuration);

/// Nothing if the spec has no such variant, or if its `when` does not hold there.
std::optional<Configuration> configuration_at(const Spec& spec, const Instance& instance, const Point& point);

/// A record for this task's device, source and shape, with no trials yet.
TuningRecord blank_record(const Task& task);

/// The records for a task's device, source and dtype, by path; none if it should use none. It needs no dims.
std::vector<Named<TuningRecord>> read_records(const Task& task, Answer& answer);

/// The best of these variants in each record that applies, the nearest shape first. A record applies where the spec's
/// own choice is what it was for the record's shape: where that changes, the author expects another winner.
std::vector<Tuned> nearest_tuned(const std::vector<Named<TuningRecord>>& records, const Spec& spec,
                                 const Instance& instance, const Variants& variants);

inline std::vector<Tuned> find_tuned(const Task& task, const Variants& variants, Answer& answer) {
  return nearest_tuned(read_records(task, answer), task.spec, task.instance, variants);
}

}  // namespace kiln
