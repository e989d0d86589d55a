#pragma once

#include "plan/ranges.hpp"
#include "select/tuning_record.hpp"

namespace kiln {

/// How launches are timed.
struct Sampling {
  double seconds = 0.25;  ///< shared by all that are timed together
  bool warm_l2 = false;
};

/// The part of a command's work that one job does; by default all of it.
struct Portion {
  std::string variant;  ///< the only one to check
  int64_t first = 0;    ///< of a check's trials, or of a search's points
  int64_t end = INT64_MAX;
  bool holds_final = true;            ///< whether a search ends by timing its finalists
  bool counts_points = false;         ///< whether an outline does
  std::vector<std::string> left_out;  ///< of a bench: the variants that have lost the device
};

/// What is asked of Kiln, whichever way it arrives.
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
  Portion portion;

  // For `run`, and the first and the seed for `bench` and `tune` too.
  std::vector<Named<std::string>> inputs;    ///< tensor: path
  std::vector<Named<std::string>> expected;  ///< output: path, in place of the reference
  std::string output_dir;
  std::optional<uint64_t> seed;
  bool check = true;
  bool time = true;
  double input_scale = 1;
  bool measures_roof = false;  ///< for a roofline

  // For `check`.
  int64_t trials = 24;  ///< for each variant
  double jitter = 0.15;
  bool sanitize = false;
  bool under_sanitizer = false;  ///< this is the process that `sanitize` starts

  // For `bench` and `tune`, and the first for `bundle` too.
  std::vector<std::string> cases;
  Sampling sampling;
  double budget_seconds = 60;  ///< for a search
  bool fresh = false;          ///< whether a search forgets what it found before

  // For `compile`.
  std::string arch;
  std::string emit;  ///< source, ptx, cubin or sass

  // For `bundle`, where `arch` may list several, with commas.
  std::vector<std::string> dtypes;
  std::vector<DimRange> ranges;
  std::string output;
  std::optional<int> sm_count;
};

}  // namespace kiln
