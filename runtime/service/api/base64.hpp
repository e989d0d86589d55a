#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kiln {

std::string to_base64(std::string_view bytes);
/// Line breaks are allowed.
std::optional<std::string> from_base64(std::string text);

}  // namespace kiln
