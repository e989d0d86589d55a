// One answer from those of a command's parts.
#pragma once

#include "service/executor.hpp"

namespace kiln {

/// Asks what a job's parts are. It has none if that fails: the job, done whole, then says why.
OutlineResult outline_of(const Job& job, bool counts_points, Executor& executor, const Control& control);

/// The request with a seed, so that its parts share one.
CheckRequest with_seed(CheckRequest request);

/// The job for one of an outline's cases.
Job for_case(Job job, const std::string& name);

/// Joins the replies of a series' parts, in their order. A variant's trials count up to its first failure.
Reply merge_replies(const Job& job, std::vector<Reply> parts);

/// Puts a record in the place of the one for the same search, or else adds it.
void keep_record(std::vector<Named<TuningRecord>>& records, const Named<TuningRecord>& record);

inline SeriesResult& series_of(Reply& reply) { return *part_of<SeriesResult>(reply.result); }
inline std::vector<Check>& checks_of(Reply& reply) { return std::get<CheckResult>(reply.result).checks; }
inline std::vector<Search>& searches_of(Reply& reply) { return std::get<TuneResult>(reply.result).searches; }

}  // namespace kiln
