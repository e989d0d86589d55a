#pragma once

#include "commands/job.hpp"

namespace kiln {

enum class ReportForm { text, json, html, csv };

/// Any job's result, in one of its forms. Only a series has CSV; for the others it is empty.
std::string render(const JobResult& result, ReportForm form);

}  // namespace kiln
