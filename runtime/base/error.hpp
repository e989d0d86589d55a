#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/fields.hpp"
#include "base/format.hpp"

namespace kiln {

enum class Status {
  ok,
  wrong_result,
  invalid_input,
  compile_error,
  runtime_error,
  timeout,
  environment_error,
  unsupported,
};

std::string_view name_of(Status status);
std::optional<Status> parse_status(std::string_view name);
int exit_code(Status status);

/// A place in a user's file. Either part may be unknown: an empty file, or line 0.
struct Location {
  std::string file;
  int line = 0;

  KILN_FIELDS(file, line)
};

/// "file:line", or as much of it as is known.
std::string to_string(const Location& where);

/// Every failure that Kiln reports. `detail` holds what does not fit one line, such as a compiler's diagnostics.
class Error : public std::runtime_error {
 public:
  Error(Status kind, const std::string& message, Location place = {}, std::string more = {})
      : std::runtime_error(message), status(kind), where(std::move(place)), detail(std::move(more)) {}

  [[nodiscard]] Error with_message(const std::string& message) const { return {status, message, where, detail}; }

  Status status;
  Location where;
  std::string detail;
};

template <class... Args>
[[noreturn]] void fail(Status status, const Location& where, fmt::format_string<const Args&...> pattern,
                       const Args&... args) {
  throw Error(status, kiln::format(pattern, args...), where);
}

/// Fails because of something that the user wrote.
template <class... Args>
[[noreturn]] void reject(const Location& where, fmt::format_string<const Args&...> pattern, const Args&... args) {
  fail(Status::invalid_input, where, pattern, args...);
}

/// Runs `work`, giving `where` to an error that has no file of its own. It keeps its line if it has one.
template <class Work>
decltype(auto) with_location(const Location& where, const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    if (error.where.file.empty()) error.where = {where.file, error.where.line > 0 ? error.where.line : where.line};
    throw;
  }
}

/// Runs `work`, putting `prefix` before the message of an error from it.
template <class Work>
decltype(auto) with_error_prefix(std::string_view prefix, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.with_message(std::string(prefix) + error.what());
  }
}

/// Runs `work`, putting `suffix` after the message of an error from it.
template <class Work>
decltype(auto) with_error_suffix(std::string_view suffix, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.with_message(std::string(error.what()).append(suffix));
  }
}

/// Runs `work`, and gives the error that it throws, if any.
template <class Work>
std::optional<Error> attempt(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error(Status::environment_error, "Kiln ran out of memory");
  } catch (const std::exception& error) {
    return Error(Status::environment_error, error.what());
  }
}

/// The text for the current `errno`.
std::string system_message();

}  // namespace kiln
