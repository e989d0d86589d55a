// Checks and times a folder of sources, each a candidate for the bundled problem that it is named after.
#pragma once

#include "commands/problems.hpp"
#include "commands/submit.hpp"

namespace kiln {

struct GradeRequest {
  std::string folder;
  SubmitRequest each;  ///< what every candidate is asked, but for its problem and its file
  ProblemFilter filter;
  std::vector<std::string> factors;  ///< the speed-ups to count
  bool counts_missing = false;
  bool fresh = false;
};

Options options_of(GradeRequest& request);

/// How one problem's candidate fared.
struct Grade {
  std::string problem;
  std::string field;
  std::string file;  ///< empty if the folder has none for the problem
  std::optional<Error> error;
  bool compiles = false;
  std::string replay;  ///< the command that shows a failure again
  std::optional<double> median_us;
  std::optional<double> baseline_us;
  std::optional<double> speedup;
  std::vector<std::string> flags;
  std::optional<DeviceInfo> device;
  bool is_resumed = false;

  [[nodiscard]] bool is_right() const { return !file.empty() && !error; }
  /// That of its error, "ok" or "missing".
  [[nodiscard]] std::string status() const;

  KILN_FIELDS(problem, field, file, error, compiles, replay, median_us, baseline_us, speedup, flags, device, is_resumed)
};

/// A candidate's failure is not the command's.
struct GradeResult : Answer {
  std::vector<Grade> grades;
  std::vector<double> factors;

  struct Share {
    std::string name;  ///< "compiles", "right", or "fast_1.5" for those that are right and more than 1.5 times as fast
    int64_t count;
    double share;
  };
  /// Those for speed are left out if there are right candidates and none was timed.
  [[nodiscard]] std::vector<Share> shares() const;
};

/// Where candidates are run.
struct Grader {
  /// Several threads may call it at once.
  std::function<SubmitResult(SubmitRequest)> submit;
  int at_once = 1;
  std::string devices;  ///< what tells their models from others, so that a grade is not resumed elsewhere
};

/// Each grade is kept in the cache as soon as it is known, and a later call uses those whose files have not changed.
GradeResult grade_folder(const GradeRequest& request, const Grader& grader, Cache& cache, const Progress& progress);

}  // namespace kiln
