// Results as one page that needs nothing else: no script, no font and no image from elsewhere.
#pragma once

#include "commands/job.hpp"

namespace kiln {

std::string to_html(const RunResult& result);
std::string to_html(const ProfileResult& result);
std::string to_html(const CheckResult& result);
std::string to_html(const SubmitResult& result);
std::string to_html(const BenchResult& result);
std::string to_html(const TuneResult& result);

}  // namespace kiln
