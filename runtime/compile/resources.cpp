#include "compile/resources.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/tokens.hpp"

namespace kiln {
namespace {

/// The text between `start` and the next `stop`; empty without a `start`.
std::string_view section(std::string_view text, std::string_view start, std::string_view stop) {
  const size_t at = text.find(start);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + start.size());
  return text.substr(0, text.find(stop));
}

/// The number just before `unit`, or 0.
int64_t number_before(std::string_view text, std::string_view unit) {
  if (!contains(text, unit)) return 0;
  text = text.substr(0, text.find(unit));
  return parse_integer(text.substr(text.find_last_not_of("0123456789") + 1)).value_or(0);
}

}  // namespace

Resources read_resources(const std::string& entry, std::string_view log, std::string_view ptx) {
  const std::string_view report = section(log, "Compiling entry function '" + entry + "'", "Compiling entry function");
  Resources resources{.registers = number_before(report, " registers"),
                      .shared_bytes = number_before(report, " bytes smem"),
                      .stack_bytes = number_before(report, " bytes stack frame"),
                      .spill_bytes = number_before(report, " bytes spill stores")};
  const std::string_view bounds = section(section(ptx, ".entry " + entry + "(", "{"), ".maxntid", "\n");
  for (const std::string_view extent : split_arguments(bounds)) {
    resources.max_threads = std::max<int64_t>(resources.max_threads, 1) * parse_integer(extent).value_or(1);
  }
  return resources;
}

}  // namespace kiln
