#pragma once

#include <string_view>
#include <vector>

namespace kiln {

struct Include {
  enum class Kind {
    quoted,
    angled,
    /// A header's name in a macro or in `__has_include`, which some `#include` may come to read.
    indirect,
  };

  Kind kind;
  std::string_view name;  ///< a view into the scanned text
};

/// Every header that the text might include. Conditions are not evaluated, so this errs towards too many, which can
/// cost a needless compile but never serves a stale one.
std::vector<Include> find_includes(std::string_view text);

}  // namespace kiln
