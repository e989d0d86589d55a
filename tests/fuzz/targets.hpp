// Each parser of Kiln's own, as a function that must come through any bytes with a result or an Error.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::test {

struct FuzzTarget {
  std::string_view name;
  void (*parse)(std::string_view bytes);
  /// Valid input to start from, given the root of the source tree.
  std::vector<std::string> (*seeds)(const std::string& root);
};

std::span<const FuzzTarget> fuzz_targets();

}  // namespace kiln::test
