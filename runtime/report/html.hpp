// Results as one page that needs nothing else: no script, no font and no image from elsewhere.
#pragma once

#include "report/charts.hpp"

namespace kiln {

std::string to_html(const RunResult& result);
std::string to_html(const ProfileResult& result);
std::string to_html(const CheckResult& result);
std::string to_html(const SubmitResult& result);
std::string to_html(const BenchResult& result);
std::string to_html(const TuneResult& result);

/// A page with a titled chart for each list of bars, on a scale of at least 1, and then the text.
std::string page_of_bars(const Answer& answer, const std::vector<Named<std::vector<Bar>>>& charts,
                         const std::string& text);

}  // namespace kiln
