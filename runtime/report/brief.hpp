// Results for a reader who pays by the word: what to fix comes first, and what went well is left out of a failure.
#pragma once

#include "commands/job.hpp"

namespace kiln {

std::string to_brief(const JobResult& result);

/// At most `count` lines, from line `first` on, and a word on those that follow. Lines count from 1.
std::string some_lines(std::string_view text, int64_t first, int64_t count);

}  // namespace kiln
