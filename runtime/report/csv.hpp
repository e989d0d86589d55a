#pragma once

#include "commands/job.hpp"

namespace kiln {

/// A header, and a line for each run. The columns are a public contract: add to the end, and never change one.
std::string to_csv(const SeriesResult& series);

/// Text as one cell, which no spreadsheet takes for a formula.
std::string text_cell(std::string text);

}  // namespace kiln
