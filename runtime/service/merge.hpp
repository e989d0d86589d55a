// One answer from those of a command's parts.
#pragma once

#include "service/job.hpp"

namespace kiln {

/// Asks what a job's parts are. It has none if that fails: the job, done whole, then says why.
Outline outline_of(const Job& job, Executor& executor, const Control& control);

/// The job with a seed, so that its parts share one.
Job with_seed(Job job);

/// The job for one of an outline's cases.
Job for_case(Job job, const std::string& name);

/// Joins the replies of a series' parts, in their order. A variant's trials count up to its first failure.
Reply merge_replies(std::vector<Reply> parts);

/// Puts a record in the place of the one for the same search, or else adds it.
void keep_record(std::vector<Named<TuningRecord>>& records, const Named<TuningRecord>& record);

inline Series& series_of(Reply& reply) { return std::get<Series>(reply.report); }

}  // namespace kiln
