// Charts as inline SVG, with no script. The page's style sheet gives their classes colours.
#pragma once

#include "commands/job.hpp"

namespace kiln {

/// Text that stays text inside an element or a quoted attribute.
std::string escape_html(const std::string& text);

struct Bar {
  std::string label;
  double value = 0;
  std::string caption;
  std::string_view style = "plain";  ///< or best, faint, bad
  double low = 0;                    ///< with `high`, a whisker
  double high = 0;
};

/// The longest bar fills the width, unless `full_scale` is greater.
std::string bar_chart(const std::vector<Bar>& bars, double full_scale = 0);

struct RoofPoint {
  std::string label;
  double intensity;
  double gflop_per_s;
  std::string_view style;
};

/// On logarithmic axes, so every figure must be positive.
std::string roofline_chart(const Roofline& roof, const std::vector<RoofPoint>& points);

std::string error_map_chart(const ErrorMap& map);

}  // namespace kiln
