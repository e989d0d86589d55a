// Choosing among the bundled problems, for `list` and `grade`.
#pragma once

#include "commands/options.hpp"

namespace kiln {

struct ProblemFilter {
  std::vector<std::string> fields;  ///< none stands for all
  std::string match;                ///< in the name, the description or the origin, in either case
};

Options options_of(ProblemFilter& filter);

/// Those that pass the filter, field by field. Fails if none does.
std::vector<Spec> bundled_problems(const ProblemFilter& filter);

}  // namespace kiln
