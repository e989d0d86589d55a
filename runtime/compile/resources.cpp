#include "compile/resources.hpp"

#include <algorithm>
#include <array>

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

/// The number just before each `unit`.
std::vector<int64_t> numbers_before(std::string_view text, std::string_view unit) {
  std::vector<int64_t> numbers;
  for (size_t at = text.find(unit); at != std::string_view::npos; at = text.find(unit, at + 1)) {
    const std::string_view before = text.substr(0, at);
    numbers.push_back(parse_integer(before.substr(before.find_last_not_of("0123456789") + 1)).value_or(0));
  }
  return numbers;
}

int64_t largest_before(std::string_view text, std::string_view unit) {
  const std::vector<int64_t> numbers = numbers_before(text, unit);
  return numbers.empty() ? 0 : std::ranges::max(numbers);
}

/// The extents after a directive such as ".maxntid 128, 1, 1".
std::optional<Dim3> extents_after(std::string_view directives, std::string_view name) {
  const std::vector<std::string_view> written = split_arguments(section(directives, name, "\n"));
  if (written.empty()) return std::nullopt;
  std::array<uint32_t, 3> extents{1, 1, 1};
  for (size_t axis = 0; axis < std::min(written.size(), extents.size()); ++axis) {
    extents.at(axis) =
        static_cast<uint32_t>(std::clamp<int64_t>(parse_integer(written[axis]).value_or(1), 1, INT32_MAX));
  }
  return Dim3{extents[0], extents[1], extents[2]};
}

}  // namespace

Resources read_resources(const std::string& entry, std::string_view log, std::string_view ptx) {
  // The functions that a kernel calls are reported after it.
  const std::string_view report = section(log, "Compiling entry function '" + entry + "'", "Compiling entry function");
  const std::string_view directives = section(ptx, ".entry " + entry + "(", "{");
  Resources resources{.registers = largest_before(report, " registers"),
                      .shared_bytes = largest_before(report, " bytes smem"),
                      .stack_bytes = std::max(largest_before(report, " bytes stack frame"),
                                              largest_before(report, " bytes cumulative stack")),
                      .max_cluster_blocks = extents_after(directives, ".maxclusterrank").value_or(Dim3{0}).x,
                      .block = extents_after(directives, ".reqntid"),
                      .cluster = extents_after(directives, ".reqnctapercluster"),
                      .needs_cluster = contains(directives, ".explicitcluster"),
                      .grid_counts_clusters = contains(directives, ".blocksareclusters")};
  // The linker knows what the functions from other sources add.
  const std::string_view linked = section(log, "Function properties for '" + entry + "'", "Function properties");
  resources.registers = std::max(resources.registers, largest_before(linked, " registers"));
  resources.shared_bytes = std::max(resources.shared_bytes, largest_before(linked, " bytes smem"));
  resources.stack_bytes = std::max(resources.stack_bytes, largest_before(linked, " stack"));
  for (const int64_t bytes : numbers_before(report, " bytes spill stores")) {
    resources.spill_bytes += std::min<int64_t>(bytes, INT32_MAX);
  }
  resources.max_threads = static_cast<int64_t>(extents_after(directives, ".maxntid").value_or(Dim3{0}).volume());
  return resources;
}

}  // namespace kiln
