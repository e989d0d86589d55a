#pragma once

#include <fmt/core.h>

#include <string>

namespace kiln {

std::string format_erased(fmt::string_view pattern, fmt::format_args args);

/// fmt::format, with fmt's implementation compiled once instead of in every file.
template <class... Args>
std::string format(fmt::format_string<const Args&...> pattern, const Args&... args) {
  return format_erased(pattern, fmt::make_format_args(args...));
}

}  // namespace kiln
