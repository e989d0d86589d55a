#include "base/error.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace kiln {
namespace {

struct StatusRow {
  std::string_view name;
  int exit_code;
};

constexpr std::array<StatusRow, 8> statuses{{
    {"ok", 0},
    {"wrong_result", 1},
    {"invalid_input", 2},
    {"compile_error", 3},
    {"runtime_error", 4},
    {"timeout", 4},
    {"environment_error", 5},
    {"unsupported", 5},
}};

}  // namespace

std::string_view name_of(Status status) { return statuses.at(static_cast<size_t>(status)).name; }

std::optional<Status> parse_status(std::string_view name) {
  const auto* found = std::ranges::find(statuses, name, &StatusRow::name);
  return found == statuses.end() ? std::nullopt : std::optional(static_cast<Status>(found - statuses.begin()));
}

int exit_code(Status status) { return statuses.at(static_cast<size_t>(status)).exit_code; }

std::string to_string(const Location& where) {
  return where.line > 0 ? kiln::format("{}:{}", where.file, where.line) : where.file;
}

std::string system_message() { return std::generic_category().message(errno); }

}  // namespace kiln
