// The small changes that turn right code into the usual wrong code. If the reference, edited so, gives what a kernel
// gave, that is the kernel's mistake or one that is equivalent to it.
#pragma once

#include "verify/diagnosis/alterations.hpp"
#include "verify/diagnosis/evaluator.hpp"

namespace kiln {

struct Edit {
  struct Replacement {
    std::optional<size_t> map;  ///< unset for the prelude
    size_t offset;
    size_t length;
    std::string text;
  };

  std::string kind;  ///< of the finding
  std::string text;  ///< completes "the reference with ..."
  std::string lines;
  std::vector<Replacement> replacements;  ///< in the order of the source
  std::optional<double> guess;            ///< at the unknown number, if it has one
};

/// The likeliest first. A change that suits several places is listed for each, and for them together.
std::vector<Edit> list_edits(const ReferenceCode& reference, const std::vector<Named<int64_t>>& dims);

/// Fails if the result is not valid code, as when a variable is out of scope.
ReferenceCode edited(ReferenceCode reference, const Edit& edit, double unknown);

}  // namespace kiln
