#pragma once

#include "commands/series.hpp"

namespace kiln {

/// How far the search of one shape has come.
struct Search {
  std::string case_name;
  std::string path;  ///< of the record
  TuningRecord record;
  int64_t points = 0;   ///< that apply
  int64_t resumed = 0;  ///< of those, how many an earlier search had tried
  int64_t untried = 0;

  KILN_FIELDS(case_name, path, record, points, resumed, untried)
};

struct TuneResult : SeriesResult {
  std::vector<Search> searches;

  KILN_FIELDS_AFTER(SeriesResult, searches)
};

/// For each chosen case, searches the variants and their `tune` values within the budget, and records what it finds.
struct TuneRequest : CasesRequest {
  static constexpr std::string_view name = "tune";
  using Result = TuneResult;

  double budget_seconds = 60;
  bool fresh = false;  ///< whether it forgets what it found before

  // The part of a search's points that one job tries; by default all of them.
  int64_t first = 0;
  int64_t end = INT64_MAX;
  bool times_finalists = true;

  KILN_FIELDS_AFTER(CasesRequest, budget_seconds, fresh, first, end, times_finalists)
};

Options options_of(TuneRequest& request);
void perform(const TuneRequest& request, Engine& engine, TuneResult& result);

}  // namespace kiln
