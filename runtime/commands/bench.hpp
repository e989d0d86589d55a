#pragma once

#include "commands/series.hpp"

namespace kiln {

struct BenchResult : SeriesResult {};

/// For each chosen case, checks every variant that applies, and times them in turns with the baseline and a copy.
struct BenchRequest : CasesRequest {
  static constexpr std::string_view name = "bench";
  using Result = BenchResult;

  std::vector<std::string> left_out;  ///< the variants that have lost the device in an earlier job

  KILN_FIELDS_AFTER(CasesRequest, left_out)
};

void perform(const BenchRequest& request, Engine& engine, BenchResult& result);

}  // namespace kiln
