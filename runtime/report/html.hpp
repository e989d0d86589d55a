// Results as one page that needs nothing else: no script, no font and no image from elsewhere.
#pragma once

#include "commands/result.hpp"

namespace kiln {

std::string to_html(const Result& result);
std::string to_html(const Series& series);

}  // namespace kiln
