// Between a workload and its tuning records.
#pragma once

#include "select/selection.hpp"

namespace kiln {

/// By path.
using TuningRecords = std::vector<Named<TuningRecord>>;

/// A value as -D would take it.
std::string to_setting(const Value& value);

/// The point that gives a configuration's tuned params their values.
TuningPoint point_of(const Configuration& configuration);

/// Nothing if the spec has no such variant, or if its `when` does not hold there.
std::optional<Configuration> configuration_at(const Spec& spec, const Instance& instance, const TuningPoint& point);

/// A record for this workload's device, source and shape, with no trials yet.
TuningRecord blank_record(const Workload& workload);

/// The records for a workload's device, source and dtype, by path; none if it should use none. It needs no dims.
TuningRecords read_records(const Workload& workload, Answer& answer);

/// The records for a workload's source from any card with as many SMs as its target, in all dtypes.
TuningRecords records_to_bundle(const Workload& workload, Answer& answer);
TuningRecords of_dtype(TuningRecords records, DType dtype);

/// The best of these variants in each record that applies, the nearest shape first. A record applies where the spec's
/// own choice is what it was for the record's shape: where that changes, the author expects another winner.
std::vector<Tuned> nearest_tuned(const TuningRecords& records, const Spec& spec, const Instance& instance,
                                 const Variants& variants);

inline std::vector<Tuned> find_tuned(const Workload& workload, const Variants& variants, Answer& answer) {
  return nearest_tuned(read_records(workload, answer), workload.spec, workload.instance, variants);
}

}  // namespace kiln
