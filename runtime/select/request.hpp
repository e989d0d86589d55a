#pragma once

#include "base/fields.hpp"
#include "base/limits.hpp"
#include "select/tuning_record.hpp"
#include "spec/source_variant.hpp"

namespace kiln {

/// What every command that takes a spec is told, whichever way the request arrives.
struct Request {
  std::string spec;                          ///< a bundled name or a path
  std::vector<Named<std::string>> settings;  ///< of dims, scalars and params
  std::string dtype;
  std::string variant;
  std::string case_name;
  std::string device = "auto";
  Limits limits;
  bool use_tuning = true;
  std::optional<std::vector<Named<TuningRecord>>> records;  ///< by path, in place of this machine's; none is then saved
  std::string problem;                                      ///< if set, the spec may only add variants to this one
  std::vector<Named<std::string>> inputs;                   ///< tensor: path
  std::vector<Named<std::string>> expected;                 ///< output: path, in place of the reference
  SourceRequest source;                                     ///< if it has a path, its launcher is the only variant
  std::string compiler;
  bool allows_early_returns = false;

  KILN_FIELDS(spec, settings, dtype, variant, case_name, device, limits, use_tuning, records, problem, inputs, expected,
              source, compiler, allows_early_returns)
};

}  // namespace kiln
